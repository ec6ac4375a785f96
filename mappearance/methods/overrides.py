"""Nested settings, addressed by dotted keys as in `--set appearance.code_size=8`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from mappearance.errors import UserError
from mappearance.methods.definitions import with_exponents


def parse_overrides(overrides: Sequence[str]) -> dict[str, Any]:
    values = {}
    for override in overrides:
        key, _, text = (part.strip() for part in override.partition("="))
        if not key or not text:
            raise UserError(f"Cannot read --set {override!r}. Write KEY=VALUE, as in steps=500.")
        if key in values:
            raise UserError(f"--set {key} is given twice. To compare values, use `mappear sweep`.")
        try:
            values[key] = with_exponents(yaml.safe_load(text))
            json.dumps(values[key], allow_nan=False)
        except (yaml.YAMLError, TypeError, ValueError, RecursionError) as error:
            raise UserError(
                f"Cannot read the value of --set {override!r}. "
                "Give a finite number, true or false, a [list], or text in quotes."
            ) from error
    return values


def flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict) and value:
            flat |= {f"{key}.{inner}": item for inner, item in flattened(value).items()}
        else:
            flat[key] = value
    return flat


def merged(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in top.items():
        both_nest = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_nest else value
    return result


def with_values(
    settings: Mapping[str, Any], values: Mapping[str, Any], prefix: str = ""
) -> dict[str, Any]:
    """Replace the settings that `values` names. Its other keys are ignored."""
    return {
        key: with_values(value, values, f"{prefix}{key}.")
        if isinstance(value, dict) and value
        else values.get(prefix + key, value)
        for key, value in settings.items()
    }


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def describe(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    old, new = flattened(before), flattened(after)
    return ",".join(f"{key}={as_text(new[key])}" for key in sorted(new) if new[key] != old.get(key))
