"""
The peers, with their versions: this machine's own, and the newest that Debian has, in the sid root of tools/userland.

sid's programs run here, through sid's dynamic linker and on sid's libraries. So they see the same files and start the
same workloads as the other sides of a row, and their time includes no entry into the root.
"""
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .harness import USERLAND, Invalid, Word

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
SID_ROOT = CACHE / "probelet-userlands/sid"
SID_PACKAGES = {"perf": "linux-perf", "bpftrace": "bpftrace"}


@dataclass(frozen=True)
class Peer:
    name: str
    """With its version, as in "perf 7.2"."""
    command: tuple[Word, ...]
    """Its own arguments follow this: bench.run(*peer.command, "script")."""


def output_of(*argv: Word) -> str:
    done = subprocess.run([str(word) for word in argv], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise Invalid(f"{' '.join(map(str, argv))} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def peer_of(program: str, *command: Word) -> Peer:
    version = re.search(r"\d+\.\d+", output_of(*command, "--version"))
    if not version:
        raise Invalid(f"{program} does not say its version")
    return Peer(f"{program} {version[0]}", command)


@cache
def stock(program: str) -> Peer:
    """The one that this machine has."""
    return peer_of(program, program)


@cache
def newest(program: str) -> Peer:
    """Debian sid's "perf" or "bpftrace". The first use makes the root, and installs both there."""
    if not (SID_ROOT / "usr/bin" / program).exists():
        output_of(USERLAND, "sid", "--", "env", "DEBIAN_FRONTEND=noninteractive", "sh", "-c",
                  'apt-get -qq update && apt-get -qq install --no-install-recommends "$@"', "-", *SID_PACKAGES.values())
    linker = next(SID_ROOT.glob("usr/lib/*-linux-gnu/ld-linux-*.so.?"))
    # perf puts the folder of its argv[0] first on the PATH, where a command would then be sid's.
    return peer_of(program, linker, "--inhibit-cache", "--library-path", linker.parent, "--argv0", program,
                   SID_ROOT / "usr/bin" / program)


def both(program: str) -> tuple[Peer, Peer]:
    """The newest first."""
    return newest(program), stock(program)


@cache
def py_spy() -> Peer:
    """Debian has none. Unless it is on the PATH, the first use gets conda-forge's."""
    folder = CACHE / "probelet-py-spy"
    if shutil.which("py-spy"):
        return stock("py-spy")
    if not (folder / "bin/py-spy").exists():
        if not shutil.which("micromamba"):
            raise Invalid("this row needs py-spy on the PATH, or micromamba to get it")
        output_of("micromamba", "create", "-q", "-y", "-p", folder, "-c", "conda-forge", "py-spy")
    return peer_of("py-spy", folder / "bin/py-spy")
