"""Memory, and how time and memory grow with the work."""
import re
import shutil
from collections.abc import Callable, Iterator

from ..figures import Figure, ratio
from ..harness import GETPGID_LOOP, PROBELET, SCRIPTS, Bench, expect, row
from .offline import perf_recording

RECORD = (PROBELET, "record", "-e", SCRIPTS / "calls.c")
OFFLINE = ["script", "script --format json", "report", "convert --to-ctf out/ctf", "convert --to-json out/json",
           "convert --to-perfetto out/timeline", "convert --to-pftrace out/pftrace", "convert --to-pprof out/profile"]


def offline_megabytes(bench: Bench, command: str, recording: str) -> float:
    (bench.folder / "out").mkdir(exist_ok=True)
    peak = bench.peak_megabytes(PROBELET, *command.split(), "-i", recording)
    shutil.rmtree(bench.folder / "out")
    return peak


def recorder_megabytes(bench: Bench) -> float:
    """The start may peak before the rings fill, so it is measured alone, with the smallest rings."""
    at_start = bench.peak_megabytes(*RECORD, "-m", "1", "--", "true")
    whole = bench.peak_megabytes(*RECORD, "--", "sh", "-c", '"$@" && cat /proc/$PPID/smaps', "-", GETPGID_LOOP,
                                 bench.size(1_000_000))
    rings = re.findall(r"anon_inode:(?:bpf-map|\[perf_event\])\n(?:.*\n)*?Rss: +(\d+)",
                       (bench.folder / "stdout").read_text())
    expect("events recorded", bench.take_samples(), bench.size(1_000_000))
    return max(at_start, whole - sum(map(int, rings)) * 1024 / 1e6)


@row
def memory(bench: Bench) -> Iterator[Figure]:
    """Peak resident memory, on 1,000,000 events"""
    bench.run(*RECORD, "--", "true")
    yield Figure("record with a cached script, besides the rings", [recorder_megabytes(bench)], "MB", at_most=25)
    recording = perf_recording(bench, bench.size(1_000_000))
    for command in OFFLINE:
        yield Figure(command.split(" out/")[0], [offline_megabytes(bench, command, recording)], "MB", at_most=64)


def script_with_probes(bench: Bench, count: int) -> str:
    """Probes on getpgid and on as many other calls as make up the count."""
    macros = bench.run("cc", "-dM", "-E", "-include", "asm/unistd.h", "-xc", "/dev/null").output.read_text()
    others = sorted(set(re.findall(r"#define __NR_(\w+) \d+", macros)) - {"getpgid", "syscalls"})[:count - 1]
    probes = "".join(f"SYSCALL_ENTER({name}) {{ emit(other, .probe = {n}); }}\n" for n, name in enumerate(others))
    name = f"probes_{count}.c"
    (bench.folder / name).write_text((SCRIPTS / "calls.c").read_text() + "EVENT(other) { int probe; };\n" + probes)
    bench.run(PROBELET, "run", name, "--", "true")
    return name


@row
def growth(bench: Bench) -> Iterator[Figure]:
    """Ten times the events, threads or probes"""
    events = bench.size(500_000)
    scripts = {scale: script_with_probes(bench, 25 * scale) for scale in (1, 10)}
    recordings = {scale: perf_recording(bench, events * scale) for scale in (1, 10)}

    def tenfold(label: str, measure: Callable[[int], float]) -> Figure:
        large, small = bench.interleave(lambda: measure(10), lambda: measure(1))
        return ratio(label, large, small, "s", at_most=12)

    def recorded(calls: int, threads: int) -> float:
        seconds = bench.run(*RECORD, "--", GETPGID_LOOP, calls, threads).seconds
        expect("events recorded", bench.take_samples(), calls * threads)
        return seconds

    def probed(scale: int) -> float:
        run = bench.run(PROBELET, "run", scripts[scale], "--", GETPGID_LOOP, 10)
        expect("events printed", bench.take_lines(run.output, ":call"), 10)
        return run.seconds

    def printed(scale: int) -> float:
        run = bench.run(PROBELET, "script", "-i", recordings[scale])
        expect("events printed", bench.take_lines(run.output, "sys_enter_getpgid"), events * scale)
        return run.seconds

    yield tenfold("time to record, by events", lambda scale: recorded(events * scale, 1))
    yield tenfold("time to record, by threads", lambda scale: recorded(bench.size(1000), 200 * scale))
    yield tenfold("time to run, by probes", probed)
    yield tenfold("time to print, by events", printed)
    for command in OFFLINE:
        small, large = (offline_megabytes(bench, command, recordings[scale]) for scale in (1, 10))
        yield ratio(f"memory of {command.split(' out/')[0]}, by events", [large], [small], "MB", at_most=1.25)
