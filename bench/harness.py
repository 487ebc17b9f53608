"""
What a row is given: a scratch folder, ways to run and time commands in it, and independent counts of what they wrote.
"""
import os
import re
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .figures import Figure, Samples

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


class Invalid(Exception):
    """A command failed or did not do all the work, so its time means nothing."""


def expect(what: str, got: int, wanted: int) -> None:
    if got != wanted:
        raise Invalid(f"{what}: {got:,} instead of {wanted:,}")


@dataclass
class Run:
    seconds: float
    stderr: str
    output: Path
    """Standard output, until the next command replaces it."""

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

    def environment(self, program: str) -> dict[str, str]:
        """Scripts get an empty cache. The roots of tools/userland stay in the user's."""
        cache = {} if program == str(USERLAND) else {"XDG_CACHE_HOME": str(self.folder / "cache")}
        return {**os.environ, **cache, "LC_ALL": "C.UTF-8"}

    def run(self, *argv: Word, env: Mapping[str, str] = {}) -> Run:
        words = [str(word) for word in argv]
        output = self.folder / "stdout"
        output.unlink(missing_ok=True)
        variables = {**self.environment(words[0]), **env}
        with open(output, "wb") as stdout:
            started = time.perf_counter()
            done = subprocess.run(words, cwd=self.folder, env=variables, stdin=subprocess.DEVNULL, stdout=stdout,
                                  stderr=subprocess.PIPE, text=True, errors="replace")
            seconds = time.perf_counter() - started
        if done.returncode:
            raise Invalid(f"{shlex.join(words)} exited with {done.returncode}:\n{done.stderr}")
        return Run(seconds, done.stderr, output)

    def seconds_until(self, text: str, *argv: Word, inside: Sequence[Word] = ()) -> float:
        """From the command's start until it prints @text. The clock starts after the wrapper @inside has set up."""
        words = [str(word) for word in (*inside, "bash", "-c", 'echo $EPOCHREALTIME; exec "$@"', "-", *argv)]
        with subprocess.Popen(words, cwd=self.folder, env=self.environment(words[0]), stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as command:
            assert command.stdout
            lines = [(line, time.time()) for line in command.stdout]
        times = [at for line, at in lines if text in line]
        if command.returncode or not times:
            raise Invalid(f"{shlex.join(words)} did not print {text}, or failed:\n{''.join(line for line, _ in lines)}")
        return times[0] - float(lines[0][0])

    def bpftrace(self, program: str, *command: Word, json: bool = False) -> Run:
        return self.run("bpftrace", "-f", "json" if json else "text", "-e", program, "-c", " ".join(map(str, command)),
                        env={"BPFTRACE_PERF_RB_PAGES": "8192"} if "printf" in program else {})

    def interleave(self, *sides: Callable[[], float], rounds: int = 0) -> list[Samples]:
        """Runs each side once a round, starting from a different one each time. Gives each side's results."""
        results: list[Samples] = [[] for _ in sides]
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

    def samples(self, recording: Word = "perf.data") -> int:
        """Stock perf's count."""
        stats = self.run("perf", "report", "--stats", "-i", recording).output.read_text()
        count = re.search(r"^ +SAMPLE events: +(\d+)", stats, re.MULTILINE)
        return int(count[1]) if count else 0

    def take_samples(self) -> int:
        """Counts, and deletes the recording, so that the next run does not compete with its write-back."""
        count = self.samples()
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
