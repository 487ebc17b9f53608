"""The columns that the library has filled, as NumPy arrays over the same memory."""
from __future__ import annotations

import ctypes
import json
import weakref
from typing import TYPE_CHECKING, Any, NamedTuple

from ._event import frames
from ._library import Trace, library

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Column(NamedTuple):
    type: str  # of a value, or of a list's elements: NumPy's name, "text", "raw" or "stack"
    is_list: bool
    data: NDArray[Any]  # with `values`, a place in them for each row
    values: list[Any] | None

    def to_numpy(self) -> NDArray[Any]:
        import numpy

        if self.values is None:
            return self.data
        return numpy.fromiter(self.values, object, len(self.values)).take(self.data)

    def to_pandas(self) -> Any:
        """Numbers that may be missing get one of pandas' own types, which can say so."""
        import pandas

        if self.values is not None and not self.is_list and self.type.startswith(("int", "uint", "bool")):
            dtype = "boolean" if self.type == "bool" else self.type.capitalize().replace("Ui", "UI")
            return pandas.array(self.values, dtype).take(self.data.astype("int64"))
        array = self.to_numpy()
        return list(array) if array.ndim > 1 else array


def _adopt(address: int, dtype: str, count: int) -> NDArray[Any]:
    import numpy

    memory = (ctypes.c_char * (count * numpy.dtype(dtype).itemsize)).from_address(address)
    weakref.finalize(memory, library.probelet_private_free, address).atexit = False
    return numpy.frombuffer(memoryview(memory), dtype)


def _column(rows: int, found: dict[str, Any]) -> Column:
    values = found.get("values")
    if values is None:
        data = _adopt(found["address"], found["type"], rows * found["count"])
        data = data.reshape(rows, found["count"]) if found["is_list"] else data
    else:
        data = _adopt(found["address"], "uint32", rows)
    if found["type"] == "raw":
        values = list(map(bytes.fromhex, found["values"]))
    elif found["type"] == "stack":
        values = list(map(frames, found["values"]))
    return Column(found["type"], found["is_list"], data, values)


def take(trace: Trace, index: int) -> tuple[int, dict[str, Column]]:
    """Empties the table of one event class, and gives its number of rows and its columns."""
    table = json.loads(library.probelet_private_take(trace.handle, index))
    return table["rows"], {found["name"]: _column(table["rows"], found) for found in table["columns"]}
