"""A running script."""
from __future__ import annotations

import ctypes
import threading
import warnings
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._event import Event, Summary
from ._library import EVENT, Options, Path, Trace, TraceWarning, c_string, c_strings, library, parse_maps

MAX_WAITING_EVENTS = 100_000


class Run:
    """An iterator over a script's events. Leaving a `with` block ends the script, and so does dropping the object."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        # Events that were passed on the way to the maps, and how many found no room here.
        self._waiting: deque[Event] = deque()
        self._dropped = 0
        # The library takes one reader at a time. A loop would get _reading again before a waiting thread woke up,
        # so each reader waits for it while holding _next_in_line.
        self._reading = threading.Lock()
        self._next_in_line = threading.Lock()

    def _in_turn(self, read: Callable[[], object]) -> None:
        with self._next_in_line:
            self._reading.acquire()
        try:
            if self._trace.has_more:
                read()
        finally:
            self._reading.release()

    def _read_events(self) -> bool:
        """Returns whether more may follow at once."""
        batch, step = self._trace.batch()
        events = list(batch)
        room = MAX_WAITING_EVENTS - len(self._waiting)
        if len(events) > room and not self._dropped:
            warnings.warn("events are being lost, because only run.maps is read; loop over the run too",
                          TraceWarning, stacklevel=5)
        self._dropped += len(events[room:])
        self._waiting += events[:room]
        self._trace.pass_batch(step)
        return step == EVENT

    def _read_maps(self) -> None:
        """Their rows come among the events, after the stacks that their keys name."""
        library.probelet_private_ask_for_maps(self._trace.handle)
        while True:
            if self._read_events():
                continue
            if not self._trace.has_more:
                return
            if (text := library.probelet_private_take_maps(self._trace.handle)) is not None:
                self._trace.maps = parse_maps(text.splitlines())
                return

    def __iter__(self) -> Run:
        return self

    def __next__(self) -> Event:
        while not self._waiting and self._trace.has_more:
            self._in_turn(self._read_events)
        if self._waiting:
            return self._waiting.popleft()
        self._close()
        raise StopIteration

    def _close(self) -> None:
        with self._reading:
            self._trace.close()

    def __enter__(self) -> Run:
        return self

    def __exit__(self, *exception: object) -> None:
        self._trace.stop()
        self.wait()

    def wait(self) -> int | None:
        """Waits until the run has ended, and returns `exit_status`. Events that were not taken are only counted."""
        while self._trace.has_more:
            self._in_turn(self._trace.fill)
        self._waiting.clear()
        self._close()
        return self.exit_status

    @property
    def exit_status(self) -> int | None:
        """The command's, or 0 without one or after a stop. None until the run has ended."""
        return self._trace.exit_status

    @property
    def summary(self) -> Summary | None:
        """None until the run has ended."""
        summary = self._trace.summary
        if summary is None:
            return None
        return summary._replace(events=summary.events - self._dropped, lost=summary.lost + self._dropped)

    @property
    def statistics(self) -> list[dict[str, Any]]:
        """What else the run missed, as in the summary of --format json. Empty until the run has ended."""
        return self._trace.statistics

    @property
    def maps(self) -> dict[str, Any]:
        """The script's maps by name, as --format json prints them: as they are now, or were at the run's end."""
        self._in_turn(self._read_maps)
        return self._trace.maps

    def stop(self) -> None:
        """Ends the run after the events that have been sent. Another thread may call this."""
        self._trace.stop()


def _name_or_text(script: Path | None, source: str | None) -> Path:
    if script is not None and source is None:
        return script
    if script is None and source is not None:
        # The library takes whatever ends in a line break for text.
        return source + "\n"
    raise TypeError("give either a script's name or source=")


def run(script: Path | None = None, command: Sequence[Path] | None = None, *, source: str | None = None,
        pid: int | None = None, params: Mapping[str, int | str] | None = None, timeout: float | None = None,
        stacks: bool = False, buffer_size: int | None = None) -> Run:
    """
    Runs a script on `command`, on the process `pid`, or else on everything. Tracing and the command start now.
    `source` is the text of a script that is in no file.
    `timeout` is in seconds, and `buffer_size` in bytes for each CPU.
    """
    if pid is not None and not 0 < pid < 2**31:
        raise ValueError(f"{pid} is not a process id")
    if timeout is not None and not 1e-9 <= timeout <= 1e9:
        raise ValueError(f"{timeout} is not a time in seconds above 0")
    settings = [f"{name}={value:d}" if isinstance(value, int) else f"{name}={value}"
                for name, value in (params or {}).items()]
    options = Options(size=ctypes.sizeof(Options), command=None if command is None else c_strings(command),
                      params=c_strings(settings), timeout_ns=int((timeout or 0) * 1e9), pid=pid or 0, stacks=stacks,
                      buffer_size=buffer_size or 0)
    trace = Trace(library.probelet_start(c_string(_name_or_text(script, source)), options))
    library.probelet_private_begin(trace.handle)
    trace.check()
    return Run(trace)
