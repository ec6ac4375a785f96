"""From a baseline's name and options to all that is needed to run it. No method is imported."""

import importlib.metadata
import importlib.util
import pkgutil
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mappearance.config import load, read_yaml, validate
from mappearance.errors import UserError
from mappearance.faults import did_you_mean
from mappearance.files import digest, shipped
from mappearance.methods.definitions import (
    NAME_PATTERN,
    Appearance,
    Defaults,
    MethodFile,
    Preset,
    Representation,
)
from mappearance.methods.overrides import describe, flattened, merged, parse_overrides, with_values

ENTRY_POINTS = "mappear.methods"
BASELINES = shipped("baselines")
PRESETS = shipped("configs") / "presets"
DEFAULT_BASELINES = load(Defaults, BASELINES / "default.yaml").baselines
RENDER_ONLY_SETTINGS = ("appearance.model", "appearance.nearest_by")


@dataclass(frozen=True)
class MethodSpec:
    name: str
    definition: MethodFile
    settings: dict[str, Any] = field(default_factory=dict)
    variant: str = ""
    """What `--set` changed."""
    folder: Path | None = None
    """Where a third party's code lies."""
    family: str = ""
    """The name under which a preset lists its settings, if not its own."""
    settings_model: str | None = None
    trains_as: str | None = None

    @property
    def shipped(self) -> bool:
        """Whether only mappear's own code runs."""
        return self.folder is None and (self.definition.method or "").startswith("mappearance.")

    @property
    def pretraining(self) -> tuple[str, ...]:
        return self.definition.pretraining

    @property
    def needs(self) -> tuple[str, ...]:
        return self.definition.needs

    @property
    def fingerprint(self) -> str:
        # Defaults are left out so that a key added in a later release changes no fingerprint.
        definition = self.definition.model_dump(
            exclude={"description", "settings"}, exclude_defaults=True
        )
        return digest([self.name, definition, self.settings])

    @property
    def training_key(self) -> str:
        """Equal for two methods of which one can render from the other's checkpoint."""
        if self.trains_as is None:
            return self.fingerprint
        settings = flattened(self.settings)
        trained = {key: settings[key] for key in settings if key not in RENDER_ONLY_SETTINGS}
        return digest([self.definition.method, self.trains_as, trained])

    def check_needs(self, available: Sequence[str]) -> None:
        for need in self.needs:
            if need not in available:
                raise UserError(
                    f"{self.name} needs a {need}, and no training view has one. Give it in the "
                    "scene's metadata.csv and the protocol's fields, or choose another --baseline."
                )


def _in_folder(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def _unknown(kind: str, name: str, known: Sequence[str]) -> UserError:
    return UserError(
        f"There is no {kind} {name!r}.{did_you_mean(name, known)} "
        f"Choose one of {', '.join(known)}, or give the path of a YAML file."
    )


def list_presets() -> dict[str, Preset]:
    presets = {name: load(Preset, path) for name, path in _in_folder(PRESETS).items()}
    return dict(sorted(presets.items(), key=lambda item: item[1].max_side))


def load_preset(name: str | Path) -> Preset:
    presets = _in_folder(PRESETS)
    path = presets.get(str(name), Path(name).expanduser())
    if not path.is_file():
        raise _unknown("preset", str(name), list(presets))
    return load(Preset, path)


def shipped_methods() -> dict[str, MethodSpec]:
    """Each baseline that comes with mappear, before a preset is applied."""
    specs = []
    appearances = {
        name: load(Appearance, path) for name, path in _in_folder(BASELINES / "appearances").items()
    }
    for family, path in _in_folder(BASELINES / "representations").items():
        representation = load(Representation, path)
        specs += [
            MethodSpec(
                f"{family}-{name}",
                MethodFile(
                    description=appearance.description,
                    method=representation.method,
                    needs=appearance.needs,
                ),
                {"appearance": appearance.settings},
                family=family,
                settings_model=representation.settings_model,
                trains_as=appearance.trains_as,
            )
            for name, appearance in appearances.items()
            if family in appearance.representations
        ]
    for name, path in _in_folder(BASELINES).items():
        if name != "default":
            definition = load(MethodFile, path)
            specs.append(MethodSpec(name, definition, definition.settings))
    return {spec.name: spec for spec in specs}


def installed_methods() -> dict[str, importlib.metadata.EntryPoint]:
    return {point.name: point for point in importlib.metadata.entry_points(group=ENTRY_POINTS)}


def _from_entry_point(point: importlib.metadata.EntryPoint) -> MethodSpec:
    """Its settings stand in a YAML beside its module, where they can be read without running it."""
    package, *inner = point.module.split(".")
    found = importlib.util.find_spec(package)
    if found is None:
        raise UserError(f"The module {package} of {point.name} is missing. Install it again.")
    home = Path(next(iter(found.submodule_search_locations or []), found.origin or ""))
    path = home.joinpath(*inner).with_suffix(".yaml")
    content = (read_yaml(path) if path.is_file() else {}) | {"method": point.value}
    definition = validate(MethodFile, content, path)
    return MethodSpec(point.name, definition, definition.settings, folder=path.parent)


def _find(name: str) -> MethodSpec:
    ours = shipped_methods()
    if name in ours:
        return ours[name]
    installed, path = installed_methods(), Path(name).expanduser()
    if name in installed:
        spec = _from_entry_point(installed[name])
    elif path.suffix.lower() in (".yaml", ".yml"):
        definition = load(MethodFile, path)
        spec = MethodSpec(path.stem, definition, definition.settings, folder=path.parent.resolve())
    else:
        raise _unknown("baseline", name, [*ours, *installed])
    if spec.name.lower() in ours or not re.fullmatch(NAME_PATTERN, spec.name):
        raise UserError(
            f"A method cannot be named {spec.name!r}. Rename {name}: use letters, digits, '-', "
            "'_' and '.', and not the name of a shipped baseline."
        )
    return spec


def _with_settings(spec: MethodSpec, settings: Mapping[str, Any]) -> MethodSpec:
    if spec.settings_model:
        model = pkgutil.resolve_name(spec.settings_model)
        settings = validate(model, settings, spec.name).model_dump(mode="json")
    return replace(spec, settings=dict(settings))


def resolve_baselines(
    names: Sequence[str | Path],
    *,
    preset: str | Path = "quick",
    steps: int | None = None,
    overrides: Sequence[str] = (),
) -> list[MethodSpec]:
    """`steps` and each `KEY=VALUE` apply to those of the methods that have the key."""
    presets, changes = load_preset(preset).settings, parse_overrides(overrides)
    if steps is not None and (steps < 1 or "steps" in changes):
        raise UserError("--steps must be at least 1, and cannot be joined by --set steps=N.")
    length = {} if steps is None else {"steps": steps}
    specs: dict[str, MethodSpec] = {}
    for name in map(str, names):
        spec = _find(name)
        settings = merged(spec.settings, presets.get(spec.family or spec.name, {}))
        spec = _with_settings(spec, settings)
        plain = _with_settings(spec, with_values(spec.settings, length))
        spec = _with_settings(plain, with_values(plain.settings, changes))
        spec = replace(spec, variant=describe(plain.settings, spec.settings))
        if specs.setdefault(spec.name, spec) != spec:
            raise UserError(f"Two methods are named {spec.name}. Rename one of their files.")
    known = sorted({key for spec in specs.values() for key in flattened(spec.settings)})
    for key in changes:
        if key not in known:
            raise UserError(
                f"{key} is no setting of {' or '.join(specs)}. "
                + (f"The settings are {', '.join(known)}." if known else "Leave the option out.")
            )
    return list(specs.values())


def resolve_baseline(
    name: str | Path,
    *,
    preset: str | Path = "quick",
    steps: int | None = None,
    overrides: Sequence[str] = (),
) -> MethodSpec:
    return resolve_baselines([name], preset=preset, steps=steps, overrides=overrides)[0]
