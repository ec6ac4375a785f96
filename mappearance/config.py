"""YAML files checked against pydantic models, with errors that name the file and the key."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from mappearance.errors import UserError

MAX_CONFIG_BYTES = 1 << 20


class Config(pydantic.BaseModel):
    """A misspelt key is an error, never a silently ignored setting."""

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


ConfigT = TypeVar("ConfigT", bound=pydantic.BaseModel)


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # PyYAML would keep the last of two equal keys without a word.
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} stands twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise UserError(f"{path} is over 1 MiB, too large for a configuration file.")
        content = yaml.load(path.read_bytes(), _Loader)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise UserError(f"Cannot read {path}: {error}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold `key: value` lines.")
    return content


def validate(model: type[ConfigT], content: Mapping[str, Any], source: object) -> ConfigT:
    try:
        return model.model_validate(content)
    except pydantic.ValidationError as error:
        faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
        if any(e["type"] == "extra_forbidden" and len(e["loc"]) == 1 for e in error.errors()):
            faults.append(f"the keys are {', '.join(model.model_fields)}")
        raise UserError(f"{source}: {'; '.join(faults)}.") from error


def load(model: type[ConfigT], path: Path) -> ConfigT:
    return validate(model, read_yaml(path), path)
