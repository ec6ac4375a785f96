"""What can be named on the command line."""

from mappearance.methods.registry import (
    DEFAULT_BASELINES,
    installed_methods,
    list_presets,
    shipped_methods,
)
from mappearance.protocol.definition import list_protocols


def catalogue() -> dict[str, dict[str, str]]:
    """The `protocols`, `baselines` and `presets`: each one's name and description."""
    ours = {
        name: spec.definition.description.strip() + " (default)" * (name in DEFAULT_BASELINES)
        for name, spec in shipped_methods().items()
    }
    installed = {name: f"Installed: {point.value}" for name, point in installed_methods().items()}
    return {
        "protocols": {
            protocol.name: f"{protocol.description.strip()} (version {protocol.version})"
            for protocol in list_protocols()
        },
        "baselines": ours | {name: text for name, text in installed.items() if name not in ours},
        "presets": {
            name: f"{preset.description.strip()} (up to {preset.max_side} px)"
            for name, preset in list_presets().items()
        },
    }
