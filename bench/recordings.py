"""The kinds of file that perf writes. Each is recorded once, by this machine's perf, for all the rows that read it."""
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from .harness import GETPGID_LOOP, Bench, Invalid, Run, Word

CALL = "-e syscalls:sys_enter_getpgid"
MIXED = "-e " + ",".join(["raw_syscalls:*", "syscalls:sys_enter_openat", "syscalls:sys_enter_read", "kmem:kmalloc",
                          "kmem:kfree", "kmem:mm_page_alloc", "sched:sched_switch"])
# Each command takes the amount of work as its last word.
ARCHIVE = ("sh", "-c", 'for i in $(seq "$0"); do tar cf - -C /usr/include linux | wc -c >/dev/null; done')
COMPILE = (sys.executable, "-c", "import argparse, sys\n"
           "for _ in range(int(sys.argv[1])): compile(open(argparse.__file__).read(), 'argparse', 'exec')")
SPAWN = ("sh", "-c", 'for i in $(seq "$0"); do /bin/true; done')


@dataclass(frozen=True)
class Kind:
    label: str
    options: str
    command: tuple[Word, ...] = (GETPGID_LOOP,)
    work: int = 500_000
    is_pipe: bool = False
    is_profile: bool = False


DEFAULT = Kind("default buffers", CALL)
WITH_STACKS = Kind("-g", f"{CALL} -g")
MIXED_TRACEPOINTS = Kind("mixed tracepoints", MIXED, ARCHIVE, 15)
KINDS = [
    DEFAULT,
    Kind("many tiny rounds", f"{CALL} --no-buffering"),
    Kind("-z", f"{CALL} -z"),
    WITH_STACKS,
    Kind("a pipe", CALL, is_pipe=True),
    MIXED_TRACEPOINTS,
    Kind("--overwrite", f"{CALL} --overwrite -m 64M"),
    Kind("DWARF stacks", "-e cpu-clock --call-graph dwarf", COMPILE, 250, is_profile=True),
    Kind("1,000 short processes", "-e cpu-clock", SPAWN, 1000, is_profile=True),
]


@dataclass
class Recording:
    kind: Kind
    path: Path
    samples: int = 0
    """By perf's own count. With its default buffers it may lose some, so the workload cannot say."""
    rounds: int = 0

    def command(self, *argv: Word) -> tuple[Word, ...]:
        """@argv, with this as its input."""
        if self.kind.is_pipe:
            return "sh", "-c", 'cat "$0" | "$@" -i -', self.path, *argv
        return *argv, "-i", self.path

    def read(self, bench: Bench, *argv: Word) -> Run:
        return bench.run(*self.command(*argv), env=perf_home(bench))


RECORDINGS: dict[Path, Recording] = {}


def perf_home(bench: Bench) -> dict[str, str]:
    """perf gets its cache of binaries and kernel symbols, as it would from a user."""
    return {"HOME": str(bench.folder)}


def count_of(record_type: str, stats: str) -> int:
    count = re.search(rf"^ +{record_type} events: +(\d+)", stats, re.MULTILINE)
    return int(count[1]) if count else 0


def record(bench: Bench, kind: Kind, work: int, path: Path) -> Recording:
    run = bench.run("perf", "record", *kind.options.split(), "-o", "-" if kind.is_pipe else path, "--", *kind.command,
                    work, env=perf_home(bench))
    if kind.is_pipe:
        run.output.rename(path)
    # Otherwise its write-back would compete with the runs that read it.
    bench.run("sync", path)
    recording = Recording(kind, path)
    if kind.is_pipe:  # perf report fails on a pipe that has tracepoints
        recording.samples = recording.read(bench, "perf", "script", "-F", "tid").output.read_bytes().count(b"\n")
    else:
        stats = recording.read(bench, "perf", "report", "--stats").output.read_text()
        recording.samples, recording.rounds = count_of("SAMPLE", stats), count_of("FINISHED_ROUND", stats)
    if not recording.samples:
        raise Invalid(f"perf recorded no samples for {kind.label}")
    return recording


def recording_of(bench: Bench, kind: Kind, share: float = 1) -> Recording:
    """With that @share of the kind's work."""
    work = max(bench.size(int(kind.work * share)), 1)
    path = bench.folder / f"kind-{KINDS.index(kind)}-{work}.data"
    if path not in RECORDINGS:
        RECORDINGS[path] = record(bench, kind, work, path)
    return RECORDINGS[path]
