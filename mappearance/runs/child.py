"""The method's process. It confines itself and reports what held before any method code runs.

Standard input brings the request, then leave to start. Its end means that the parent is gone.
"""

import json
import os
import signal
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

from mappearance.errors import UserError
from mappearance.protocol.isolation import Policy, confine, readable

PLY_METHOD = "mappearance.methods.splat.ply:PlyMethod"


def _end_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _work(request: dict[str, Any]) -> dict[str, Any]:
    # NumPy starts threads as it loads, so it must come after the sandbox.
    from mappearance.bundle import read_bundle
    from mappearance.methods.command import run_command
    from mappearance.methods.interface import Setup
    from mappearance.methods.worker import resources_used, train_and_render

    bundle, renders = read_bundle(Path(request["bundle"])), Path(request["renders"])
    workspace, seed = Path(request["workspace"]), request["seed"]
    os.chdir(workspace)
    if request["method"]:
        sys.path[:0] = request["import_from"]
        setup = Setup(request["settings"], seed, request["device"], workspace)
        return train_and_render(request["method"], setup, bundle, renders) | resources_used()
    outcome = run_command(request["command"], workspace)
    if request["ply"]:
        setup = Setup(request["ply"], seed, "cpu", workspace)
        outcome = train_and_render(PLY_METHOD, setup, bundle, renders) | outcome
    return outcome | resources_used()


def main() -> None:
    request = json.loads(sys.stdin.readline())
    unconfined = request["unconfined"] or confine(Policy.from_json(request["policy"]))
    print(
        json.dumps({"unconfined": unconfined, "readable": readable(request["probes"])}), flush=True
    )

    # From here on the method can neither add to that report nor disturb the lifeline.
    os.dup2(2, 1)
    if not sys.stdin.readline():
        return
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_end_with_parent, args=[lifeline], daemon=True).start()
    os.environ.update(request["env"])
    try:
        outcome = _work(request)
    except UserError as error:
        outcome = {"refusal": str(error)}
    except Exception as error:
        if request["method"] or request["ply"]:
            traceback.print_exc()
        outcome = {"crash": f"{type(error).__name__}: {error}"}
    Path(request["outcome"]).write_text(json.dumps(outcome))
    if not request["import_from"]:
        os._exit(0)  # unloading torch is slow, and our own methods leave nothing to flush
