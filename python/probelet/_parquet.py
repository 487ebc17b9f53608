"""Recordings from many machines as one Parquet dataset."""
from __future__ import annotations

import contextlib
import json
import os
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ._columns import Column
from ._library import Error, Path, TraceWarning
from ._recording import Recording

if TYPE_CHECKING:
    import pyarrow

ADDED_COLUMNS = {"event", "host", "wall_time"}
ACCOUNTS = "_recordings"  # query engines pass over names that start with an underscore


def _element_type(column: Column) -> pyarrow.DataType:
    import pyarrow

    if column.type == "stack":
        return pyarrow.list_(pyarrow.struct(
            {"ip": pyarrow.uint64(), "symbol": pyarrow.string(), "dso": pyarrow.string()}))
    return pyarrow.type_for_alias({"text": "string", "raw": "binary"}.get(column.type, column.type))


def _as_text(value: Any) -> Any:
    """An enum's value with no name, and an integer of 128 bits, are numbers in Python."""
    if isinstance(value, list):
        return list(map(_as_text, value))
    return value if value is None else str(value)


def _array(column: Column) -> pyarrow.Array:
    import numpy
    import pyarrow

    if column.values is not None:
        values = list(map(_as_text, column.values)) if column.type == "text" else column.values
        element = _element_type(column)
        return pyarrow.array(values, pyarrow.list_(element) if column.is_list else element).take(column.data)
    if column.is_list:
        rows, count = column.data.shape
        return pyarrow.ListArray.from_arrays(numpy.arange(rows + 1, dtype="int32") * count, column.data.ravel())
    return pyarrow.array(column.data)


def _table(columns: dict[str, Column], wall_clock_offset: int | None) -> pyarrow.Table:
    import pyarrow

    arrays = {}
    for name, column in columns.items():
        unique = name
        while unique.lower() in ADDED_COLUMNS or (unique != name and unique in columns):
            unique += "_"
        arrays[unique] = _array(column)
    # Spark reads no timestamp finer than a microsecond.
    timestamp = pyarrow.timestamp("us", "UTC")
    time = columns.get("common_time") or columns.get("time")
    if time and wall_clock_offset is not None:
        wall_time = pyarrow.array((time.data + wall_clock_offset) // 1000, timestamp)
    else:
        wall_time = pyarrow.nulls(max(map(len, arrays.values())), timestamp)
    return pyarrow.table({"wall_time": wall_time} | arrays)


def _partition(event: str, host: str) -> str:
    from urllib.parse import quote

    return f"event={quote(event, safe='')}/host={quote(host or 'unknown', safe='')}"


def _write(recording: Recording, key: str, staging: str) -> list[str]:
    """Returns the paths that the files are to have in the dataset. The Nth is called N in `staging`."""
    import pyarrow.parquet

    writers = {}
    paths: list[str] = []
    with contextlib.ExitStack() as closing:
        for index, event, columns in recording._batches():
            table = _table(columns, recording.wall_clock_offset)
            if index not in writers:
                writer = pyarrow.parquet.ParquetWriter(f"{staging}/{len(paths)}", table.schema, compression="zstd")
                writers[index] = closing.enter_context(writer)
                paths.append(f"{_partition(event, recording.host)}/{key}-{index}.parquet")
            writers[index].write_table(table)
    with open(f"{staging}/{len(paths)}", "w") as account:
        described: dict[str, Any] = {"path": recording.path, "host": recording.host}
        statistics = {"statistics": recording.statistics} if recording.statistics else {}
        print(json.dumps(described | recording.summary._asdict() | statistics), file=account)
    return [*paths, f"{ACCOUNTS}/{key}.json"]


def _add(path: Path, folder: Path) -> None:
    import hashlib
    import tempfile

    recording = Recording(path)
    if not os.path.isfile(path):
        raise Error(f"{recording.path} is a pipe; save it to a file first")
    if recording.wall_clock_offset is None:
        warnings.warn(f"{recording.path} has no wall-clock time, so wall_time is null; record with probelet, "
                      "or with 'perf record -k mono'", TraceWarning, 3)
    with open(path, "rb") as file:
        key = hashlib.file_digest(file, "sha256").hexdigest()[:32]
    with contextlib.ExitStack() as closing:
        def open_folder(*parts: Path) -> str:
            """A path to it that nobody can redirect."""
            descriptor = recording._open_folder(os.path.normpath(os.path.join(*parts)))
            closing.callback(os.close, descriptor)
            return f"/proc/self/fd/{descriptor}"

        staging = open_folder(closing.enter_context(
            tempfile.TemporaryDirectory(prefix=".probelet-", dir=open_folder(folder))))
        names = _write(recording, key, staging)
        targets = [os.path.join(open_folder(folder, os.path.dirname(name)), os.path.basename(name)) for name in names]
        for number, target in enumerate(targets):
            written = f"{staging}/{number}"
            os.chmod(written, os.stat(written).st_mode & recording._export_mode)
            os.replace(written, target)


def to_parquet(files: Path | Iterable[Path], folder: Path) -> None:
    """
    Adds recordings to the dataset in `folder`, as event=NAME/host=NAME/*.parquet. Files are named after the
    recording's content, so adding one twice changes nothing. Needs pyarrow.
    """
    try:
        import pyarrow.parquet  # noqa: F401
    except ImportError as error:
        raise ImportError("to_parquet needs pyarrow, which pip and conda-forge have") from error
    for path in [files] if isinstance(files, str | os.PathLike) else files:
        _add(path, folder)
