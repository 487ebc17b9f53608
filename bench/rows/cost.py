"""What tracing adds to each system call of the traced program."""
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .. import ftrace, peers
from ..costs import Side, compare, measure, of_peer
from ..figures import Figure, added, ratio
from ..harness import (GETPGID_LOOP, PERF_BUFFER, PROBELET, SCRIPTS, Bench, Invalid, Run, Word, expect, expect_of_perf,
                       row)

TRACEPOINT = "syscalls:sys_enter_getpgid"
ON_GETPGID = f"tracepoint:{TRACEPOINT} /pid == cpid/ "
# A difference of tens of nanoseconds needs more rounds than the others, and they are short.
MORE_ROUNDS = 3


def recorded_by_probelet(bench: Bench, event: Word, calls: int) -> Run:
    run = bench.run(PROBELET, "record", "-e", event, "--", GETPGID_LOOP, calls)
    expect("events from probelet", bench.take_samples(), calls)
    return run


def recorded_by_perf(bench: Bench, perf: peers.Peer, calls: int) -> Run:
    run = bench.run(*perf.command, "record", *PERF_BUFFER, "--no-buildid-cache", "-e", TRACEPOINT, "--",
                    GETPGID_LOOP, calls)
    expect_of_perf(f"events from {perf.name}", bench.take_samples(perf.command), calls)
    return run


def untraced(bench: Bench, calls: int) -> Side:
    return partial(bench.run, GETPGID_LOOP, calls)


def beside_empty_program(bench: Bench, calls: int, ours: Side, at_most: float) -> Figure:
    empty = partial(bench.run, bench.program("empty_raw_tracepoint", "-lbpf"), GETPGID_LOOP, calls)
    mine, least = measure(bench, calls, untraced(bench, calls), {"probelet": ours, "empty": empty},
                          rounds=MORE_ROUNDS * bench.rounds)
    return ratio("cost added, to an empty program on the same hook", mine.added, least.added, "ns", at_most)


@row
def record(bench: Bench) -> Iterator[Figure]:
    """1,000,000 getpgid calls, one event each, to a file: typed, on the hook for preemption, and as a tracepoint"""
    calls = bench.size(1_000_000)
    typed_side = partial(recorded_by_probelet, bench, SCRIPTS / "calls.c", calls)
    typed, preemptible, copied, by_ftrace, newest, stock = measure(bench, calls, untraced(bench, calls), {
        "typed": typed_side,
        "preemptible": partial(recorded_by_probelet, bench, SCRIPTS / "calls_on_records.c", calls),
        "copied": partial(recorded_by_probelet, bench, TRACEPOINT, calls),
        "ftrace": partial(ftrace.trace, bench, TRACEPOINT.replace(":", "/"), calls, GETPGID_LOOP, calls),
        **{perf.name: of_peer(recorded_by_perf, bench, perf, calls) for perf in peers.both("perf")},
    })
    yield beside_empty_program(bench, calls, typed_side, 1.25)
    yield ratio("cost added, to ftrace", typed.added, by_ftrace.added, "ns", 0.45)
    yield from compare(typed, newest, 0.22)
    yield from compare(typed, stock)
    yield from compare(preemptible, newest, 0.5, "on the hook for preemption: ")
    yield from compare(copied, newest, 0.5, "-e syscalls:...: ")


@row
def other_tracepoint(bench: Bench) -> Iterator[Figure]:
    """500,000 hits of a tracepoint outside the syscalls system, to a file"""
    calls = bench.size(500_000)

    def under(*tool: Word) -> Run:
        run = bench.run(*tool, "record", *PERF_BUFFER, "-e", "raw_syscalls:sys_exit", "--", GETPGID_LOOP, calls)
        # The workload makes a few dozen other calls.
        if not calls < bench.take_samples(perf.command) < calls + 100:
            raise Invalid(f"{tool[-1]} did not record every call:\n{run.stderr}")
        return run

    perf = peers.newest("perf")
    ours, theirs = measure(bench, calls, untraced(bench, calls), {
        "probelet": partial(under, PROBELET), perf.name: of_peer(under, *perf.command, "--buildid-dir", "ids")})
    yield from compare(ours, theirs, 0.5)


@row
def dropped(bench: Bench) -> Iterator[Figure]:
    """The same, but held and dropped: in holds of 100 events, and of one"""
    calls = bench.size(1_000_000)
    # Holds of one event more than double the bytes that pass through the buffers.
    recorder: list[Word] = [PROBELET, "record", *PERF_BUFFER, "-e"]

    def recorded() -> float:
        run = bench.run(*recorder, SCRIPTS / "calls.c", "--", GETPGID_LOOP, calls)
        expect("recorded events", bench.take_samples(), calls)
        return run.call_ns

    def in_holds_of(each: int) -> float:
        run = bench.run(*recorder, SCRIPTS / "held.c", f"--param=each={each}", "--", GETPGID_LOOP, calls)
        if f" 0 lost, {calls} filtered" not in run.stderr or "holds" in run.stderr:
            raise Invalid(f"not all were dropped:\n{run.stderr}")
        expect("events that were not dropped", bench.take_samples(), 0)
        return run.call_ns

    alone, plain, long, short = bench.interleave(lambda: bench.run(GETPGID_LOOP, calls).call_ns, recorded,
                                                 lambda: in_holds_of(100), lambda: in_holds_of(1))
    # Both take the same way through the kernel, so the bar is 1 and room for noise.
    yield ratio("cost added, to a recorded event's", added(long, alone), added(plain, alone), "ns", 1.1)
    yield Figure("cost of a hold itself", added(short, plain), "ns")


def beside_bpftrace_printing(bench: Bench, workload: Path, script: str, program: str, line: str,
                             at_most: float, buffer_pages: int) -> Iterator[Figure]:
    """Both print a @line for each call. bpftrace prints more slowly than they come, so its buffer must hold them."""
    calls = bench.size(400_000)

    def ours() -> Run:
        run = bench.run(PROBELET, "run", SCRIPTS / script, "--", workload, calls)
        expect("lines from probelet", bench.take_lines(run.output, line), calls)
        return run

    def theirs(bpftrace: peers.Peer) -> Run:
        # Both versions get the script's room for a string, each by its own name for that.
        run = bench.bpftrace(bpftrace.command, program, workload, calls,
                             env={"BPFTRACE_STRLEN": "128", "BPFTRACE_MAX_STRLEN": "128",
                                  "BPFTRACE_PERF_RB_PAGES": str(buffer_pages)})
        expect(f"lines from {bpftrace.name}", bench.take_lines(run.output, line), calls)
        return run

    mine, newest, stock = measure(bench, calls, partial(bench.run, workload, calls), {
        "probelet": ours, **{peer.name: of_peer(theirs, peer) for peer in peers.both("bpftrace")}})
    yield from compare(mine, newest, at_most)
    yield from compare(mine, stock)


@row
def live(bench: Bench) -> Iterator[Figure]:
    """400,000 typed events through run, as text to a file, beside bpftrace's printf"""
    yield from beside_bpftrace_printing(bench, GETPGID_LOOP, "calls.c",
                                        ON_GETPGID + r'{ printf("of=%d\n", args->pid); }', "of=0", 0.35, 8192)


@row
def string(bench: Bench) -> Iterator[Figure]:
    """The same with a string of 100 bytes from the program's memory"""
    program = (r'tracepoint:syscalls:sys_enter_write /pid == cpid && args->count == 100/ '
               r'{ printf("%s\n", str(args->buf)); }')
    yield from beside_bpftrace_printing(bench, bench.program("string_loop"), "strings.c", program, "x" * 100, 0.5,
                                        16384)


@row
def trace(bench: Bench) -> Iterator[Figure]:
    """200,000 system calls traced to a file"""
    calls = bench.size(200_000)

    def under(*tracer: Word) -> Run:
        run = bench.run(*tracer, "-o", "trace.txt", "--", GETPGID_LOOP, calls)
        check = expect if tracer[0] == PROBELET else expect_of_perf
        check(f"calls from {tracer[0]}", bench.take_lines("trace.txt", " getpgid("), calls)
        return run

    ours, newest, stock = measure(bench, calls, untraced(bench, calls), {
        "probelet": partial(under, PROBELET, "trace"),
        **{perf.name: of_peer(under, *perf.command, "trace", *PERF_BUFFER) for perf in peers.both("perf")}})
    yield from compare(ours, newest)
    yield from compare(ours, stock, 0.08)


@row
def histogram(bench: Bench) -> Iterator[Figure]:
    """One hist_add for each of 1,000,000 calls, beside bpftrace's hist()"""
    calls = bench.size(1_000_000)

    def ours() -> Run:
        run = bench.run(PROBELET, "run", "--format", "json", SCRIPTS / "histogram.c", "--", GETPGID_LOOP, calls)
        records = map(json.loads, run.output.read_text().splitlines())
        expect("probelet's total", sum(b["count"] for record in records for b in record.get("buckets", [])), calls)
        return run

    def theirs(bpftrace: peers.Peer) -> Run:
        run = bench.bpftrace(bpftrace.command, ON_GETPGID + "{ @ = hist(args->pid); }", GETPGID_LOOP, calls)
        buckets = json.loads(run.output.read_text().strip().splitlines()[-1])["data"].get("@", [])
        expect("bpftrace's total", sum(bucket["count"] for bucket in buckets), calls)
        return run

    mine, newest, stock = measure(bench, calls, untraced(bench, calls), {
        "probelet": ours, **{peer.name: of_peer(theirs, peer) for peer in peers.both("bpftrace")}})
    yield from compare(mine, newest)
    yield from compare(mine, stock, 0.6)


@row
def unprobed(bench: Bench) -> Iterator[Figure]:
    """2,000,000 getpgid calls while ten other system calls are probed"""
    calls = bench.size(2_000_000)

    def ours() -> Run:
        run = bench.run(PROBELET, "run", SCRIPTS / "ten_others.c", "--", GETPGID_LOOP, calls)
        expect("hits of the probe on exit_group", bench.take_lines(run.output, "probe=9"), 1)
        return run

    yield beside_empty_program(bench, calls, ours, 1.5)
