"""A perf.data file."""
from __future__ import annotations

import importlib.util
import json
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from . import _columns
from ._event import Event, Summary
from ._library import Error, Path, Trace, TraceWarning, c_string, c_strings, library

if TYPE_CHECKING:
    import pandas
    from numpy.typing import NDArray


class Recording:
    """Each loop over it, and each conversion, reads the file from its start. A pipe can be read once."""

    def __init__(self, path: Path) -> None:
        self.path = os.fspath(path)
        self._absolute = self.path if self.path == "-" else os.path.join(os.getcwd(), self.path)
        self._version = _version_of(self._absolute)
        self._unread: Trace | None = Trace(library.probelet_open(c_string(path)))
        self._finished: Trace | None = None
        found = json.loads(library.probelet_private_describe(self._unread.handle))
        self._classes: list[str | None] = found["events"]
        self.event_names: list[str] = [name for name in dict.fromkeys(self._classes) if name is not None]
        self.host: str = found["host"]
        self._export_mode: int = found["export_mode"]
        self.wall_clock_offset: int | None = found["wall_clock_offset"]

    def __iter__(self) -> Iterator[Event]:
        trace = self._start()
        while trace.has_more:
            events, step = trace.batch()
            yield from events
            trace.pass_batch(step)
        self._finish(trace)

    def __repr__(self) -> str:
        return f"probelet.open({self.path!r})"

    @property
    def summary(self) -> Summary:
        """The counts of the whole recording."""
        summary = self._read_through().summary
        assert summary
        return summary

    @property
    def statistics(self) -> list[dict[str, Any]]:
        """What else the run missed, as in the summary of --format json."""
        return self._read_through().statistics

    @property
    def maps(self) -> dict[str, Any]:
        """A script's maps by name, as --format json prints them."""
        return self._read_through().maps

    def _table(self, name: str, columns: Sequence[str] | None) -> dict[str, _columns.Column]:
        indexes = self._find(name)
        _import_meanwhile("numpy")
        trace = self._collect(indexes, columns)
        trace.read_rest()
        filled = [table for rows, table in (_columns.take(trace, index) for index in indexes) if rows]
        table = filled[0] if filled else _columns.take(trace, indexes[0])[1]
        self._finish(trace)
        if len(filled) > 1:
            raise Error(f"{self.path} has {len(filled)} different events called {name}; iterate over them, "
                        "or record each with a name= of its own")
        return {column: table[column] for column in columns or table}

    def to_numpy(self, name: str, columns: Sequence[str] | None = None) -> dict[str, NDArray[Any]]:
        """The events called `name`, as an array for each column, or for each of `columns`."""
        return {key: column.to_numpy() for key, column in self._table(name, columns).items()}

    def to_pandas(self, name: str, columns: Sequence[str] | None = None) -> pandas.DataFrame:
        """The same as a DataFrame."""
        import pandas

        return pandas.DataFrame({key: column.to_pandas() for key, column in self._table(name, columns).items()},
                                copy=False)

    def _batches(self) -> Iterator[tuple[int, str, dict[str, _columns.Column]]]:
        """All events, in tables of limited size, each with the index and name of its class."""
        classes = {index: name for index, name in enumerate(self._classes) if name is not None}
        trace = self._collect(list(classes), None)
        goes_on = True
        while goes_on:
            goes_on = trace.fill()
            for index, name in classes.items():
                rows, table = _columns.take(trace, index)
                if rows:
                    yield index, name, table
        self._finish(trace)

    def _open_folder(self, path: Path) -> int:
        """For an export: makes it, as private as the recording, and follows no link that another user planted."""
        trace = self._start()
        folder: int = library.probelet_private_open_directory(trace.handle, c_string(path))
        trace.check()
        self._unread = trace
        return folder

    def _find(self, name: str) -> list[int]:
        names = [name] if name in self.event_names else [
            full for full in self.event_names if full.partition(":")[2] == name]
        if len(names) != 1:
            raise Error(f"{self.path} has {'more than one' if names else 'no'} event called {name!r}; "
                        f"choose one of {', '.join(map(repr, names or self.event_names))}")
        return [index for index, full in enumerate(self._classes) if full == names[0]]

    def _start(self) -> Trace:
        trace, self._unread = self._unread, None
        if trace:
            return trace
        if self.path == "-" or os.path.exists(self._absolute) and not os.path.isfile(self._absolute):
            raise Error(f"{self.path} is a pipe, which can be read only once; save it to a file first")
        trace = Trace(library.probelet_open(c_string(self._absolute)))
        classes = json.loads(library.probelet_private_describe(trace.handle))["events"]
        if classes != self._classes or _version_of(self._absolute) != self._version:
            raise Error(f"{self.path} has been replaced by another recording, or has changed; open it again")
        return trace

    def _collect(self, indexes: list[int], columns: Sequence[str] | None) -> Trace:
        wanted = None if columns is None else c_strings(columns)
        trace = self._start()
        for index in indexes:
            library.probelet_private_collect(trace.handle, index, wanted)
            trace.check()
        return trace

    def _finish(self, trace: Trace) -> None:
        self._finished = trace
        trace.close()
        if trace.summary and trace.summary.lost:
            warnings.warn(f"{self.path}: {trace.summary.lost} events were lost while recording", TraceWarning, 3)

    def _read_through(self) -> Trace:
        if not self._finished:
            trace = self._start()
            trace.read_rest()
            trace.close()
            self._finished = trace
        return self._finished


def _version_of(path: str) -> tuple[int, ...] | None:
    """Differs once the file has been replaced or written to."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _import_meanwhile(module: str) -> None:
    """Importing NumPy takes as long as reading a million events, and the library reads without the GIL."""
    if module not in sys.modules and importlib.util.find_spec(module):
        threading.Thread(target=importlib.import_module, args=[module]).start()


def open(path: Path = "perf.data") -> Recording:
    """Opens a recording by probelet or by perf. "-" is standard input."""
    return Recording(path)
