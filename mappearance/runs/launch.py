"""Runs one method on one bundle in a process of its own, and takes its renders in."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from mappearance.bundle import Bundle, read_bundle
from mappearance.config import validate
from mappearance.errors import UserError
from mappearance.files import PACKAGE, atomic, digest, file_digest, read_json
from mappearance.methods.registry import MethodSpec
from mappearance.progress import console, warn
from mappearance.protocol.fingerprint import bundle_fingerprint
from mappearance.runs.handover import take_renders
from mappearance.runs.method_result import METHOD_JSON, Measurements, MethodResult, read_result
from mappearance.runs.ownership import locked
from mappearance.runs.record import differences, write_record
from mappearance.runs.request import Launch, build_request, process_environment

LOCK = ".method.lock"
CHECKPOINT = "checkpoint.safetensors"
MAX_SEED = 2**32 - 1
# Loads this very copy of the package, without making its neighbours importable or readable.
BOOTSTRAP = (
    "import sys; sys.path.insert(0, sys.argv.pop()); import mappearance; del sys.path[0]; "
    "from mappearance.runs.child import main; main()"
)
SANDBOX_HINT = (
    "In the sandbox a method reads only its bundle, its own folder and installed software, and "
    "has no network. If it needs more, list that under `read:`, `write:` or `network:` in its "
    "YAML, or name the folder in MAPPEAR_READABLE."
)


class Killed(UserError):
    """The method's process was killed from outside, so another attempt may succeed."""


def parse_seeds(seeds: int | Sequence[int]) -> list[int]:
    unique = list(dict.fromkeys(map(int, seeds if isinstance(seeds, Iterable) else [seeds])))
    if not unique or not all(0 <= seed <= MAX_SEED for seed in unique):
        raise UserError(f"Give one or more seeds between 0 and {MAX_SEED}.")
    return unique


@cache
def _own_code() -> str:
    paths = [path for part in ("methods", "kernels") for path in (PACKAGE / part).rglob("*.py")]
    return digest(sorted(map(file_digest, paths)))


def code_fingerprint(spec: MethodSpec) -> str:
    if spec.folder is None:
        return _own_code()
    module = (spec.definition.method or "").partition(":")[0]
    names = [module.replace(".", "/") + ".py", module.rpartition(".")[2] + ".py"]
    names += [word.removeprefix("{here}/") for word in spec.definition.command]
    paths = [spec.folder / name for name in names]
    return digest([file_digest(path) for path in paths if os.path.isfile(path)])  # noqa: PTH113


def _resumed(out: Path, wanted: MethodResult) -> MethodResult:
    """The record to go on from: `wanted`, or the folder's own if its work is the same."""
    ours = METHOD_JSON if (out / METHOD_JSON).exists() else CHECKPOINT
    if not any(path.is_file() and path != out / ours for path in out.rglob("[!.]*")):
        return wanted
    if ours != METHOD_JSON:
        raise UserError(f"{out} already holds other files. Give a new or empty folder as --out.")
    found = read_result(out)
    keys = {"name", "seed", "settings"}
    changes = differences(found.model_dump(include=keys), wanted.model_dump(include=keys))
    if found.bundle != wanted.bundle:
        changes.append("the bundle is another")
    if not changes and found.fingerprint != wanted.fingerprint:
        changes.append("the method's YAML has changed")
    if found.renders is not None and found.code != wanted.code:
        changes.append("the method's code has changed")
    if changes:
        raise UserError(
            f"{out} holds other work: {'; '.join(changes)}. Choose another --out, or delete it."
        )
    return found


@contextmanager
def _process(environment: dict[str, str]) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        [sys.executable, "-P", "-c", BOOTSTRAP, str(PACKAGE.parent)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=environment,
        process_group=None if sys.platform == "win32" else 0,
    ) as process:
        try:
            yield process
        finally:
            process.kill()
            if sys.platform != "win32":  # and whatever it started
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            console.show_cursor()  # its progress bar may have hidden it


def _note_isolation(result: MethodResult, report: dict[str, Any]) -> None:
    result.readable = sorted({*result.readable, *report["readable"]})
    reason = report["unconfined"] or (result.readable and f"it can open {result.readable[0]}")
    if reason:
        result.isolation, result.unconfined = "process", reason
        warn(f"{result.name} is not sandboxed: {reason}. Its isolation is recorded as `process`.")


def _measurements(launch: Launch, status: int, sandboxed: bool) -> Measurements:
    name = launch.spec.name
    if status == -9:
        raise Killed(
            f"{name} was killed, most likely for lack of memory. Run the command again to resume, "
            "or use a smaller --preset."
        )
    outcome: dict[str, Any] = {"crash": f"its process ended early, with status {status}"}
    if not status and launch.outcome.is_file() and not launch.outcome.is_symlink():
        outcome = read_json(launch.outcome)
    if "refusal" in outcome:
        raise UserError(f"{name}: {outcome['refusal']}")
    if "crash" in outcome:
        crash = str(outcome["crash"])
        denied = any(sign in crash for sign in ("Permission", "status", "ImportError"))
        hint = f" {SANDBOX_HINT}" if sandboxed and denied else ""
        raise UserError(f"{name} failed: {crash.rstrip('.')}. Its own output is above.{hint}")
    return validate(Measurements, outcome, name)


def _attempt(
    launch: Launch, request: dict[str, Any], environment: dict[str, str], result: MethodResult
) -> Measurements:
    with _process(environment) as process:
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            print(json.dumps(request, default=str), file=process.stdin, flush=True)
        # Start-up hooks of the environment may print before the report does.
        reports = [line for line in process.stdout if line.startswith('{"unconfined"')]
        if reports:
            result.probed = len(request["probes"])
            _note_isolation(result, json.loads(reports[0]))
            write_record(launch.out / METHOD_JSON, result)
            print(file=process.stdin, flush=True)  # the method may start: its isolation is on file
        status = process.wait()
    return _measurements(launch, status, result.isolation == "sandboxed")


def _keep_renders(launch: Launch, bundle: Bundle) -> dict[str, str]:
    # Once the folder has left the sandbox, no stray process can swap a checked file for a link.
    taken = launch.scratch.with_name("taken")
    with suppress(FileNotFoundError):
        launch.renders.rename(taken)
    shutil.rmtree(launch.out / "renders", ignore_errors=True)
    with atomic(launch.out / "renders") as folder:
        return take_renders(launch.spec.name, taken, bundle.queries, folder)


def run_method(
    spec: MethodSpec,
    bundle_path: Path,
    out: Path,
    *,
    seed: int,
    device: str,
    forbidden: Sequence[Path],
    threads: int | None = None,
    gpu: int | str | None = None,
    probes: Sequence[Path] = (),
) -> MethodResult:
    """Fill out/renders/. A finished job returns at once, and an interrupted one resumes.

    The campus, the cache and the bundle's own split and scene are always `forbidden`. The process
    tries to open the test photographs, a sample of the other forbidden files, and `probes`.
    `gpu` is a value for CUDA_VISIBLE_DEVICES.
    """
    [seed] = parse_seeds(seed)
    bundle, out = read_bundle(bundle_path), out.resolve()
    if out.is_relative_to(bundle.root):
        raise UserError(f"{out} lies inside the bundle. Give a folder outside it as --out.")
    known = {field for view in bundle.train for field in view.metadata}
    spec.check_needs([field for field in bundle.fields if field in known])
    wanted = MethodResult(
        name=spec.name,
        variant=spec.variant,
        seed=seed,
        device=device,
        settings=spec.settings,
        pretraining=list(spec.pretraining),
        fingerprint=spec.fingerprint,
        training_key=spec.training_key,
        code=code_fingerprint(spec),
        bundle=bundle_fingerprint(bundle.root),
    )
    with locked(out, LOCK, "process"):
        result = _resumed(out, wanted)
        if result.has_renders_in(out):
            return result
        resumed = result is not wanted
        result.renders, result.device, result.code = None, device, wanted.code
        with tempfile.TemporaryDirectory(prefix="mappear-", ignore_cleanup_errors=True) as scratch:
            launch = Launch(spec, bundle.root, out, Path(scratch, "method").resolve(), seed, device)
            request = build_request(launch, forbidden, probes)
            measured = _attempt(launch, request, process_environment(threads, gpu), result)
            result = result.model_copy(update=dict(measured))
            result.renders = _keep_renders(launch, bundle)
        definition = spec.definition
        result.notes += ["It resumed, so its times cover only the last attempt."] * resumed
        result.notes += [f"It could also write to {path}." for path in definition.write]
        result.notes += ["It could use the network."] * definition.network
        write_record(out / METHOD_JSON, result)
    return result
