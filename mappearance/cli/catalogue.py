from typing import Annotated

import typer

from mappearance.cli.columns import print_columns
from mappearance.cli.training_options import Preset

OPTIONS = {"protocols": "--holdout", "baselines": "--baseline", "presets": "--preset"}


def catalogue(
    name: Annotated[str | None, typer.Argument(help="Show this baseline's settings.")] = None,
    preset: Preset = "quick",
) -> None:
    """List the protocols, baselines and presets, or what --set can change in one baseline."""
    if name:
        from mappearance.methods.overrides import as_text, flattened
        from mappearance.methods.registry import resolve_baseline

        spec = resolve_baseline(name, preset=preset)
        print(f"{spec.name}: {spec.definition.description.strip()}")
        print_columns([(key, as_text(it)) for key, it in flattened(spec.settings).items()], "  ")
        return

    from mappearance.runs.catalogue import catalogue

    for kind, entries in catalogue().items():
        print(f"{kind.capitalize()} ({OPTIONS[kind]})")
        print_columns(list(entries.items()), "  ")
        print()
