import pkgutil

from mappearance.methods.interface import Setup
from mappearance.methods.registry import resolve_baseline

SMALL = {
    "splat": ["max_splats=3000"],
    "hashgrid": ["rays=256", "levels=4", "log2_rows=12", "proposals=24", "samples=12"],
}
CLASSES = {"splat": "SplatMethod", "hashgrid": "HashgridMethod"}


def baseline(name, workspace, *overrides, steps=30, seed=0, device="cpu"):
    """A shipped baseline in this process, small enough for a test."""
    kind = name.split("-")[0]
    spec = resolve_baseline(name, preset="quick", steps=steps, overrides=[*SMALL[kind], *overrides])
    method = pkgutil.resolve_name(f"mappearance.methods.{kind}.model:{CLASSES[kind]}")
    return method(Setup(spec.settings, seed, device, workspace))
