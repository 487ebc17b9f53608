"""libprobelet, and one open trace."""
from __future__ import annotations

import ctypes
import json
import os
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator
from ctypes import POINTER, c_char_p, c_int, c_int32, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from ._batches import Unpacker
from ._event import Event, Summary

END, EVENT = 0, 1
STEP_BYTES = 4 << 20

Path = str | os.PathLike[str]


class Error(Exception):
    """A recording could not be read, or a script could not run. The message says why."""


class TraceWarning(UserWarning):
    """Something that the command would print on standard error, such as that events were lost."""


class Options(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("command", POINTER(c_char_p)), ("params", POINTER(c_char_p)),
                ("timeout_ns", c_uint64), ("buffer_size", c_uint64), ("pid", c_int32), ("stacks", c_int32)]


_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "open": (c_void_p, c_char_p),
    "start": (c_void_p, c_char_p, POINTER(Options)),
    "close": (None, c_void_p),
    "error": (c_char_p, c_void_p),
    "take_warning": (c_char_p, c_void_p),
    "stop": (None, c_void_p),
    "exit_status": (c_int, c_void_p),
    "results_json": (c_char_p, c_void_p),
    "private_begin": (None, c_void_p),
    "private_ask_for_maps": (None, c_void_p),
    "private_take_maps": (c_char_p, c_void_p),
    "private_open_directory": (c_int, c_void_p, c_char_p),
    "private_describe": (c_char_p, c_void_p),
    "private_batch": (c_char_p, c_void_p, c_uint64),
    "private_collect": (None, c_void_p, c_uint, POINTER(c_char_p)),
    "private_fill": (c_int, c_void_p, c_size_t),
    "private_take": (c_char_p, c_void_p, c_uint),
    "private_free": (None, c_void_p),
}

try:
    library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libprobelet.so.1"))
except OSError as _error:
    raise ImportError(f"{_error}; in a checkout, run ./dev build first") from None
for _name, (_result, *_arguments) in _SIGNATURES.items():
    _function = getattr(library, "probelet_" + _name)
    _function.restype, _function.argtypes = _result, _arguments


def c_string(text: Path) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r} holds a NUL")
    return encoded


def c_strings(texts: Iterable[Path]) -> ctypes.Array[c_char_p]:
    """A list that ends with NULL."""
    if isinstance(texts, str | bytes | os.PathLike):
        raise TypeError(f"expected a list, such as [{texts!r}]")
    encoded = [c_string(text) for text in texts]
    return (c_char_p * (len(encoded) + 1))(*encoded)


def _message(text: bytes) -> str:
    """Messages quote traced text, which must not drive the terminal."""
    return "".join(character if character.isprintable() or character in "\n\t" else ascii(character)[1:-1]
                   for character in text.decode(errors="backslashreplace"))


class Maps(dict[str, Any]):
    """By name, or by SCRIPT:NAME where several scripts have that name. The name alone then finds the last of them."""

    def __missing__(self, name: str) -> Any:
        for found in reversed(self.values()):
            if found["name"] == name:
                return found
        raise KeyError(name)


def parse_maps(lines: Iterable[bytes]) -> Maps:
    return Maps({":".join(found[part] for part in ("script", "name") if part in found): found
                 for found in map(json.loads, lines)})


class Trace:
    """One pass over the events. Its summary, statistics, maps and exit status are set at the end."""

    def __init__(self, handle: int) -> None:
        self.handle = handle
        self.summary: Summary | None = None
        self.maps: dict[str, Any] = {}
        self.statistics: list[dict[str, Any]] = []
        self.exit_status: int | None = None
        self._unpacker = Unpacker()
        self._batches = 0
        self._free = weakref.finalize(self, library.probelet_close, handle)
        self._freeing = threading.RLock()
        self.check()

    def close(self) -> None:
        with self._freeing:
            self._free()

    def stop(self) -> None:
        with self._freeing:
            if self._free.alive:
                library.probelet_stop(self.handle)

    def check(self) -> None:
        """Passes on the library's warnings and its error."""
        while text := library.probelet_take_warning(self.handle):
            warnings.warn(_message(text), TraceWarning, stacklevel=4)
        if text := library.probelet_error(self.handle):
            self.close()
            raise Error(_message(text))

    def goes_on(self, step: int) -> bool:
        """Deals with a step that brought no event."""
        self.check()
        if step == END:
            *maps, last = library.probelet_results_json(self.handle).splitlines()
            summary = json.loads(last)
            self.maps = parse_maps(maps)
            self.statistics = summary.get("statistics", [])
            self.summary = Summary(**{key: summary[key] for key in Summary._fields if key in summary})
            self.exit_status = library.probelet_exit_status(self.handle)
        return step != END

    def fill(self) -> bool:
        """Reads on for a while, into the tables if there are any. Returns whether there is more."""
        return self.goes_on(library.probelet_private_fill(self.handle, STEP_BYTES))

    def read_rest(self) -> None:
        while self.has_more:
            self.fill()

    @property
    def has_more(self) -> bool:
        return self._free.alive and self.summary is None

    def batch(self) -> tuple[Iterator[Event], int]:
        """The next events, and the step that followed them. Until `pass_batch`, it gives the same ones again."""
        batch = json.loads(library.probelet_private_batch(self.handle, self._batches).decode())
        return self._unpacker.unpack(batch), batch["step"]

    def pass_batch(self, step: int) -> None:
        self._batches += 1
        if step != EVENT:
            self.goes_on(step)
