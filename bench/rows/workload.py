"""A real program under each system call tracer."""
import math
from collections.abc import Iterator
from functools import partial

from .. import peers
from ..figures import Figure, ratio
from ..harness import PERF_BUFFER, PROBELET, Bench, Invalid, Run, Word, row


@row
def tar(bench: Bench) -> Iterator[Figure]:
    """tar of /usr/include with every system call traced to a file, the tracer's start and exit included"""
    command = ["tar", "cf", "out.tar", "/usr/include/linux" if bench.quick else "/usr/include"]
    perf, strace = peers.newest("perf"), peers.stock("strace")
    tracers: dict[str, list[Word]] = {
        "probelet": [PROBELET, "trace"],
        perf.name: [*perf.command, "trace", *PERF_BUFFER],
        strace.name: [*strace.command, "-f"],
    }
    opens: dict[str, set[int]] = {name: set() for name in tracers}

    def timed(*tracer: Word) -> Run:
        run = bench.run(*tracer, *command)
        (bench.folder / "out.tar").unlink()
        return run

    def under(name: str) -> Run:
        run = timed(*tracers[name], "-o", "trace.txt", "--")
        opens[name].add(bench.take_lines("trace.txt", " openat("))
        return run

    timed()
    alone, *traced = bench.interleave(timed, *(partial(under, name) for name in tracers))
    # strace stops the program at each call, so it loses none. perf prints a few calls twice, and a few not at all.
    if opens["probelet"] != opens[strace.name] or min(opens[perf.name]) < 0.999 * min(opens[strace.name]):
        raise Invalid(f"the tracers saw different numbers of openat calls: {opens}")
    for name, runs in zip(tracers, traced):
        yield ratio(f"time under {name}, to untraced", [run.seconds for run in runs], [run.seconds for run in alone],
                    "s", 1.4 if name == "probelet" else math.inf)
        yield Figure(f"the own CPU of {name}", [run.own_cpu for run in runs], "s")
