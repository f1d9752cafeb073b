"""Records that print in a line or two, however large their tables are."""

from dataclasses import fields
from typing import Any, TypeVar

_LONGEST_FIELD, _LONGEST = 60, 300
Record = TypeVar("Record", bound=type)


def _briefly(value: Any) -> str:
    if getattr(value, "ndim", 0):
        return f"<{' × '.join(map(str, value.shape))}>"
    is_collection = type(value) in (list, tuple, dict)
    if not (is_collection and len(value) > 8) and len(text := repr(value)) <= _LONGEST_FIELD:
        return text
    return f"<{len(value)} items>" if is_collection else f"<{type(value).__name__}>"


def brief(record: Record) -> Record:
    """Give a dataclass or NamedTuple a repr that shows arrays' shapes and collections' sizes."""
    names = getattr(record, "_fields", None) or [own.name for own in fields(record)]

    def describe(self: Any) -> str:
        parts = ", ".join(f"{name}={_briefly(getattr(self, name))}" for name in names)
        shown = parts if len(parts) <= _LONGEST else parts[:_LONGEST].rpartition(", ")[0] + ", ..."
        return f"{record.__name__}({shown})"

    record.__repr__ = describe  # type: ignore[method-assign, assignment]
    return record
