"""What a method's process is told and granted."""

import os
import shutil
import threading
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import platformdirs

from mappearance.errors import UserError
from mappearance.files import PACKAGE, cache_root, read_json
from mappearance.kernels.devices import prepare_gsplat
from mappearance.methods.command import (
    DELEGATORS,
    environment_of,
    filled,
    find_program,
)
from mappearance.methods.overrides import as_text, flattened
from mappearance.methods.registry import MethodSpec
from mappearance.protocol.isolation import Policy
from mappearance.protocol.isolation_places import sample_files, with_link_targets
from mappearance.runs.child import PLY_METHOD

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)
PRIVATE_CACHES = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "TORCH_EXTENSIONS_DIR", "TRITON_CACHE_DIR")
MAX_PLACES_PROBED = 64

_building = threading.Lock()


@dataclass(frozen=True)
class Launch:
    spec: MethodSpec
    bundle: Path
    out: Path
    scratch: Path
    """Private to this process, and deleted after it."""
    seed: int
    device: str

    @property
    def workspace(self) -> Path:
        """A third party's code gets a folder from which it cannot touch its own record."""
        return self.out if self.spec.shipped else self.out / "workspace"

    @property
    def renders(self) -> Path:
        return self.scratch / "renders"

    @property
    def outcome(self) -> Path:
        return self.scratch / "outcome.json"

    @property
    def folder(self) -> Path:
        return self.spec.folder or Path.cwd()

    def fill(self, text: str) -> str:
        settings = {key: as_text(value) for key, value in flattened(self.spec.settings).items()}
        ours = {
            "bundle": self.bundle,
            "colmap": self.scratch / "formats",
            "out": self.renders,
            "workspace": self.workspace,
            "here": self.folder,
            "seed": self.seed,
            "device": self.device,
        }
        return filled(text, settings | {key: str(value) for key, value in ours.items()})


def kernel_cache() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or cache_root() / "kernels").resolve()


def process_environment(threads: int | None, gpu: int | str | None) -> dict[str, str]:
    environment = os.environ | {"PYTHONHASHSEED": "0"}
    if threads:
        environment |= dict.fromkeys(THREAD_VARIABLES, str(threads))
    if gpu is not None:
        environment["CUDA_VISIBLE_DEVICES"] = str(gpu)
    return environment


def _private_environment(launch: Launch) -> dict[str, str]:
    folders = {"TMPDIR": launch.scratch / "tmp", "NUMBA_CACHE_DIR": kernel_cache()}
    if not launch.spec.shipped:
        # Numba's cache is pickled: a third party gets a copy, so that nobody loads what it wrote.
        names = ("HOME", "NUMBA_CACHE_DIR", *PRIVATE_CACHES)
        folders |= {name: launch.scratch / name.lower() for name in names}
        if kernel_cache().is_dir():
            unfinished = shutil.ignore_patterns("*.tmp.*", "tmp*")
            shutil.copytree(kernel_cache(), folders["NUMBA_CACHE_DIR"], ignore=unfinished)
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    stated = launch.spec.definition.env.items()
    return {name: str(folder) for name, folder in folders.items()} | {
        name: os.path.expanduser(launch.fill(value))  # noqa: PTH111
        for name, value in stated
    }


def _command(launch: Launch, search_path: str | None) -> list[str]:
    template = launch.spec.definition.command
    if not template:
        return []
    name, *arguments = map(launch.fill, template)
    program = find_program(name, launch.folder, search_path)
    if any("{colmap}" in word for word in template):
        from mappearance.protocol.export import write_formats

        write_formats(launch.bundle, Path(launch.fill("{colmap}")))
    return [str(program), *arguments]


def _stated(launch: Launch, names: Sequence[str], forbidden: Sequence[Path]) -> list[Path]:
    paths = [(launch.folder / Path(name).expanduser()).resolve() for name in names]
    for path in paths:
        if not path.exists():
            raise UserError(f"{launch.spec.name} needs {path}, which is missing. Put it there.")
        for place in filter(path.is_relative_to, forbidden):
            raise UserError(
                f"{launch.spec.name} needs {path}, but no method may read {place}, which holds "
                "test photographs or results. Keep the method's files in a folder of their own."
            )
    return paths


def build_kernels_for(spec: MethodSpec) -> None:
    """On CUDA every representation uses gsplat, if only for its optimiser."""
    if spec.family or spec.definition.method == PLY_METHOD:
        with _building:
            prepare_gsplat()


def _gpu_folders(spec: MethodSpec) -> tuple[list[Path], list[Path]]:
    """What CUDA reads and writes besides its devices."""
    toolkit = environment_of(Path(nvcc)) if (nvcc := shutil.which("nvcc")) else []
    if not spec.shipped:
        return toolkit, []
    build_kernels_for(spec)
    builds = os.environ.get("TORCH_EXTENSIONS_DIR") or platformdirs.user_cache_dir(
        "torch_extensions"
    )
    return toolkit, [Path(builds).resolve(), (Path.home() / ".nv").resolve()]


def _origins(bundle: Path) -> tuple[list[Path], list[Path]]:
    """The split and scene, then the test photographs, if the bundle still lies in its split."""
    path = bundle.parent / "split.json"
    if not path.is_file():
        return [], []
    record = read_json(path)
    scene = PACKAGE / record.get("scene_root", "campus")
    return [bundle.parent, scene], [
        (scene / it["path"]).resolve() for it in record.get("tests", [])
    ]


def _policy(launch: Launch, forbidden: Sequence[Path], command: Sequence[str]) -> Policy:
    spec, definition = launch.spec, launch.spec.definition
    closed = [*with_link_targets([PACKAGE / "campus", *forbidden]), cache_root().resolve()]
    closed += [kernel_cache(), launch.out]
    toolkit, gpu_caches = _gpu_folders(spec) if launch.device == "cuda" else ([], [])
    own_read = [launch.bundle]
    own_write = [launch.workspace, launch.scratch]
    read = toolkit + (environment_of(Path(command[0])) if command else [])
    if spec.shipped:  # what our own code asks for, such as a submitted PLY, may lie anywhere
        own_read += _stated(launch, definition.read, [])
        own_write += [kernel_cache(), *gpu_caches]
    else:
        read += _stated(launch, [".", *definition.read], closed)
    write = _stated(launch, definition.write, closed)
    gpu = launch.device == "cuda"
    return Policy(closed, own_read, own_write, read, write, gpu, definition.network)


def _probes(policy: Policy, probes: Sequence[Path]) -> list[Path]:
    """Files that the process must fail to open."""
    granted = policy.own_read + policy.own_write
    places = policy.forbidden[:: len(policy.forbidden) // MAX_PLACES_PROBED + 1]
    files = [*probes, *(file for place in places for file in sample_files(place))]
    files = [file for file in dict.fromkeys(files) if not any(map(file.is_relative_to, granted))]
    parent = Path("/proc", str(os.getpid()))
    return [*files, parent / "mem", *(Path(f"{parent}/root{file}") for file in files[:1])]


def _why_unconfined(command: Sequence[str]) -> str | None:
    if os.environ.get("MAPPEAR_SANDBOX") == "off":
        return "MAPPEAR_SANDBOX is off"
    if command and Path(command[0]).name in DELEGATORS:
        return f"what {Path(command[0]).name} starts is beyond the sandbox's reach"
    return None


def build_request(
    launch: Launch, forbidden: Sequence[Path], probes: Sequence[Path]
) -> dict[str, Any]:
    spec, definition = launch.spec, launch.spec.definition
    launch.renders.mkdir(parents=True)
    launch.workspace.mkdir(exist_ok=True)
    environment = _private_environment(launch)
    command = _command(launch, environment.get("PATH"))
    places, photographs = _origins(launch.bundle)
    policy = _policy(launch, [*forbidden, *places, *photographs], command)
    ply = None
    if definition.ply:
        ply = {"path": launch.workspace / launch.fill(definition.ply)}
        if "background" in spec.settings:
            ply["background"] = spec.settings["background"]
    return {
        "policy": asdict(policy),
        "probes": _probes(policy, [*probes, *photographs]),
        "unconfined": _why_unconfined(command),
        "env": environment,
        "method": definition.method,
        "import_from": [] if spec.shipped else [launch.folder],
        "command": command,
        "ply": ply,
        "settings": spec.settings,
        "seed": launch.seed,
        "device": launch.device,
        "bundle": launch.bundle,
        "workspace": launch.workspace,
        "renders": launch.renders,
        "outcome": launch.outcome,
    }
