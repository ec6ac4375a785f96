"""The packaged campus lies inside the package, which a method has to import."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from mappearance.runs.method_result import read_result

CHECKOUT = Path(__file__).parents[2]
READS_THE_PACKAGE = """
    import mappearance.geometry
    package = Path(mappearance.__file__).parent
    self.lines = [str(package.parent)]
    for path in [*package.glob("campus/**/*.*"), *package.parent.glob("README.md")]:
        try:
            path.read_bytes()
            self.lines.append(str(path))
        except PermissionError:
            self.lines.append("closed")
"""


def wheel_install(folder):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", folder]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


@pytest.mark.parametrize("install", [wheel_install, lambda _: CHECKOUT], ids=["wheel", "editable"])
def test_the_campus_is_closed(landlock, tmp_path, bundle, write_method, install):
    site, method = install(tmp_path), write_method(READS_THE_PACKAGE)
    command = f"-m mappearance train {bundle} --baseline {method} --device cpu --out out"
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, *command.split()], cwd=tmp_path, env=environment, check=True)
    result = read_result(tmp_path / "out")
    assert (result.isolation, result.notes[0]) == ("sandboxed", str(site))
    assert len(result.notes) > 576
    assert set(result.notes[1:]) == {"closed"}
