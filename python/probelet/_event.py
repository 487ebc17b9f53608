"""Events as Python objects."""
from __future__ import annotations

from typing import Any, NamedTuple, SupportsIndex


class Summary(NamedTuple):
    """Events, lost and filtered add up to all that was sent."""
    events: int
    lost: int
    filtered: int
    throttled: int = 0
    cut: bool = False


class _Place(NamedTuple):
    ip: int
    symbol: str | None
    dso: str | None


class Frame(_Place):
    """It unpacks to three values. Python's own frames also have the attributes below."""
    file: str | None = None
    line: int | None = None
    language: str | None = None
    truncated: bool = False  # the last frame of a stack that does not reach its root


def _frame(members: dict[str, Any]) -> Frame:
    frame = Frame(int(members["ip"], 16), members["symbol"], members["dso"])
    if len(members) > len(frame):
        vars(frame).update((name, value) for name, value in members.items() if name not in Frame._fields)
    return frame


def frames(stack: list[dict[str, Any]]) -> list[Frame]:
    return [_frame(members) for members in stack]


class Event:
    """
    One event, with its fields as attributes. A field hides an attribute below that has the same name;
    `common_NAME` always gives the one below. Those from `ip` on are there only when they were recorded.
    """
    event: str
    time: int
    cpu: int
    pid: int
    tid: int
    comm: str
    fields: dict[str, Any]
    ip: int
    symbol: str | None
    dso: str | None
    addr: int
    period: int
    stack: list[Frame]
    raw: bytes

    __slots__ = ("__common", "__dict__", "__row__")
    __row__: tuple[Any, ...]  # see row_class()

    def __init__(self, line: dict[str, Any]) -> None:
        """Takes over a line of --format json."""
        del line["type"]
        if "ip" in line:
            line["ip"] = int(line["ip"], 16)
        if "addr" in line:
            line["addr"] = int(line["addr"], 16)
        if "stack" in line:
            line["stack"] = frames(line["stack"])
        if "raw" in line:
            line["raw"] = bytes.fromhex(line["raw"])
        self.__take__(line)

    def __take__(self, common: dict[str, Any]) -> None:
        self.__common = common
        self.__dict__ = common | common["fields"]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name.removeprefix("common_") in self.__common:
            return self.__common[name.removeprefix("common_")]
        raise AttributeError(f"{self.__common['event']} has no '{name}'; it has {', '.join(self.__dict__)}")

    def __getitem__(self, field: str) -> Any:
        return self.__common["fields"][field]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Event) and self.__common == other.__common

    def __repr__(self) -> str:
        return f"Event({', '.join(f'{name}={value!r}' for name, value in self.__common.items())})"


def row_class(common: list[str], fields: list[str]) -> type[Event]:
    """
    Dictionaries cost more than all the rest of a loop. So an event starts as an instance of this class, with just a
    tuple of its values, which it reads by place. Any other use gives it the dictionaries, and makes it a plain Event.
    """
    first_field = len(common)
    field_places = {name: place for place, name in enumerate(fields, first_field)}
    places = {f"common_{name}": place for place, name in enumerate(common) if name != "fields"}
    places |= {name: place for place, name in enumerate(common) if name != "fields"} | field_places

    def expand(event: Event) -> Event:
        row = event.__row__
        members = dict(zip(common, row))
        members["fields"] = dict(zip(fields, row[first_field:]))
        event.__class__ = Event
        added = event.__dict__
        event.__take__(members)
        if added:
            event.__dict__.update(added)
        return event

    def attribute(name: str, place: int) -> property:
        return property(lambda event: event.__row__[place], lambda event, value: setattr(expand(event), name, value),
                        lambda event: delattr(expand(event), name))

    class Row(Event):
        __slots__ = ()
        __dict__ = property(lambda self: expand(self).__dict__)  # type: ignore[assignment]
        fields = property(lambda self: expand(self).fields,  # type: ignore[assignment]
                          lambda self, value: setattr(expand(self), "fields", value))

        def __getattr__(self, name: str) -> Any:
            return getattr(expand(self), name)

        def __getitem__(self, field: str) -> Any:
            return self.__row__[field_places[field]]

        def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
            return expand(self).__reduce_ex__(protocol)

    # Names that Python gives a meaning must not get into a class.
    for name, place in places.items():
        if not (name.startswith("__") and name.endswith("__")) and not hasattr(Event, name):
            setattr(Row, name, attribute(name, place))
    Row.__name__ = Row.__qualname__ = "Event"
    return Row
