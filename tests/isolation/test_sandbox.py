import os
import socket
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mappearance import train
from mappearance.errors import UserError
from mappearance.protocol.isolation import LIST, READ, around

pytestmark = pytest.mark.usefixtures("landlock")

TRIES = """
for mode, path in self.setup.settings["tries"]:
    try:
        open(path, mode).close()
        self.lines.append(f"{mode} {path}")
    except PermissionError:
        pass
"""


def put(path, text="secret"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def tries(read=(), write=()):
    return [["rb", str(path)] for path in read] + [["ab", str(path)] for path in write]


def test_forbidden_places_stay_closed_inside_the_methods_own_folder(
    tmp_path, bundle, cache, launch, write_method
):
    scene, run = tmp_path / "data" / "scene", bundle.parent
    photo, linked = put(scene / "images" / "a.png"), put(tmp_path / "store" / "walk" / "b.png")
    single = put(tmp_path / "blobs" / "c")
    (scene / "images" / "walk").symlink_to(linked.parent)
    (linked.parent / "c.png").symlink_to(single)
    (tmp_path / "shortcut").symlink_to(scene)
    (scene / "up").symlink_to(tmp_path)
    put(tmp_path / "old" / "run.json", '{"format": 1}')
    put(tmp_path / "mine" / "run.json", "{}")
    parent = Path("/proc", str(os.getpid()))
    with photo.open() as held:
        closed = [
            *(photo, linked, single, tmp_path / "shortcut" / "images" / "a.png"),
            *(put(cache / "images" / "x.png"), put(run / "split.csv"), put(run / "other" / "y")),
            *(put(tmp_path / "old" / "report.html"), put(tmp_path / ".git" / "objects" / "z")),
            *(f"{parent}/root{photo}", f"{parent}/fd/{held.fileno()}", parent / "mem"),
        ]
        readable = [put(tmp_path / "data" / "weights"), tmp_path / "mine" / "run.json"]
        readable += [bundle / "bundle.json", "/proc/self/status"]
        unwritable = [bundle / "bundle.json", run / "job" / "method.json", tmp_path / "mine.py"]
        settings = {"tries": tries(closed + readable, [*unwritable, "checkpoint"])}
        result = launch(write_method(TRIES, folder=tmp_path, settings=settings), [scene])
    assert result.notes == [f"rb {path}" for path in readable] + ["ab checkpoint"]
    assert (result.isolation, result.readable) == ("sandboxed", [])
    assert result.probed > 5


def test_stated_places_are_granted_and_noted(tmp_path, launch, write_method):
    weights, build, other = (put(tmp_path / name / "x") for name in ("weights", "build", "other"))
    settings = {"tries": tries([weights, other], [weights, build])}
    result = launch(write_method(TRIES, settings=settings, read="../weights", write="../build"))
    assert result.notes == [f"rb {weights}", f"ab {build}", "It could also write to ../build."]


def test_a_yaml_cannot_ask_for_the_scene(tmp_path, launch, write_method):
    photo = put(tmp_path / "scene" / "images" / "a.png")
    with pytest.raises(UserError, match="no method may read"):
        launch(write_method(read=str(photo.parent)), [tmp_path / "scene"])


@pytest.mark.parametrize("network", [False, True])
def test_tcp_is_closed_unless_declared(landlock, launch, write_method, network):
    if landlock < 4:
        pytest.skip("this Landlock does not cover TCP")
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"socket.socket().connect_ex({server.getsockname()})"
        result = launch(write_method(f"import socket; self.lines = [{connect}]", network=network))
    assert result.notes == (["0", "It could use the network."] if network else ["13"])


def test_a_third_party_writes_only_to_a_copy_of_the_kernel_cache(cache, launch, write_method):
    kernel = put(cache / "kernels" / "blend.nbc", "ours")
    body = """
        copy = Path(os.environ["NUMBA_CACHE_DIR"], "blend.nbc")
        self.lines.append(copy.read_text())
        copy.write_text("theirs")
    """
    path = write_method(
        body, TRIES + "return np.zeros(shape)", settings={"tries": tries(write=[kernel])}
    )
    assert launch(path).notes == ["ours"]
    assert kernel.read_text() == "ours"


def test_workers_and_temporary_files_work(launch, write_method):
    body = """
        import multiprocessing, tempfile
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            self.lines = pool.map(abs, [-3])
        os.replace(tempfile.mkstemp(dir=tempfile.mkdtemp())[1], Path(tempfile.mkdtemp(), "x"))
        (Path.home() / ".config").mkdir()
    """
    assert launch(write_method(body)).notes == ["3"]


def test_isolation_is_what_the_probe_found(tmp_path, launch, write_method, capfd):
    photo = put(tmp_path / "scene" / "images" / "a.png")
    (tmp_path / "twin.png").hardlink_to(photo)  # a rule on one name grants both
    result = launch(write_method(folder=tmp_path), [tmp_path / "scene"])
    assert result.isolation == "process"
    assert str(photo) in result.unconfined
    assert "not sandboxed" in capfd.readouterr().err


def test_a_resumed_job_keeps_its_weakest_isolation(launch, write_method, monkeypatch):
    path = write_method("Path('loot').exists() or (Path('loot').touch(), os._exit(3))")
    with monkeypatch.context() as patch, pytest.raises(UserError, match="status 3"):
        patch.setenv("MAPPEAR_SANDBOX", "off")
        launch(path)
    result = launch(path)
    assert result.isolation == "process"
    assert "resumed" in result.notes[0]


def test_a_command_that_delegates_is_not_called_sandboxed(tmp_path, launch, write_method):
    copies = "cp $1/images/0.png $2/seen.png; cp $1/images/1.png $2/unseen.png"
    stand_in = put(
        tmp_path / "code" / "docker", f"#!/bin/sh\n{copies}; cp $2/seen.png $2/unknown.png"
    )
    stand_in.chmod(0o755)
    result = launch(write_method(command="./docker {bundle} {out}"))
    assert (result.isolation, len(result.renders)) == ("process", 3)


@pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="needs a CUDA GPU")
def test_cuda_works_in_the_sandbox(bundle, tmp_path):
    results = train(bundle, baseline="splat-none", steps=5, device="cuda", out=tmp_path / "out")
    assert results[tmp_path / "out"].isolation == "sandboxed"
    assert results[tmp_path / "out"].peak_gpu_memory_bytes > 0


@pytest.mark.parametrize("link", ["ln -s", "ln"])
def test_a_link_to_a_photograph_is_no_render(
    tmp_path, bundle, launch, write_method, monkeypatch, link
):
    monkeypatch.setenv("MAPPEAR_SANDBOX", "off")
    script = f'{link} "$0/images/0.png" "$1/seen.png"'
    with pytest.raises(UserError, match=r"seen\.png is a link"):
        launch(write_method(command=["sh", "-c", script, "{bundle}", "{out}"]))
    assert not (bundle.parent / "job" / "renders").exists()


folders = st.lists(st.sampled_from("ab"), max_size=3).map(lambda parts: Path(*parts))


@given(st.lists(folders, max_size=8), st.lists(folders, max_size=3))
def test_rules_cover_exactly_what_is_not_forbidden(tree, closed):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        files = [put(root / folder / "file") for folder in tree]
        forbidden = [root / folder for folder in closed]
        granted = [path for path, access in around([root], READ, forbidden) if access != LIST]
        for file in files:
            assert any(map(file.is_relative_to, granted)) != any(
                map(file.is_relative_to, forbidden)
            )


def test_a_report_beside_the_method_is_closed(tmp_path, launch, write_method):
    paper = tmp_path / "paper"
    closed = [put(paper / name) for name in ("report.html", "comparison.png", "per_image.csv")]
    readable = [put(paper / "weights"), put(tmp_path / "profile" / "report.html")]
    settings = {"tries": tries(closed + readable)}
    result = launch(write_method(TRIES, folder=tmp_path, settings=settings))
    assert result.notes == [f"rb {path}" for path in readable]
