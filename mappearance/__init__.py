"""mappear: a benchmark for 3D reconstruction across time. Every command is also a call here."""

import importlib
import zlib  # noqa: F401  (if pycolmap loads first, its own zlib crashes Pillow's PNG writer)
from typing import Any

from mappearance.errors import UserError

__version__ = "0.1.0"

# Imported at first use, so that `mappear --help` and a method's process load only what they need.
_HOMES = {
    "evaluate": "runs.evaluate",
    "split": "runs.split",
    "train": "runs.train",
    "score": "runs.score",
    "audit": "runs.audit",
    "check": "runs.check",
    "sweep": "runs.sweep",
    "catalogue": "runs.catalogue",
    "doctor": "runs.doctor",
    "inspect": "runs.inspect",
    "render": "runs.render",
    "export": "runs.export",
    "write_report": "report.write",
    "view": "report.viewer",
    "ingest": "capture.ingest",
    "register": "capture.register",
    "align": "capture.align",
    "synthesize": "synth.generate",
}

__all__ = ["UserError", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
