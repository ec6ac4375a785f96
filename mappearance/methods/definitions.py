"""The YAML files that define methods, baselines and presets."""

import re
import shlex
from typing import Annotated, Any, Literal, Self

import pydantic

from mappearance.config import Config

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,79}"
"""A method's name becomes a folder's."""


def with_exponents(value: Any) -> Any:
    """YAML 1.1 reads `1e-3` as text, where everyone means a number."""
    if isinstance(value, dict):
        return {key: with_exponents(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_exponents(item) for item in value]
    if isinstance(value, str) and re.fullmatch(r"[-+]?\d+\.?\d*[eE][-+]?\d{1,2}", value):
        return float(value)
    return value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


def _import_path(text: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", text) or ".py:" in text:
        raise ValueError("write module:Class, as in my_method:MyMethod for my_method.py")
    return text


ImportPath = Annotated[str, pydantic.AfterValidator(_import_path)]
Settings = Annotated[dict[str, pydantic.JsonValue], pydantic.BeforeValidator(with_exponents)]
Texts = Annotated[tuple[str, ...], pydantic.BeforeValidator(_listed)]
Needs = Annotated[tuple[Literal["timestamp"], ...], pydantic.BeforeValidator(_listed)]


class MethodFile(Config):
    """A method of anyone's: a Python class or a command."""

    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True)

    description: str = ""
    method: ImportPath | None = None
    """`module:Class`. The module may lie beside this file."""
    command: Annotated[tuple[str, ...], pydantic.BeforeValidator(_words)] = ()
    """A program and its arguments, with placeholders such as `{bundle}` and `{out}`."""
    ply: str | None = None
    """The 3DGS PLY that the command leaves in its workspace, for mappear to render."""
    settings: Settings = pydantic.Field(default_factory=dict)
    """Defaults, which `--set` and `--steps` can change."""
    pretraining: Texts = ()
    """Data that the method has learnt from before it sees the bundle."""
    needs: Needs = ()
    """Metadata without which the method cannot train."""
    read: Texts = ()
    """Further files and folders that the method may read, such as pretrained weights."""
    write: Texts = ()
    """Folders that it may write to besides its workspace, such as a compiler's cache."""
    network: bool = False
    """Whether it may open TCP connections."""
    env: dict[str, str] = pydantic.Field(default_factory=dict)
    """Environment variables."""

    @pydantic.model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.method) == bool(self.command):
            raise ValueError("give either `method: module:Class` or `command: ...`")
        if self.ply and not self.command:
            raise ValueError("`ply` goes with `command`")
        return self


class Representation(Config):
    description: str
    method: ImportPath
    settings_model: ImportPath


class Appearance(Config):
    description: str
    representations: tuple[str, ...]
    needs: Needs = ()
    trains_as: str | None = None
    """Appearances that share this name differ only when they render."""
    settings: Settings = pydantic.Field(default_factory=dict)


class Preset(Config):
    description: str
    max_side: pydantic.PositiveInt
    """The cap on an image's long side, in pixels."""
    settings: dict[str, Settings] = pydantic.Field(default_factory=dict)
    """By the name of a representation or a method."""


class Defaults(Config):
    baselines: tuple[str, ...]
