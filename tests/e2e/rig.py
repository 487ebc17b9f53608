"""The machines that tests run commands on, and what a command gives back. conftest.py hands them out as fixtures."""
import contextlib
import json
import os
import platform
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
PROBELET = BUILD / "probelet"
SHARED = (ROOT.parent / "shared").resolve()


@dataclass(frozen=True)
class Target:
    """The programs of one architecture: ours in `build`, and the system's under `userland`."""
    arch: str
    build: Path
    userland: Path
    workloads: Path

    @property
    def path(self):
        return f"{self.build}:{self.workloads}:/usr/sbin:/usr/bin"

    def which(self, name):
        """The program's path, as a machine with this userland sees it."""
        system = shutil.which(name, path=f"{self.userland / 'usr/sbin'}:{self.userland / 'usr/bin'}")
        ours = shutil.which(name, path=f"{self.build}:{self.workloads}")
        assert ours or system, f"{name} is neither built nor installed"
        return ours or str("/" / Path(system).relative_to(self.userland))


NATIVE = Target(platform.machine(), BUILD, Path("/"), BUILD / "tests/workloads")
SANITIZED = Target(NATIVE.arch, BUILD / "sanitized", NATIVE.userland, NATIVE.workloads)
ARM64 = Target("aarch64", BUILD / "arm64", BUILD / "arm64-root", BUILD / "arm64/tests/workloads")


@dataclass
class Result:
    """Bytes that are not UTF-8 are kept as surrogates; `raw` is standard output as it was."""
    status: int
    raw: bytes
    stderr: str

    @property
    def stdout(self):
        return self.raw.decode(errors="surrogateescape")

    @property
    def lines(self):
        return self.stdout.splitlines()

    def json(self):
        return JsonOutput(self.raw, self.stderr)


class JsonOutput:
    """What --format json printed, sorted by type."""

    def __init__(self, text, stderr=""):
        self.stderr = stderr
        self.records = [json.loads(line) for line in text.splitlines()]
        self.events = self.of_type("event")
        self.lost = self.of_type("lost")
        self.maps = {record["name"]: record for record in self.of_type("map")}
        self.summary = self.records[-1]
        assert self.summary["type"] == "summary"

    def of_type(self, kind):
        return [record for record in self.records if record["type"] == kind]

    def fields(self, event=None):
        """The fields of each event, or of those called `event`, with or without the part before the colon."""
        return [record["fields"] for record in self.events
                if event in (None, record["event"], record["event"].partition(":")[2])]


class Host:
    """Runs commands as guest.qemu.Guest does."""

    def run(self, argv, cwd, env, stdin, seconds):
        # Stock perf mounts tracefs, and leaves it mounted.
        argv = ["unshare", "-m", *argv] if os.geteuid() == 0 else argv
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            process = subprocess.Popen(argv, cwd=cwd, env=env, stdin=subprocess.PIPE, stdout=out, stderr=err,
                                       start_new_session=True, preexec_fn=self._default_signals)
            try:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.communicate(stdin, seconds)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            status = process.wait()
            out.seek(0)
            err.seek(0)
            return status if status >= 0 else 128 - status, out.read(), err.read()

    @staticmethod
    def _default_signals():
        """A pytest that was started in the background has these ignored, and would pass that on."""
        for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
            signal.signal(number, signal.SIG_DFL)


class Machine:
    """The host or a guest, with the test's temporary folder as the current one."""

    def __init__(self, name, runner, folder, home, target=NATIVE, kernel="host"):
        self.name = name
        self.is_guest = kernel != "host"
        self.kernel = kernel
        self.arch = target.arch
        self.folder = folder
        self._runner = runner
        self.target = target
        self.program = target.build / "probelet"
        self._env = {"PATH": target.path, "HOME": str(home), "LANG": "C.UTF-8"}
        if target is SANITIZED:
            # A file for each report, so that one fails its test whatever the test does with the exit status.
            log = f"log_path={folder / 'sanitizer'}"
            self._env |= {"ASAN_OPTIONS": log, "UBSAN_OPTIONS": log, "G_SLICE": "always-malloc"}

    def run(self, *argv, check=True, timeout=None, env=None, stdin=b"", cwd=None):
        __tracebackhide__ = True
        argv = [str(word) for word in argv]
        timeout = timeout or (300 if self.is_guest else 120)
        program = argv[0] if "/" in argv[0] else self.target.which(argv[0])
        variables = self._env | {name: str(value) for name, value in (env or {}).items()}
        started = time.monotonic()
        status, out, err = self._runner.run([program, *argv[1:]], cwd or self.folder, variables,
                                            stdin.encode() if isinstance(stdin, str) else stdin, timeout)
        result = Result(status, out, err.decode(errors="surrogateescape"))
        timed_out = status == 128 + signal.SIGKILL and time.monotonic() - started >= timeout
        if timed_out or (check and status):
            outcome = f"was killed after {timeout} s" if timed_out else f"exited with {status}"
            raise AssertionError(f"on {self.name}, this {outcome}: {shlex.join(argv)}\n"
                                 f"--- stdout\n{out[-2000:].decode(errors='replace')}\n"
                                 f"--- stderr\n{err[-4000:].decode(errors='replace')}")
        return result

    def sh(self, script, **options):
        __tracebackhide__ = True
        return self.run("bash", "-euo", "pipefail", "-c", script, **options)

    def probelet(self, *arguments, **options):
        __tracebackhide__ = True
        return self.run(self.program, *arguments, **options)

    def json(self, command, *arguments, **options):
        __tracebackhide__ = True
        return self.probelet(command, "--format", "json", *arguments, **options).json()
