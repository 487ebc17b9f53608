"""How long a run takes to start."""
import itertools
from collections.abc import Iterator

from .. import peers
from ..figures import Figure, ratio
from ..harness import PROBELET, SCRIPTS, Bench, row


@row
def empty_run(bench: Bench) -> Iterator[Figure]:
    """One probe around /bin/true"""
    edits = itertools.count()
    newest, stock = peers.both("bpftrace")

    def ours(name: str, edited: bool) -> float:
        edit = f"const volatile int edit = {next(edits) if edited else -1};\n"
        (bench.folder / name).write_text((SCRIPTS / name).read_text() + edit)
        return 1000 * bench.run(PROBELET, "run", name, "--", "/bin/true").seconds

    def theirs(bpftrace: peers.Peer) -> float:
        program = "tracepoint:syscalls:sys_enter_getpgid /pid == cpid/ { print(args->pid); }"
        return 1000 * bench.bpftrace(bpftrace.command, program, "/bin/true").seconds

    ours("calls.c", False)
    first_typed = ours("kernel_types.c", False)
    by_newest, by_stock, cached, edited, typed = bench.interleave(
        lambda: theirs(newest), lambda: theirs(stock), lambda: ours("calls.c", False), lambda: ours("calls.c", True),
        lambda: ours("kernel_types.c", True))
    for label, times, bar in ("cached", cached, 0.2), ("after an edit", edited, 0.8), ("with kernel types", typed, 1.2):
        yield ratio(f"{label}, to {newest.name}", times, by_newest, "ms")
        yield ratio(f"{label}, to {stock.name}", times, by_stock, "ms", at_most=bar)
    yield Figure("the first use of kernel types on a kernel", [first_typed], "ms")


@row
def first_event(bench: Bench) -> Iterator[Figure]:
    """A one-liner that was never compiled before, until its first event is printed; beside Debian sid's bpftrace"""
    # Each text has a number of its own, which its event prints.
    numbers = itertools.count(1_000_000_000)
    bpftrace = peers.newest("bpftrace")

    # The command outlasts the measurement, so the time includes the wait for the output, and no clean-up.
    def ours(value: str) -> float:
        number = next(numbers)
        text = f"SYSCALL_ENTER(clock_nanosleep) {{ show({value}, {number}); }}"
        return 1000 * bench.seconds_until(str(number), PROBELET, "run", "-e", text, "--", "/bin/sleep", 1)

    def theirs(value: str) -> float:
        number = next(numbers)
        text = f'tracepoint:syscalls:sys_enter_clock_nanosleep /pid == cpid/ {{ printf("%d {number}\\n", {value}); }}'
        return 1000 * bench.seconds_until(str(number), *bpftrace.command, "-B", "line", "-e", text, "-c",
                                          "/bin/sleep 1")

    sides = [lambda: ours("args->flags"), lambda: theirs("args.flags"),
             lambda: ours("bpf_get_current_task_btf()->real_parent->tgid"),
             lambda: theirs("curtask->real_parent->tgid")]
    # A round that does not count reads both compilers from the disk.
    bench.interleave(*sides, rounds=1)
    plain, peer_plain, typed, peer_typed = bench.interleave(*sides)
    yield ratio(f"a system call's argument, to {bpftrace.name}", plain, peer_plain, "ms", at_most=0.5)
    yield ratio("a member of a kernel struct", typed, peer_typed, "ms", at_most=1)
