"""Values out of a JSON object, each checked for its type."""

import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

_TYPE_NAMES = {
    bool: "true or false",
    dict: "an object",
    float: "a number",
    int: "a whole number",
    list: "a list",
    str: "text",
}


class BadField(ValueError):
    """A value is absent, or is not what the format says."""

    def __init__(self, place: str, expected: str) -> None:
        super().__init__(f"{place} must be {expected}")


@dataclass(frozen=True)
class Fields:
    """An object, and the `prefix` that leads to it in messages. Keys that nobody asks for are ignored."""

    values: dict[str, Any]
    prefix: str = ""

    def get(self, key: str, kind: type, *, among: Collection[Any] | None = None) -> Any:
        value = _checked(self.values.get(key), kind, self.prefix + key)
        if isinstance(among, range) and value not in among:
            raise self.refuse(key, f"from {among[0]} to {among[-1]}")
        if among is not None and value not in among:
            raise self.refuse(key, f"one of {', '.join(map(repr, among))}")
        return value

    def get_or_none(self, key: str, kind: type, *, among: Collection[Any] | None = None) -> Any:
        return self.get(key, kind, among=among) if self.has(key) else None

    def has(self, key: str) -> bool:
        return self.values.get(key) is not None

    def list_of(self, key: str, kind: type) -> list[Any]:
        return [_checked(item, kind, f"each of {self.prefix}{key}") for item in self.get(key, list)]

    def texts_by_name(self, key: str) -> dict[str, str]:
        place = f"each of {self.prefix}{key}"
        return {name: _checked(item, str, place) for name, item in self.get(key, dict).items()}

    def part(self, key: str) -> "Fields":
        return Fields(self.get(key, dict), f"{self.prefix}{key}.")

    def parts(self, key: str) -> list["Fields"]:
        items = self.list_of(key, dict)
        return [Fields(item, f"{self.prefix}{key}[{place}].") for place, item in enumerate(items)]

    def refuse(self, key: str, expected: str) -> BadField:
        return BadField(self.prefix + key, expected)


def _checked(value: Any, kind: type, place: str) -> Any:
    if kind is float and type(value) in (int, float) and abs(value) <= sys.float_info.max:
        return float(value)
    if kind is float or type(value) is not kind:
        raise BadField(place, _TYPE_NAMES[kind])
    return value
