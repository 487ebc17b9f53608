"""Reads probelet's and perf's recordings, and runs tracing scripts. docs/python.md is the manual."""
from ._event import Event, Frame, Summary
from ._library import Error, TraceWarning
from ._live import Run, run
from ._parquet import to_parquet
from ._recording import Recording, open

__all__ = ["Error", "Event", "Frame", "Recording", "Run", "Summary", "TraceWarning", "open", "run", "to_parquet"]
