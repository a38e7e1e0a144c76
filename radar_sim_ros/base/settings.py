"""Reading and checking what users write in YAML."""

from collections import Counter
from copy import deepcopy
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pydantic
from ruamel.yaml import YAML, MappingNode, Node, SequenceNode, YAMLError

from radar_sim_ros.base.text import first_few, unknown
from radar_sim_ros.base.user_files import read_bytes
from radar_sim_ros.errors import UserError

MAX_YAML_BYTES = 16 * 2**20
MAX_YAML_VALUES = 5_000_000
"""The limit on the number of values, with every alias expanded."""
MAX_YAML_DEPTH = 50
TOO_DEEP = f"is nested deeper than the limit of {MAX_YAML_DEPTH}"
MAX_PROBLEMS = 20

Vector = tuple[float, float, float]
Positive = Annotated[float, pydantic.Field(gt=0)]
Fraction = Annotated[float, pydantic.Field(ge=0, le=1)]

YAML_WORDS = {"tuple_type": "a list", "model_type": "a mapping", "dict_type": "a mapping"}
"""Replacements for pydantic's messages that name Python types."""


class Settings(pydantic.BaseModel):
    """A frozen block of settings that refuses unknown keys, NaN and infinity."""

    model_config = pydantic.ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in values:
                if key not in known:
                    raise ValueError(unknown("key", key, known))
        return values


S = TypeVar("S", bound=Settings)


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a YAML 1.2 mapping, in which `77e9` is a number and a repeated key is an error."""
    return deepcopy(_parse_yaml(path, read_bytes(path, MAX_YAML_BYTES)))


@lru_cache(maxsize=8)
def _parse_yaml(path: Path, data: bytes) -> dict[str, Any]:
    """A data set reads its sensor's file several times for each sequence."""
    yaml = YAML(typ="safe", pure=True)
    try:
        root = yaml.compose(data)
        if not isinstance(root, MappingNode):
            raise UserError(f"{path}: expected a YAML mapping of 'key: value' lines")
        _check_expansion(root, path)
        return dict(yaml.constructor.construct_document(root))
    except RecursionError:
        raise UserError(f"{path}: {TOO_DEEP}") from None
    except (YAMLError, ValueError, TypeError, LookupError) as error:  # Tags and odd keys too.
        problem = getattr(error, "problem", None) or str(error)
        if problem.startswith("but "):
            problem = f"{getattr(error, 'context', '')}, {problem}"
        mark = getattr(error, "problem_mark", None)
        line = f"line {mark.line + 1}: " if mark else ""
        raise UserError(f"{path}: {line}not valid YAML: {problem}") from None


def _check_expansion(root: Node, path: Path) -> None:
    """Refuse nested aliases that expand to too many values, or that refer to themselves."""
    level, total = Counter([root]), 0
    for _ in range(MAX_YAML_DEPTH):
        below = Counter[Node]()
        for node, copies in level.items():
            if isinstance(node, MappingNode | SequenceNode):
                for child in chain(*node.value) if isinstance(node, MappingNode) else node.value:
                    below[child] += copies
        if not (level := below):
            return
        if (total := total + level.total()) > MAX_YAML_VALUES:
            raise UserError(
                f"{path}: with its aliases written out, is over the limit of {MAX_YAML_VALUES:,} "
                "values"
            )
    raise UserError(f"{path}: {TOO_DEEP}")


def validate(model: type[S], values: Any, source: str | Path, folder: Path) -> S:
    """Check `values`, whose paths are relative to `folder`; errors name `source` and the key."""
    try:
        return model.model_validate(values, context={"folder": folder})
    except pydantic.ValidationError as error:
        problems = error.errors()
        # A list whose only entry is wrong is also reported as too short.
        causes = [p for p in problems if p["type"] != "too_short"] or problems
        lines = [f"{source}: {_describe(problem)}" for problem in causes]
        raise UserError(first_few(lines, MAX_PROBLEMS, "\n")) from None


def folder_of(info: pydantic.ValidationInfo) -> Path:
    """The folder that paths in the settings being checked are relative to."""
    return Path((info.context or {}).get("folder", "."))


def _describe(problem: Any) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    if problem["type"] == "value_error":
        text = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        text = "is missing"
    elif problem["type"] == "too_long":
        text = f"has more than the {problem['ctx']['max_length']:,} entries that it may have"
    elif problem["type"] in YAML_WORDS:
        text = f"should be {YAML_WORDS[problem['type']]}, got {problem['input']!r:.80}"
    else:
        text = f"{problem['msg'][0].lower()}{problem['msg'][1:]}, got {problem['input']!r:.80}"
    return f"{key.lstrip('.')}: {text}" if key else text
