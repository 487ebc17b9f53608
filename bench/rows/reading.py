"""Reading each kind of file that perf writes: none may be much slower than the others."""
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from statistics import median

from .. import peers
from ..figures import Figure, Samples, ratio, short
from ..harness import PROBELET, ROOT, Bench, Word, expect, row
from ..recordings import DEFAULT, KINDS, MIXED_TRACEPOINTS, WITH_STACKS, Recording, recording_of
from .offline import take_ctf_events

# The line of an event has its time and then its name. A frame's line has neither.
EVENT_LINE = r"^[^\t].*\.[0-9]+: "
# Prints how many events it got, and the seconds that the loop took.
PYTHON_LOOP = """
import probelet, sys, time
def loop():
    count = 0
    for count, event in enumerate(probelet.open(sys.argv[1]), 1):
        {}
    return count
started = time.perf_counter()
print(loop(), time.perf_counter() - started)
"""


def printed(bench: Bench, recording: Recording, *command: Word) -> float:
    run = recording.read(bench, *command)
    text = run.output.rename(bench.folder / "text")
    lines = bench.run("grep", "-cP", EVENT_LINE, text, env={"LC_ALL": "C"}).output.read_text()
    expect(f"events of {recording.kind.label} from {command[0]}", int(lines), recording.samples)
    text.unlink()
    return run.seconds


def printed_first(bench: Bench, recording: Recording) -> float:
    """As the first command after a boot, which has to read /proc/kallsyms. It fills the cache for the others."""
    shutil.rmtree(bench.folder / "cache", ignore_errors=True)
    return printed(bench, recording, PROBELET, "script")


def converted(bench: Bench, recording: Recording, tool: Word) -> float:
    seconds = recording.read(bench, tool, "data", "convert", "--to-ctf", "ctf").seconds
    expect(f"events of {recording.kind.label} from {tool}", take_ctf_events(bench), recording.samples)
    return seconds


@row
def script_kinds(bench: Bench) -> Iterator[Figure]:
    """Nine kinds of perf's files printed to a file, beside the faster of the two perfs"""
    perfs = peers.both("perf")
    for kind in KINDS:
        recording = recording_of(bench, kind)
        # probelet shows inlined functions only when asked to, and they take perf very long.
        sides = [partial(printed, bench, recording, *perf.command, "script", "--no-inline") for perf in perfs]
        sides.append(partial(printed, bench, recording, PROBELET, "script"))
        if kind.is_profile:
            printed_first(bench, recording)
            sides.append(partial(printed_first, bench, recording))
        times = bench.interleave(*sides)
        (faster, theirs), (slower, others) = sorted(zip(perfs, times), key=lambda side: median(side[1]))
        figure = ratio(f"{kind.label}, to {faster.name}", theirs, times[2], "s", at_least=5 if kind.is_profile else 10)
        figure.detail += f"; {slower.name}: {short(median(others))} s; {recording.samples:,} events"
        figure.detail += f" in {recording.rounds:,} rounds" if recording.rounds else ""
        yield figure
        if kind.is_profile:
            yield ratio("the same, first after a boot", theirs, times[3], "s")


@row
def ctf_kinds(bench: Bench) -> Iterator[Figure]:
    """The same files converted to CTF, beside this machine's perf. sid's is built without CTF"""
    for kind in KINDS:
        recording = recording_of(bench, kind)
        # perf converts nothing that was written for a pipe, so it gets a file of the same work.
        for_perf = recording_of(bench, DEFAULT) if kind.is_pipe else recording
        ours, theirs = bench.interleave(partial(converted, bench, recording, PROBELET),
                                        partial(converted, bench, for_perf, "perf"))
        scaled = [seconds * recording.samples / for_perf.samples for seconds in theirs]
        yield ratio(f"{kind.label}, to {peers.stock('perf').name}", scaled, ours, "s",
                    at_least=5 if kind.is_profile else 30)


@row
def memory_kinds(bench: Bench) -> Iterator[Figure]:
    """Peak resident memory to print those files, beside files of a quarter of the work"""
    for kind in KINDS:
        recordings = [recording_of(bench, kind, share) for share in (1, 0.25)]
        peaks: list[Samples] = []
        for recording in recordings:
            # The first run may have had to read /proc/kallsyms.
            printed(bench, recording, PROBELET, "script")
            peaks.append([bench.peak_megabytes(*recording.command(PROBELET, "script"))])
        yield ratio(kind.label, peaks[0], peaks[1], "MB", at_most=1.25)


@row
def python_loop(bench: Bench) -> Iterator[Figure]:
    """A loop in Python over three of those files, and what its body reads of each event"""
    def nanoseconds(recording: Recording, body: str) -> float:
        run = bench.run(sys.executable, "-c", PYTHON_LOOP.format(body), recording.path,
                        env={"PYTHONPATH": str(ROOT / "python")})
        count, seconds = run.output.read_text().split()
        expect("events in Python", int(count), recording.samples)
        return float(seconds) / recording.samples * 1e9

    for kind in DEFAULT, MIXED_TRACEPOINTS, WITH_STACKS:
        bodies = "pass", "event.time, event.comm, event.pid", "event.fields"
        alone, three, fields = bench.interleave(*(partial(nanoseconds, recording_of(bench, kind), body)
                                                  for body in bodies))
        yield Figure(f"{kind.label}: an event", alone, "ns", at_most=1000)
        yield Figure("with three of its attributes", three, "ns")
        yield Figure("with the dict of its fields", fields, "ns")
