"""Whole stacks: what they cost the traced program, and what the reader keeps up with."""
import json
import re
from collections.abc import Iterator

from ..figures import Figure, added, ratio
from ..harness import PROBELET, ROOT, SCRIPTS, WORKLOADS, Bench, Run, Word, expect, row

RECORD = (PROBELET, "record", "-e", SCRIPTS / "calls.c")
# With frame pointers, so that both methods find all 30 frames.
DEEP_LOOP = (WORKLOADS / "unwinding_fp", "rate")


def lost_in(run: Run) -> int:
    """A stack that found no room ends early, which counts here too."""
    return sum(map(int, re.findall(r"(\d+) (?:lost|of the user stacks)", run.stderr)))


@row
def stack_cost(bench: Bench) -> Iterator[Figure]:
    """20,000 events below 30 frames of 270 bytes, with whole stacks and by frame pointers"""
    calls = bench.size(20_000)

    def under(*options: Word) -> float:
        # The buffers hold the whole burst, so the time is that of the traced program alone.
        run = bench.run(*RECORD, *options, "-m", "256M", "--", *DEEP_LOOP, calls)
        expect("events", bench.take_samples() - lost_in(run), calls)
        return run.call_ns

    alone, whole, by_frame_pointers = bench.interleave(
        lambda: bench.run(*DEEP_LOOP, calls).call_ns, lambda: under("-g"), lambda: under("--call-graph", "fp"))
    yield ratio("cost added, to --call-graph fp's", added(whole, alone), added(by_frame_pointers, alone), "ns", 1)


@row
def stack_rate(bench: Bench) -> Iterator[Figure]:
    """500,000 such events at 100,000 a second, with the default buffers"""
    calls = bench.size(500_000)

    def lost() -> float:
        run = bench.run(*RECORD, "-g", "--", *DEEP_LOOP, calls, 100_000)
        return max(lost_in(run), calls - bench.take_samples())

    yield Figure("lost or truncated", bench.interleave(lost)[0], "events", at_most=0)


@row
def stack_map(bench: Bench) -> Iterator[Figure]:
    """1,000,000 updates of a map that is keyed by such a stack, as fast as they go"""
    calls = bench.size(1_000_000)

    def rate() -> float:
        run = bench.run(PROBELET, "run", "--format", "json", SCRIPTS / "stacks.c", "--", *DEEP_LOOP, calls)
        first = json.loads(run.output.read_text().splitlines()[0])["entries"][0]
        expect("updates of the one stack", first["value"], calls)
        expect("its frames", len(first["key"] or []), 30)
        return 1e9 / run.call_ns

    yield Figure("updates", bench.interleave(rate)[0], "a second", at_least=200_000)


def write_makefile(bench: Bench) -> None:
    """For a part of probelet."""
    sources = sorted((ROOT / "src/spec").glob("*.c")) + sorted((ROOT / "src/base").glob("*.c"))
    objects = [f"{source.stem}.o" for source in sources[:2 if bench.quick else None]]
    flags = bench.run("pkgconf", "--cflags", "glib-2.0").output.read_text().strip()
    (bench.folder / "Makefile").write_text(
        f"VPATH = {ROOT}/src/spec {ROOT}/src/base\nCFLAGS = -O2 -g -D_GNU_SOURCE -I{ROOT}/src -I{ROOT}/build {flags}\n"
        f"all: {' '.join(objects)}\n")


@row
def stack_build(bench: Bench) -> Iterator[Figure]:
    """record -g over a make -j2 of a part of probelet, with gcc -O2"""
    write_makefile(bench)
    whole, sizes, peaks = [], [], []
    for _ in range(bench.rounds):
        # The peak is read by the last step of the build, because that of "time" would be the compiler's.
        build = "make -B -j2 CC=gcc && grep VmHWM /proc/$PPID/status >peak"
        bench.run(PROBELET, "record", "-g", "--", "sh", "-c", build)
        peaks.append(int((bench.folder / "peak").read_text().split()[1]) * 1024 / 1e6)
        lines = bench.run(PROBELET, "script", "--format", "json").output.read_text().splitlines()[:-1]
        roots = [json.loads(line)["stack"][-1] for line in lines]
        in_user = [root for root in roots if not root["ip"].startswith("0xffff")]
        whole.append(100 * sum("truncated" not in root for root in in_user) / len(in_user))
        sizes.append((bench.folder / "perf.data").stat().st_size / len(roots))
    yield Figure("user stacks that reach their root", whole, "%", at_least=99.5)
    yield Figure("size of a sample", sizes, "bytes", at_most=400)
    yield Figure("the recorder's peak memory, with its rings", peaks, "MB", at_most=150)


@row
def wall_build(bench: Bench) -> Iterator[Figure]:
    """record --wall over a make -j2 of a part of probelet, without the recorder's start and exit"""
    write_makefile(bench)

    def timed(*recorder: Word) -> float:
        run = bench.run(*recorder, "bash", "-c", "TIMEFORMAT='took %R'; time make -B -j2 CC=gcc")
        return float(re.findall(r"took ([\d.]+)", run.stderr)[0])

    def recorded() -> float:
        seconds = timed(PROBELET, "record", "--wall", "--")
        lines = bench.run(PROBELET, "report", "--threads", "--format", "json").output.read_text().splitlines()
        expect("lost events", json.loads(lines[-1])["lost"], 0)
        compilers = sum(json.loads(line).get("comm") == "cc1" for line in lines)
        expect("compilers", compilers, len(list(bench.folder.glob("*.o"))))
        return seconds

    timed()
    alone, traced = bench.interleave(timed, recorded)
    yield ratio("time, to untraced", traced, alone, "s", 1.03)
