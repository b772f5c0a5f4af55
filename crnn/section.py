"""What every section of a config is built from."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
)

from crnn.files.paths import with_home

_EXPONENT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+")
_ALPHABETS = {"auto", "labels", "default", "extended", "full", "common", "ascii", "digits"}
_KEYWORDS = _ALPHABETS | {"bundled", "system", "pretrained"}


class Section(BaseModel):
    """Typed keys, with no unknown ones."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _whole_numbers_with_exponents(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        """Values come as text, so that a folder may be named 1e-3. pydantic takes 1e4 only as a float."""
        try:
            return validate(given)
        except ValidationError:
            if isinstance(given, str) and _EXPONENT.fullmatch(given):
                return validate(float(given))
            raise


def key(default: Any, meaning: str, **constraints: Any) -> Any:
    """`meaning` is shown by `crnn train --help` and in docs/configs.md."""
    return Field(default, description=meaning, **constraints)


def _absolute(path: str) -> str:
    # So that a run resumes from any folder.
    return str(with_home(path).absolute())


def _keyword_or_absolute(name: str) -> str:
    keyword = unicodedata.normalize("NFKC", name).lower()
    is_keyword = name in _KEYWORDS or (keyword in _KEYWORDS and not Path(name).exists())
    return keyword if is_keyword else _absolute(name)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [] if value is None else [value]


OneOrMany = BeforeValidator(_listed)
FilePath = Annotated[str, Field(min_length=1), AfterValidator(_absolute)]
NameOrPath = Annotated[str, AfterValidator(_keyword_or_absolute)]
Share = Annotated[float, Field(ge=0, le=1)]
