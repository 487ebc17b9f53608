"""
What a row is given: a scratch folder, ways to run and time commands in it, and independent counts of what they wrote.
"""
import os
import re
import resource
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .figures import Figure

ROOT = Path(__file__).resolve().parents[1]
PROBELET = ROOT / "build/probelet"
WORKLOADS = ROOT / "build/tests/workloads"
GETPGID_LOOP = WORKLOADS / "getpgid_loop"
USERLAND = ROOT / "tools/userland"
SCRIPTS = ROOT / "bench/scripts"
# The peers get buffers as large as probelet's may be, so that they lose nothing either.
PERF_BUFFER = ("-m", "32M")
PERF_RECORD = ("perf", "record", *PERF_BUFFER, "--no-buildid-cache", "-e", "syscalls:sys_enter_getpgid")

Word = str | int | Path
Result = TypeVar("Result")


class Invalid(Exception):
    """A command failed or did not do all the work, so its time means nothing."""


def expect_of_perf(what: str, found: int, wanted: int) -> None:
    """perf now and then repeats a few events, or drops a few, which changes no figure."""
    if abs(found - wanted) > wanted // 1000:
        expect(what, found, wanted)


def expect(what: str, got: int, wanted: int) -> None:
    if got != wanted:
        raise Invalid(f"{what}: {got:,} instead of {wanted:,}")


def cpu_seconds_at_exit(pid: int) -> float:
    """Waits for the child, and reads its clock before it is reaped. The id is what clock_getcpuclockid() gives."""
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    return time.clock_gettime(~pid << 3 | 2)


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass
class Run:
    seconds: float
    stderr: str
    output: Path
    """Standard output, until the next command replaces it."""
    own_cpu: float
    """The CPU seconds of the process itself, which leaves out a command that it traces."""
    all_cpu: float
    """With those of its descendants."""

    @property
    def call_ns(self) -> float:
        """What the workload says that one call took, which leaves out the tracer's start and exit."""
        said = re.search(r"([\d.]+) ns a call", self.stderr)
        if not said:
            raise Invalid(f"the workload did not report its time:\n{self.stderr}")
        return float(said[1])


@dataclass
class Bench:
    folder: Path
    quick: bool
    rounds: int

    def size(self, full: int) -> int:
        return full // 50 if self.quick else full

    def environment(self) -> dict[str, str]:
        """Scripts get an empty cache."""
        return {**os.environ, "XDG_CACHE_HOME": str(self.folder / "cache"), "LC_ALL": "C.UTF-8"}

    def run(self, *argv: Word, env: Mapping[str, str] = {}) -> Run:
        words = [str(word) for word in argv]
        output = self.folder / "stdout"
        output.unlink(missing_ok=True)
        variables = {**self.environment(), **env}
        cpu_before = cpu_seconds_of_children()
        with open(output, "wb") as stdout:
            started = time.perf_counter()
            with subprocess.Popen(words, cwd=self.folder, env=variables, stdin=subprocess.DEVNULL, stdout=stdout,
                                  stderr=subprocess.PIPE, text=True, errors="replace") as command:
                assert command.stderr
                stderr = command.stderr.read()
                own_cpu = cpu_seconds_at_exit(command.pid)
            seconds = time.perf_counter() - started
        if command.returncode:
            raise Invalid(f"{shlex.join(words)} exited with {command.returncode}:\n{stderr}")
        return Run(seconds, stderr, output, own_cpu, cpu_seconds_of_children() - cpu_before)

    def seconds_until(self, text: str, *argv: Word) -> float:
        """From the command's start until it prints @text."""
        words = [str(word) for word in ("bash", "-c", 'echo $EPOCHREALTIME; exec "$@"', "-", *argv)]
        with subprocess.Popen(words, cwd=self.folder, env=self.environment(), stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as command:
            assert command.stdout
            lines = [(line, time.time()) for line in command.stdout]
        times = [at for line, at in lines if text in line]
        if command.returncode or not times:
            raise Invalid(f"{shlex.join(words)} did not print {text}, or failed:\n{''.join(line for line, _ in lines)}")
        return times[0] - float(lines[0][0])

    def bpftrace(self, peer: Sequence[Word], program: str, *command: Word, env: Mapping[str, str] = {}) -> Run:
        """A program that prints gives text, and any other JSON."""
        return self.run(*peer, "-f", "text" if "printf" in program else "json", "-e", program, "-c",
                        " ".join(map(str, command)), env=env)

    def interleave(self, *sides: Callable[[], Result], rounds: int = 0) -> list[list[Result]]:
        """Runs each side once a round, starting from a different one each time. Gives each side's results."""
        results: list[list[Result]] = [[] for _ in sides]
        for first in range(rounds or self.rounds):
            for step in range(len(sides)):
                side = (first + step) % len(sides)
                results[side].append(sides[side]())
        return results

    def peak_megabytes(self, *argv: Word) -> float:
        self.run("/usr/bin/time", "-f", "%M", "-o", "peak", *argv)
        return int((self.folder / "peak").read_text()) * 1024 / 1e6

    def program(self, name: str, *flags: str) -> Path:
        """Compiles bench/programs/NAME.c."""
        self.run("cc", "-O2", "-D_GNU_SOURCE", ROOT / f"bench/programs/{name}.c", "-o", name, *flags)
        return self.folder / name

    def samples(self, recording: Word = "perf.data", perf: Sequence[Word] = ("perf",)) -> int:
        """Stock perf's count."""
        stats = self.run(*perf, "report", "--stats", "-i", recording).output.read_text()
        count = re.search(r"^ +SAMPLE events: +(\d+)", stats, re.MULTILINE)
        return int(count[1]) if count else 0

    def take_samples(self, perf: Sequence[Word] = ("perf",)) -> int:
        """Counts, and deletes the recording, so that the next run does not compete with its write-back."""
        count = self.samples(perf=perf)
        (self.folder / "perf.data").unlink()
        return count

    def take_lines(self, path: Word, containing: str) -> int:
        """Counts, and deletes the file."""
        wanted = containing.encode()
        with open(self.folder / str(path), "rb") as lines:
            count = sum(wanted in line for line in lines)
        (self.folder / str(path)).unlink()
        return count


Row = Callable[[Bench], Iterator[Figure]]
ROWS: dict[str, Row] = {}


def row(function: Row) -> Row:
    """The function's name selects the row, and its docstring says what work is done."""
    ROWS[function.__name__.replace("_", "-")] = function
    return function
