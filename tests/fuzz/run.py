"""
run.py SECONDS NAME...: runs each fuzzer for that long, as many at once as there are CPUs. A fuzzer starts from the
lines of NAME.seeds, or else from the recordings that the tests keep and those that their last run made.
What it learns stays in build/fuzz/NAME for the next run.
"""
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "build/fuzz"


def write_seeds(name: str, folder: Path) -> None:
    lines = Path(__file__).with_name(f"{name}.seeds")
    if lines.exists():
        for number, line in enumerate(lines.read_bytes().splitlines()):
            (folder / f"seed-{number}").write_bytes(line)
    else:
        for recording in [*ROOT.glob("tests/**/*.data"), *ROOT.glob("build/recordings/*")]:
            shutil.copyfile(recording, folder / f"seed-{recording.name}")


def fuzz(name: str, seconds: str) -> bool:
    corpus = WORK / name
    corpus.mkdir(parents=True, exist_ok=True)
    write_seeds(name, corpus)
    if not any(corpus.glob("seed-*")):
        print(f"fuzz_{name} has no seeds; ./dev test makes them")
        return False
    seed = ["-seed=1"] if os.environ.get("CI") == "true" else []
    done = subprocess.run([ROOT / f"build/sanitized/tests/fuzz/fuzz_{name}", corpus, f"-max_total_time={seconds}",
                           "-max_len=65536", "-timeout=20", "-malloc_limit_mb=512", f"-artifact_prefix={corpus}-",
                           *seed], env=os.environ | {"G_SLICE": "always-malloc", "G_DEBUG": "fatal-warnings"},
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace")
    log = done.stderr.splitlines()
    print(f"fuzz_{name}:", "\n".join(log[-80:] if done.returncode else [line for line in log if "\tDONE" in line]))
    return done.returncode == 0


with ThreadPoolExecutor(os.cpu_count()) as pool:
    sys.exit(not all(list(pool.map(lambda name: fuzz(name, sys.argv[1]), sys.argv[2:]))))
