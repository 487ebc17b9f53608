"""A whole run that has nothing to report: start, attach, exit."""
import itertools
from collections.abc import Iterator

from ..figures import Figure, ratio
from ..harness import PROBELET, SCRIPTS, Bench, row


@row
def empty_run(bench: Bench) -> Iterator[Figure]:
    """One probe around /bin/true"""
    edits = itertools.count()

    def ours(name: str, edited: bool) -> float:
        edit = f"const volatile int edit = {next(edits) if edited else -1};\n"
        (bench.folder / name).write_text((SCRIPTS / name).read_text() + edit)
        return 1000 * bench.run(PROBELET, "run", name, "--", "/bin/true").seconds

    def theirs() -> float:
        program = "tracepoint:syscalls:sys_enter_getpgid /pid == cpid/ { print(args->pid); }"
        return 1000 * bench.bpftrace(program, "/bin/true").seconds

    ours("calls.c", False)
    first_typed = ours("kernel_types.c", False)
    peer, cached, edited, typed = bench.interleave(theirs, lambda: ours("calls.c", False),
                                                   lambda: ours("calls.c", True), lambda: ours("kernel_types.c", True))
    yield ratio("cached, to bpftrace's", cached, peer, "ms", at_most=0.2)
    yield ratio("after an edit", edited, peer, "ms", at_most=0.8)
    yield ratio("after an edit, with kernel types", typed, peer, "ms", at_most=1.2)
    yield Figure("the first use of kernel types on a kernel", [first_typed], "ms")
