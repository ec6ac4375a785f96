"""Protocols: what is held out and what a query carries, as a small versioned YAML file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic

from mappearance.config import Config, read_yaml, validate
from mappearance.errors import UserError
from mappearance.files import digest, shipped

SUFFIXES = (".yaml", ".yml")
KINDS = ("holdout", "folds", "each", "views")


def _as_list(value: Any) -> Any:
    return [word.strip() for word in value.split(",")] if isinstance(value, str) else value


def axis_key(name: str) -> str:
    """`Time of day` and `time-of-day` are both `time_of_day`."""
    return "_".join(name.casefold().replace("-", " ").split())


Names = Annotated[tuple[str, ...], pydantic.BeforeValidator(_as_list)]


class Protocol(Config):
    """Exactly one of `holdout`, `folds`, `each` and `views` says what is tested."""

    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True)

    format: Literal[1] = 1
    """The version of this file format."""
    name: str = pydantic.Field(min_length=1)
    """By default, the file's name."""
    version: pydantic.PositiveInt = 1
    """Raise it whenever a change makes scores incomparable with earlier ones."""
    description: str = ""
    holdout: str = ""
    """One fold, as an expression."""
    folds: dict[str, str] = pydantic.Field(default={})
    """Several folds: each one's name and expression."""
    each: Names = ()
    """A fold for each value of an axis, or for each combination of the values of several."""
    views: Literal["seen", "every-8th", "listed"] | None = None
    """The control views; every 8th image by name; or the data set's own test list."""
    fields: Names = ("timestamp", "place", "sun", "labels", "device")
    """What a query carries: any of these, `exposure`, and single label axes such as `weather`."""
    keep_sessions: bool = False
    """Hold out only the matching views, even where an expression names an appearance."""
    validation: bool = False
    """Test on a part of the training images, and leave the real test views unused."""
    downscale: pydantic.PositiveInt | None = None
    """The factor at which the protocol is defined, whatever the preset."""

    @pydantic.model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in KINDS) != 1:
            raise ValueError(f"give exactly one of the keys {', '.join(KINDS)}")
        return self

    @property
    def several_folds(self) -> bool:
        return bool(self.folds or self.each)

    @property
    def fingerprint(self) -> str:
        # Without defaults, so that a key added by a later release changes no fingerprint.
        return digest(self.model_dump(exclude={"description"}, exclude_defaults=True))


def read_protocol(path: Path) -> Protocol:
    return validate(Protocol, {"name": path.stem} | read_yaml(path), path)


def shipped_protocols() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in shipped("protocols").glob("*.yaml")))


def list_protocols() -> list[Protocol]:
    return [read_protocol(path) for path in shipped_protocols().values()]


def resolve_protocol(holdout: str | Path) -> Protocol:
    """A shipped protocol's name, the path of a YAML file, or else an expression."""
    text = str(holdout).strip()
    if not text:
        raise UserError("The hold-out is empty. Give an expression such as winter-night.")
    if path := shipped_protocols().get(axis_key(text).replace("_", "-")):
        return read_protocol(path)
    if text.lower().endswith(SUFFIXES):
        return read_protocol(Path(text).expanduser())
    return Protocol(name=text, holdout=text)
