"""Profiles with whole stacks: of a build beside perf, and of Python beside py-spy."""
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from .. import peers
from ..costs import of_peer
from ..figures import Figure, ratio
from ..harness import PERF_BUFFER, PROBELET, Bench, Invalid, Run, Word, expect, row
from .stacks import write_makefile

HERTZ = 1000
PYTHON_WORK = """
import sys, time
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
turns, started, cpu = int(sys.argv[1]), time.perf_counter(), time.process_time()
for _ in range(turns):
    fibonacci(22)
print(f"{1e9 * (time.perf_counter() - started) / turns:.1f} ns a call, {time.process_time() - cpu:.3f} s of CPU",
      file=sys.stderr)
"""


@dataclass
class Profile:
    recording: float
    reporting: float
    """Both in seconds of CPU."""
    megabytes: float


def expect_rate(what: str, samples: int, cpu_seconds: float) -> None:
    """A sampler's count follows from the CPU time, though only roughly."""
    if samples < 0.8 * HERTZ * cpu_seconds:
        raise Invalid(f"{what}: {samples:,} samples in {cpu_seconds:.2f} s of CPU")


def profile_builds(bench: Bench, what: str, builds: int, rounds: int) -> Iterator[Figure]:
    perf = peers.newest("perf")
    command = ["sh", "-c", " && ".join(["make -B -j2 CC=gcc"] * builds)]

    def profile(record: list[Word], report: list[Word]) -> Profile:
        recording = bench.run(*record, "-e", "cpu-clock", "-F", HERTZ, "--", *command)
        size = (bench.folder / "perf.data").stat().st_size
        reporting = bench.run(*report, "--stdio", "--children", "-i", "perf.data")
        if "toplev::main" not in reporting.output.read_text():
            raise Invalid(f"the report of {report[-2:]} does not reach the compiler's main function")
        expect("lost samples", sum(map(int, re.findall(r"(\d+) (?:lost|chunks)", recording.stderr))), 0)
        expect_rate("the build", bench.take_samples(perf.command), recording.all_cpu - recording.own_cpu)
        return Profile(recording.own_cpu, reporting.all_cpu, size / 1e6)

    # perf's report is asked for the same table as ours: no tree under each row, and no inlined functions.
    ours, theirs = bench.interleave(
        partial(profile, [PROBELET, "record", "-g"], [PROBELET, "report"]),
        partial(profile, [*perf.command, "record", *PERF_BUFFER, "--no-buildid-cache", "--call-graph", "dwarf"],
                [*perf.command, "report", "--no-inline", "-g", "none"]), rounds=rounds)
    yield ratio(f"{what}: CPU to record and report, to {perf.name}", [run.recording + run.reporting for run in ours],
                [run.recording + run.reporting for run in theirs], "s", 0.2)
    yield ratio(f"{what}: to record", [run.recording for run in ours], [run.recording for run in theirs], "s")
    yield ratio(f"{what}: file size", [run.megabytes for run in ours], [run.megabytes for run in theirs], "MB", 0.05)


@row
def profile_build(bench: Bench) -> Iterator[Figure]:
    """A make -j2 with gcc, sampled at 1 kHz with whole stacks and then reported, beside perf's --call-graph dwarf"""
    write_makefile(bench)
    yield from profile_builds(bench, "one build", 1, bench.rounds)
    # Much of a short profile's cost is the start.
    yield from profile_builds(bench, "four builds", 4, min(bench.rounds, 3))


@row
def profile_python(bench: Bench) -> Iterator[Figure]:
    """A recursive Python function sampled at 1 kHz, beside py-spy, which pauses the program for each sample"""
    py_spy = peers.py_spy()
    (bench.folder / "work.py").write_text(PYTHON_WORK)
    command: list[Word] = [sys.executable, "work.py", max(bench.size(250), 50)]

    def cpu_of(run: Run) -> float:
        return float(re.findall(r"([\d.]+) s of CPU", run.stderr)[0])

    def ours() -> Run:
        run = bench.run(PROBELET, "record", "-g", "-e", "cpu-clock", "-F", HERTZ, "--", *command)
        lines = bench.run(PROBELET, "script", "--format", "json").output.read_text().splitlines()
        expect("lost samples", json.loads(lines[-1])["lost"], 0)
        expect_rate("probelet", sum("fibonacci" in line for line in lines), cpu_of(run))
        return run

    def theirs() -> Run:
        run = bench.run(*py_spy.command, "record", "-r", HERTZ, "-f", "raw", "-o", "folded", "--", *command)
        stacks = (bench.folder / "folded").read_text().splitlines()
        expect_rate(py_spy.name, sum(int(line.split()[-1]) for line in stacks if "fibonacci" in line), cpu_of(run))
        return run

    alone, with_ours, with_theirs = bench.interleave(partial(bench.run, *command), ours, of_peer(theirs))
    for name, runs in ("probelet", with_ours), (py_spy.name, with_theirs):
        yield ratio(f"time under {name}, to untraced", [run.call_ns / 1e6 for run in runs],
                    [run.call_ns / 1e6 for run in alone], "ms")
    yield ratio(f"the tracer's own CPU, to {py_spy.name}", [run.own_cpu for run in with_ours],
                [run.own_cpu for run in with_theirs], "s")
