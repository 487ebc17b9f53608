#!/usr/bin/env python3
"""soak.py [MINUTES]: runs each long-running mode side by side, while processes, files and mappings come and go.

It needs root and a built probelet, and fails if a mode ends with more memory than it had after a tenth of the time.
"""
import mmap
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROBELET = os.environ.get("PROBELET") or Path(__file__).resolve().parent.parent / "build/probelet"
TOLERANCE_KIB = 1024
SCRIPT = """
    #include <probelet.h>
    EVENT(mapped) { u64 size; };
    COUNTS(calls, as_syscall);
    HIST(sizes);
    SYSCALL_ENTER(mmap, void *address, u64 size) { emit(mapped, size); hist_add(sizes, size); }
    SYSCALL_ENTER(close) { count_add(calls, current_syscall(), 1); }
"""
MODES = {
    "interval": "run soak.c --interval 0.1 -o /dev/null",
    "flight": "record -e soak.c -e cpu-clock -F 99 -g --flight 1M --max-snapshots 100000 -o flight",
    "switch-output": "record -e soak.c -e cpu-clock -F 99 -g --switch-output=2s --switch-max-files 3 -o switched",
}


def churn():
    """About 200 processes a second. Each runs a file of its own, and the parent maps new code too."""
    for number in range(10**9):
        program = f"./true-{os.getpid()}-{number}"
        shutil.copy("/bin/true", program)
        with open(program, "rb") as file:
            mmap.mmap(file.fileno(), 4096, prot=mmap.PROT_READ | mmap.PROT_EXEC).close()
        subprocess.run([program], check=True)
        os.unlink(program)
        time.sleep(0.003)


def own_memory(process):
    """In KiB. The rings are mapped files, whose pages count only once they have been used."""
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def let_run(runs, seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        time.sleep(2)
        for snapshot in Path().glob("flight.*"):
            snapshot.unlink()
        runs["flight"].send_signal(signal.SIGUSR2)
    time.sleep(1)
    return {mode: own_memory(process) for mode, process in runs.items()}


def soak(seconds):
    Path("soak.c").write_text(SCRIPT)
    command = ["--", sys.executable, SELF, "churn"]
    runs = {mode: subprocess.Popen([PROBELET, *arguments.split(), *command], stderr=open(f"log.{mode}", "w"))
            for mode, arguments in MODES.items()}
    try:
        time.sleep(5)
        early = let_run(runs, seconds / 10)
        late = let_run(runs, seconds * 9 / 10)
    finally:
        for process in runs.values():
            process.terminate()
            process.wait()
    for mode in MODES:
        print(f"{mode}: {early[mode]} KiB, then {late[mode]} KiB.", *Path(f"log.{mode}").read_text().splitlines()[-1:])
    return all(late[mode] <= early[mode] + TOLERANCE_KIB for mode in MODES)


SELF = os.path.abspath(__file__)
if sys.argv[1:] == ["churn"]:
    churn()
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    sys.exit(not soak(60 * float(sys.argv[1] if sys.argv[1:] else 20)))
