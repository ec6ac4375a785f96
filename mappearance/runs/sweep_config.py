"""A sweep's YAML file: scenes × hold-outs × baselines × settings × seeds."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import pydantic

from mappearance.config import Config, load
from mappearance.errors import UserError
from mappearance.faults import did_you_mean
from mappearance.files import shipped
from mappearance.methods.definitions import Settings
from mappearance.methods.overrides import flattened
from mappearance.methods.registry import DEFAULT_BASELINES, MethodSpec, resolve_baselines
from mappearance.protocol.definition import SUFFIXES
from mappearance.scoring.metrics import DEFAULT_METRICS

Item = TypeVar("Item")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


OneOrMore = Annotated[
    tuple[Item, ...], pydantic.BeforeValidator(_listed), pydantic.Field(min_length=1)
]


class SweepConfig(Config):
    """Paths are relative to the file."""

    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True)

    format: Literal[1] = 1
    description: str = ""
    scenes: Annotated[tuple[str | None, ...], pydantic.BeforeValidator(_listed)] = (None,)
    """Scenes, or folders of scenes. By default the built-in campus; `[]` asks for --data."""
    holdouts: OneOrMore[str]
    baselines: OneOrMore[str] = DEFAULT_BASELINES
    settings: OneOrMore[Settings] = ({},)
    """One variant each, as with --set. `{}` is the plain baseline."""
    seeds: tuple[pydantic.StrictInt, ...] = (0,)
    """Always a list, since `seeds: 3` could mean one seed or three."""
    preset: str = "quick"
    steps: pydantic.PositiveInt | None = None
    downscale: pydantic.PositiveInt | None = None
    metrics: OneOrMore[str] = DEFAULT_METRICS
    validation: bool = False
    layout: str | None = None
    name_time: str | None = None
    timezone: str | None = None

    def specs(self) -> list[MethodSpec]:
        """A baseline that lacks a variant's keys runs once, as it is."""
        specs = [
            spec
            for variant in self.settings
            for spec in resolve_baselines(
                self.baselines,
                preset=self.preset,
                steps=self.steps,
                overrides=[f"{key}={json.dumps(v)}" for key, v in flattened(variant).items()],
            )
        ]
        return list({(spec.name, spec.variant): spec for spec in specs}.values())


def shipped_sweeps() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("configs").glob("*.yaml"))}


def read_sweep(config: str | Path) -> SweepConfig:
    """A file, or the name of a sweep that comes with mappear."""
    path, ours = Path(config).expanduser(), shipped_sweeps()
    if not path.is_file():
        name = str(config).removeprefix("configs/").removesuffix(".yaml")
        if name not in ours:
            raise UserError(
                f"There is no file or sweep {str(config)!r}.{did_you_mean(name, ours)} "
                f"Give a YAML file, or one of {', '.join(ours)}."
            )
        path = ours[name]
    sweep = load(SweepConfig, path)

    def beside(name: str) -> str:
        return str(path.parent / Path(name).expanduser())

    def if_file(name: str) -> str:
        return beside(name) if name.lower().endswith(SUFFIXES) else name

    paths = {
        "scenes": tuple(beside(scene) if scene else None for scene in sweep.scenes),
        "holdouts": tuple(map(if_file, sweep.holdouts)),
        "baselines": tuple(map(if_file, sweep.baselines)),
        "preset": if_file(sweep.preset),
    }
    return sweep.model_copy(update=paths)
