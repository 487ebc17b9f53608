"""Reading a recording that stock perf made."""
import re
import shutil
import sys
from collections.abc import Iterator

from ..figures import Figure, ratio
from ..harness import GETPGID_LOOP, PERF_RECORD, PROBELET, ROOT, Bench, Word, expect, row

# Each prints how many values it got, and the seconds that this took once its modules were loaded.
OUR_PYTHON = """
import probelet, sys, time
if "loaded" in sys.argv:
    import numpy
started = time.perf_counter()
wanted = None if "all" in sys.argv else ["pid"]
column = probelet.open(sys.argv[1]).to_numpy("syscalls:sys_enter_getpgid", wanted)["pid"]
print(len(column), time.perf_counter() - started)
"""
THEIR_PYTHON = """
import babeltrace, numpy, sys, time
started = time.perf_counter()
traces = babeltrace.TraceCollection()
traces.add_trace("ctf", "ctf")
if "all" in sys.argv:  # CTF has no task names
    names = "cpu_id", "perf_pid", "perf_tid", "perf_ip", "perf_period", "_syscall_nr", "pid"
    rows = [(event.timestamp, *(event[name] for name in names)) for event in traces.events]
    column = numpy.array(rows, numpy.uint64)[:, -1]
else:
    column = numpy.array([event["pid"] for event in traces.events])
print(len(column), time.perf_counter() - started)
"""


def perf_recording(bench: Bench, events: int) -> str:
    name = f"{events}.data"
    if not (bench.folder / name).exists():
        bench.run(*PERF_RECORD, "-o", name, "--", GETPGID_LOOP, events)
    expect("events that perf recorded", bench.samples(name), events)
    return name


def take_ctf_events(bench: Bench) -> int:
    """Counts those in the folder "ctf", and deletes it."""
    counts = bench.run("babeltrace2", "ctf", "-c", "sink.utils.counter", "-p", "step=+0").output.read_text()
    shutil.rmtree(bench.folder / "ctf")
    return int(re.findall(r"(\d+) Event message", counts)[0])


def speed_up(label: str, times: list[list[float]], at_least: float) -> Figure:
    ours, theirs = times
    return ratio(label, theirs, ours, "s", at_least=at_least)


@row
def script(bench: Bench) -> Iterator[Figure]:
    """1,000,000 tracepoint events printed to a file"""
    events = bench.size(1_000_000)
    recording = perf_recording(bench, events)

    def by(tool: Word) -> float:
        run = bench.run(tool, "script", "-i", recording)
        expect(f"lines from {tool}", bench.take_lines(run.output, "sys_enter_getpgid"), events)
        return run.seconds

    yield speed_up("speed, to perf script's", bench.interleave(lambda: by(PROBELET), lambda: by("perf")), 10)


@row
def to_ctf(bench: Bench) -> Iterator[Figure]:
    """The same file converted to CTF"""
    events = bench.size(1_000_000)
    recording = perf_recording(bench, events)

    def by(tool: Word) -> float:
        run = bench.run(tool, "data", "convert", "-i", recording, "--to-ctf", "ctf")
        expect(f"events from {tool}", take_ctf_events(bench), events)
        return run.seconds

    yield speed_up("speed, to perf's", bench.interleave(lambda: by(PROBELET), lambda: by("perf")), 30)


@row
def to_json(bench: Bench) -> Iterator[Figure]:
    """The same file converted to JSON"""
    events = bench.size(1_000_000)
    recording = perf_recording(bench, events)

    def by(tool: Word) -> float:
        run = bench.run(tool, "data", "convert", "-i", recording, "--to-json", "out.json")
        expect(f"samples from {tool}", bench.take_lines("out.json", '"timestamp"'), events)
        return run.seconds

    yield speed_up("speed, to perf's", bench.interleave(lambda: by(PROBELET), lambda: by("perf")), 8)


@row
def to_numpy(bench: Bench) -> Iterator[Figure]:
    """The same file as NumPy columns, beside perf, CTF and babeltrace's Python"""
    events = bench.size(1_000_000)
    recording = perf_recording(bench, events)
    their_starts = []

    def python(code: str, *words: str) -> tuple[float, float]:
        """The seconds of the work, and those of the whole process."""
        run = bench.run(sys.executable, "-c", code, recording, *words, env={"PYTHONPATH": str(ROOT / "python")})
        count, seconds = run.output.read_text().split()
        expect("values in the column", int(count), events)
        return float(seconds), run.seconds

    def by_perf(*words: str) -> float:
        converting = bench.run("perf", "data", "convert", "-i", recording, "--to-ctf", "ctf").seconds
        work, whole = python(THEIR_PYTHON, *words)
        if not words:
            their_starts.append(whole - work)
        shutil.rmtree(bench.folder / "ctf")
        return converting + work

    one, every, started, theirs, all_theirs = bench.interleave(
        lambda: python(OUR_PYTHON, "loaded")[0], lambda: python(OUR_PYTHON, "loaded", "all")[0],
        lambda: python(OUR_PYTHON)[1], by_perf, lambda: by_perf("all"))
    yield speed_up("speed for one column, to theirs", [one, theirs], 100)
    yield speed_up("for all columns", [every, all_theirs], 100)
    yield ratio("for all columns, to their one", theirs, every, "s")
    yield ratio("for one column, with Python's start and imports",
                [work + start for work, start in zip(theirs, their_starts)], started, "s")
