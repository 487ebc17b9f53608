"""A real program under each system call tracer."""
from collections.abc import Iterator
from functools import partial

from ..figures import Figure, ratio
from ..harness import PERF_BUFFER, PROBELET, Bench, Invalid, Word, row

TRACERS: dict[str, list[Word]] = {
    "probelet trace": [PROBELET, "trace"],
    "perf trace": ["perf", "trace", *PERF_BUFFER],
    "strace": ["strace", "-f"],
}


@row
def tar(bench: Bench) -> Iterator[Figure]:
    """tar of /usr/include with every system call traced to a file, the tracer's start and exit included"""
    command = ["tar", "cf", "out.tar", "/usr/include/linux" if bench.quick else "/usr/include"]
    opens: dict[str, set[int]] = {name: set() for name in TRACERS}

    def timed(*tracer: Word) -> float:
        seconds = bench.run(*tracer, *command).seconds
        (bench.folder / "out.tar").unlink()
        return seconds

    def under(name: str) -> float:
        seconds = timed(*TRACERS[name], "-o", "trace.txt", "--")
        opens[name].add(bench.take_lines("trace.txt", " openat("))
        return seconds

    timed()
    alone, *traced = bench.interleave(timed, *(partial(under, name) for name in TRACERS))
    # strace stops the program at each call, so it loses none. perf prints an interrupted call twice.
    if opens["probelet trace"] != opens["strace"] or min(opens["perf trace"]) < min(opens["strace"]):
        raise Invalid(f"the tracers saw different numbers of openat calls: {opens}")
    for name, seconds in zip(TRACERS, traced):
        yield ratio(f"time under {name}, to untraced", seconds, alone, "s")
