"""ftrace as a peer: in an instance of its own, limited to the workload's pid, and with no reader."""
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .harness import Bench, Invalid, Run, Word, expect

INSTANCES = Path("/sys/kernel/tracing/instances")
BYTES_AN_EVENT = 40
# It removes the instance when its input ends, and so also when the benchmark is killed.
KEEPER = 'trap "" INT TERM HUP PIPE; mkdir "$1" || exit; echo made; read -r _; rmdir "$1"'
JOIN = 'echo $$ >"$1/set_event_pid" && echo 1 >"$1/events/$2/enable" && shift 2 && exec "$@"'


@contextmanager
def instance() -> Iterator[Path]:
    folder = INSTANCES / f"probelet-bench-{os.getpid()}"
    with subprocess.Popen(["sh", "-c", KEEPER, "-", folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          start_new_session=True) as keeper:
        assert keeper.stdout
        if not keeper.stdout.readline():
            raise Invalid(f"cannot make {folder}")
        yield folder


def trace(bench: Bench, event: str, count: int, *command: Word) -> Run:
    """The @command must make @count of the @event, which is written as SYSTEM/NAME."""
    with instance() as folder:
        (folder / "buffer_size_kb").write_text(str(count * BYTES_AN_EVENT // 1024))
        run = bench.run("sh", "-c", JOIN, "-", folder, event, *command)
        statistics = "".join(path.read_text() for path in folder.glob("per_cpu/*/stats"))
    expect("events in ftrace's buffers", sum(map(int, re.findall(r"^entries: (\d+)", statistics, re.MULTILINE))), count)
    return run
