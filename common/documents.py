"""TOML files that people edit or pass on, checked with one message for all that is wrong."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import tomli_w
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from fedenc.common.errors import InputError, about, listed
from fedenc.common.tables.opening import read_toml


def _texts(values: Any) -> Any:
    return [str(value) for value in (values if isinstance(values, list | tuple) else [values])]


Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]


class Document(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    noun: ClassVar[str]
    """What messages call it."""

    @classmethod
    def of(cls, keys: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(keys)
        except ValidationError as error:
            raise InputError(" ".join(cls._explain(problem) for problem in error.errors()[:8])) from None

    @classmethod
    def read(cls, path: Path) -> Self:
        with about(str(path)):
            return cls.of(read_toml(path))

    def to_toml(self) -> str:
        return tomli_w.dumps(
            {key: value for key, value in self.model_dump().items() if value not in (None, {})}, multiline_strings=True
        )

    def commented(self, explained: Mapping[str, tuple[object, str]]) -> str:
        """As a file to edit: each key under its meaning, and in a comment with its example if it is not set."""
        lines = []
        for key, (example, meaning) in explained.items():
            value = getattr(self, key)
            given = key in self.model_fields_set and value is not None
            line = toml_line(key, value if given or example is None else example)
            lines += [f"# {meaning}", line if given else f"# {line}", ""]
        return "\n".join(lines)

    @classmethod
    def _explain(cls, problem: Any) -> str:
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            tables = cls.model_json_schema().get("$defs", {}).values()
            nested = [name for table in tables for name in table.get("properties", ())]
            known = nested if len(problem["loc"]) > 1 else list(cls.model_fields)
            close = get_close_matches(str(problem["loc"][-1]), known, 1, 0.7)
            advice = f"Did you mean {close[0]!r}?" if close else f"Remove it; the keys are {listed(known, 30)}."
            return f"The {cls.noun} has an unknown key {key!r}. {advice}"
        if problem["type"] == "missing":
            return f"The {cls.noun} has no {key!r}. Add it."
        if problem["type"] == "value_error":
            return f"In the {cls.noun}, {str(problem['ctx']['error']).rstrip('.')}."
        if len(problem["loc"]) == 2 and problem["loc"][1] in cls.model_fields:
            return f"In the {cls.noun}, {problem['loc'][1]!r} stands under [{problem['loc'][0]}]. Move it above that."
        rule = problem["msg"].replace("Tuple", "It").replace("tuple", "list")
        return f"The {cls.noun}'s {key!r} is {problem['input']!r:.80}. {rule}."


def toml_line(key: str, value: object) -> str:
    """One setting, on one line."""
    if isinstance(value, Mapping):
        return f"{key} = {{ {', '.join(toml_line(*item) for item in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"{key} = [{', '.join(toml_line('x', item).removeprefix('x = ') for item in value)}]"
    return tomli_w.dumps({key: value}).strip()
