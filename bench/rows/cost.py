"""What tracing adds to each call of the traced program."""
import json
from collections.abc import Callable, Iterator

from ..figures import Figure, added, ratio
from ..harness import GETPGID_LOOP, PERF_BUFFER, PERF_RECORD, PROBELET, SCRIPTS, Bench, Invalid, Word, expect, row

ON_GETPGID = "tracepoint:syscalls:sys_enter_getpgid /pid == cpid/ "


def compare(bench: Bench, calls: int, ours: Callable[[], float], theirs: Callable[[], float], peer: str,
            at_most: float) -> Figure:
    alone, with_ours, with_theirs = bench.interleave(lambda: bench.run(GETPGID_LOOP, calls).call_ns, ours, theirs)
    return ratio(f"cost added, to {peer}", added(with_ours, alone), added(with_theirs, alone), "ns", at_most)


@row
def record(bench: Bench) -> Iterator[Figure]:
    """1,000,000 getpgid calls, one typed event each, to a file"""
    calls = bench.size(1_000_000)

    def under(*recorder: Word) -> float:
        run = bench.run(*recorder, "--", GETPGID_LOOP, calls)
        expect(f"events from {recorder[0]}", bench.take_samples(), calls)
        return run.call_ns

    yield compare(bench, calls, lambda: under(PROBELET, "record", "-e", SCRIPTS / "calls.c"),
                  lambda: under(*PERF_RECORD), "perf record's", 0.35)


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


@row
def live(bench: Bench) -> Iterator[Figure]:
    """The same through run, as text to a file"""
    calls = bench.size(1_000_000)

    def ours() -> float:
        run = bench.run(PROBELET, "run", SCRIPTS / "calls.c", "--", GETPGID_LOOP, calls)
        expect("lines from probelet", bench.take_lines(run.output, "calls:call"), calls)
        return run.call_ns

    def theirs() -> float:
        run = bench.bpftrace(ON_GETPGID + r'{ printf("of=%d\n", args->pid); }', GETPGID_LOOP, calls)
        expect("lines from bpftrace", bench.take_lines(run.output, "of=0"), calls)
        return run.call_ns

    yield compare(bench, calls, ours, theirs, "bpftrace's printf", 0.12)


@row
def trace(bench: Bench) -> Iterator[Figure]:
    """300,000 system calls traced to a file"""
    calls = bench.size(300_000)

    def under(*tracer: Word) -> float:
        run = bench.run(*tracer, "-o", "trace.txt", "--", GETPGID_LOOP, calls)
        expect(f"calls from {tracer[0]}", bench.take_lines("trace.txt", " getpgid("), calls)
        return run.call_ns

    yield compare(bench, calls, lambda: under(PROBELET, "trace"), lambda: under("perf", "trace", *PERF_BUFFER),
                  "perf trace's", 0.08)


@row
def histogram(bench: Bench) -> Iterator[Figure]:
    """One hist_add for each of 1,000,000 calls"""
    calls = bench.size(1_000_000)

    def ours() -> float:
        run = bench.run(PROBELET, "run", "--format", "json", SCRIPTS / "histogram.c", "--", GETPGID_LOOP, calls)
        records = map(json.loads, run.output.read_text().splitlines())
        expect("probelet's total", sum(b["count"] for record in records for b in record.get("buckets", [])), calls)
        return run.call_ns

    def theirs() -> float:
        run = bench.bpftrace(ON_GETPGID + "{ @ = hist(args->pid); }", GETPGID_LOOP, calls, json=True)
        buckets = json.loads(run.output.read_text().strip().splitlines()[-1])["data"].get("@", [])
        expect("bpftrace's total", sum(bucket["count"] for bucket in buckets), calls)
        return run.call_ns

    yield compare(bench, calls, ours, theirs, "bpftrace's hist()", 0.6)


@row
def unprobed(bench: Bench) -> Iterator[Figure]:
    """5,000,000 getpgid calls while ten other system calls are probed"""
    calls = bench.size(5_000_000)
    empty = bench.program("empty_raw_tracepoint", "-lbpf")

    def ours() -> float:
        run = bench.run(PROBELET, "run", SCRIPTS / "ten_others.c", "--", GETPGID_LOOP, calls)
        expect("hits of the probe on exit_group", bench.take_lines(run.output, "probe=9"), 1)
        return run.call_ns

    yield compare(bench, calls, ours, lambda: bench.run(empty, GETPGID_LOOP, calls).call_ns,
                  "an empty raw tracepoint program's", 1.5)
