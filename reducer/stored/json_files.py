"""Turns records, which are dataclasses, into JSON and back, and reads and writes the files that hold them.

Each of our JSON files has a `format` number, so that a release can refuse a file that is too new for it. The caller of
`store` supplies that number.
"""

import json
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from oracles.errors import InputError
from oracles.standalone.failure import Failure
from reducer import files
from reducer.stored.migrations import failures

if TYPE_CHECKING:
    import cattrs

T = TypeVar("T")

# The metadata of a field that holds a record, whose fields the JSON has beside those of the outer record.
INLINE = {"json": "inline"}
# The metadata of a field that the JSON does not have at all.
NOT_STORED = {"json": "not stored"}
# The metadata of a field that the JSON has only where its value is not empty, 0 or False.
# Unlike the two above, it may be merged with other metadata.
OMIT_IF_EMPTY = {"omit_if_empty": True}


def to_json(value: object) -> Any:
    """The value as plain dicts, lists, strings and numbers."""
    if is_dataclass(value):
        return _record_to_json(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, dict):
        return {key: to_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(each) for each in value]
    return value


def from_json(stored: object, kind: type[T], what: str) -> T:
    """Builds a value of type `kind`. `what` names the data in the error message, as in "The report m.json"."""
    try:
        return _converter().structure(stored, kind)
    except KeyError as error:
        raise InputError(f"{what} is damaged: it lacks {error}.") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{what} is damaged: {error}.") from None


def load(path: Path, what: str, newest: int) -> dict[str, Any]:
    """The fields of a file, without its format number.

    `what` names its kind, as in "a report". `newest` is the highest format number that the caller can read.
    """
    try:
        stored = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Can't read {what}, {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not {what}: {error}.") from None
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise InputError(f"{path} is not {what} of ir-reducer: it has no format number.")
    number = stored.pop("format")
    if number > newest:
        raise InputError(f"{path} has format {number}, and this release reads up to {newest}. Upgrade ir-reducer.")
    return stored


def file_text(stored: dict[str, Any]) -> str:
    """The text of a file. Keep this layout: `migrations.unlisted_outputs` takes any other as a sign of an edit."""
    return json.dumps(stored, indent=2) + "\n"


def store(path: Path, stored: dict[str, Any]) -> None:
    files.write_text(path, file_text(stored))


def keys_of(kind: Any) -> set[str]:
    """The keys that the JSON of a dataclass has."""
    keys: set[str] = set()
    for each in fields(kind):
        if each.metadata == INLINE:
            keys |= keys_of(each.type)
        elif each.metadata != NOT_STORED:
            keys.add(each.name)
    return keys


def _record_to_json(record: Any) -> dict[str, Any]:
    stored: dict[str, Any] = {}
    for each in fields(record):
        value = to_json(getattr(record, each.name))
        if each.metadata == INLINE:
            stored.update(value)
            continue
        is_omitted = each.metadata.get("omit_if_empty") and not value
        if each.metadata != NOT_STORED and not is_omitted:
            stored[each.name] = value
    return stored


def _inline_names(kind: Any) -> list[str]:
    if not is_dataclass(kind):
        return []
    return [each.name for each in fields(kind) if each.metadata == INLINE]


@cache
def _converter() -> "cattrs.Converter":
    # Only reading needs cattrs, and it is slow to import.
    import cattrs
    import cattrs.gen

    converter = cattrs.Converter(detailed_validation=False)

    def reader_of_record(kind: Any) -> Any:
        structure = cattrs.gen.make_dict_structure_fn(kind, converter)
        names = _inline_names(kind)

        def read(stored: Any, _: Any) -> Any:
            # A record whose fields all have defaults would otherwise be read from any list or text.
            if not isinstance(stored, dict):
                raise TypeError(f"{stored!r:.60} is not a JSON object")
            # Each inline record is given the whole of the JSON, and picks its own fields from it.
            return structure(stored | dict.fromkeys(names, stored), kind)

        return read

    converter.register_structure_hook_factory(is_dataclass, reader_of_record)
    # Earlier releases stored failures in other ways under the same format number, so this hook looks at their content.
    converter.register_structure_hook(Failure, lambda stored, _: failures.read(stored))
    return converter
