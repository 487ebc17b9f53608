"""Turns the library's batches into events. src/api/batch.h describes them."""
from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from itertools import islice, repeat
from typing import Any, Literal, NamedTuple

from ._event import Event, Frame, frames, row_class

WHOLE_LINE = 0


class Shape(NamedTuple):
    name: str
    columns: list[tuple[str, int]]  # the source of each, and the length of a list
    event_class: type[Event]


def _words(place: list[int], code: Literal["q", "Q"]) -> Iterator[int]:
    address, size = place
    return iter(memoryview(ctypes.string_at(address, size)).cast(code))


def _column(source: Iterator[Any], count: int) -> Iterator[Any]:
    return map(list, zip(*[source] * count)) if count else source


class Unpacker:
    """Keeps what the batches of one trace share. Taking the same batch again does no harm."""

    def __init__(self) -> None:
        self._shapes: dict[int, Shape] = {}
        self._frames: list[Frame] = []

    def unpack(self, batch: dict[str, Any]) -> Iterator[Event]:
        """The events must be taken before the next batch is."""
        for shape in batch["shapes"]:
            common, fields = ([key for key, _, _ in shape[part]] for part in ("common", "fields"))
            columns = [(source, count) for _, source, count in shape["common"] + shape["fields"]]
            self._shapes[shape["number"]] = Shape(shape["name"], columns, row_class(common, fields))
        self._frames[batch["first_frame"]:] = frames(batch["frames"])
        unsigned = _words(batch["unsigned"], "Q")
        # A count comes first, and then as many frames.
        take: Callable[[Iterator[Frame], int], Any] = islice
        stacks: Iterator[Any] = map(list, map(take, repeat(map(self._frames.__getitem__, unsigned)), unsigned))
        return self._events(batch["count"], {
            "unsigned": unsigned, "signed": _words(batch["signed"], "q"), "values": iter(batch["values"]),
            "stack": stacks, "none": repeat(None)})

    def _events(self, count: int, sources: dict[str, Iterator[Any]]) -> Iterator[Event]:
        """zip() fills each row without running any Python."""
        new = object.__new__
        seen: dict[int, tuple[type[Event], Iterator[tuple[Any, ...]]]] = {}
        for number in islice(sources["unsigned"], count):
            if number not in seen:
                if number == WHOLE_LINE:
                    yield Event(next(sources["values"]))
                    continue
                shape = self._shapes[number]
                sources["name"] = repeat(shape.name)
                columns = [_column(sources[name], length) for name, length in shape.columns]
                seen[number] = shape.event_class, zip(*columns)
            event_class, rows = seen[number]
            event = new(event_class)
            event.__row__ = next(rows)
            yield event
