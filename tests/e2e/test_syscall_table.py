"""The system call table, against the kernel's headers and its tracepoints."""
import collections
import re
import subprocess
from pathlib import Path

import pytest

from rig import ROOT

ARM64 = ["RENAMEAT", "NEW_STAT", "SET_GET_RLIMIT", "TIME32_SYSCALLS", "SYS_CLONE3", "MEMFD_SECRET"]
HEADERS = {"x86-64": "x86_64-linux-gnu/asm/unistd_64.h", "i386": "x86_64-linux-gnu/asm/unistd_32.h",
           "arm64": "asm-generic/unistd.h"}


def table(abi):
    """The number and the argument names of each call."""
    calls = (ROOT / "src/syscall/calls.def").read_text()
    rows = {variant or name: (name, re.findall(r"\b[AD]\(\w+, (\w+)", rest))
            for variant, name, rest in re.findall(r"^(?:CALL\(|VARIANT\((\w+), )(\w+),(.*(?:\n .*)*)", calls, re.M)}
    numbers = (ROOT / f"src/syscall/numbers/{abi.replace('-', '_')}.def").read_text()
    return {rows[identifier][0]: (int(number), rows[identifier][1])
            for number, identifier in re.findall(r"^NUMBER\((\d+), (\w+)\)", numbers, re.M)}


@pytest.mark.parametrize("abi", HEADERS)
def test_numbers_are_those_of_the_headers(abi):
    header = Path("/usr/include", HEADERS[abi])
    if not header.exists():
        pytest.skip(f"there is no {header}")
    text = subprocess.check_output(["cc", "-E", "-dM", *(f"-D__ARCH_WANT_{want}" for want in ARM64), header], text=True)
    macros = dict(re.findall(r"#define (__NR\w+) (\w+)$", text, re.M))
    numbers = {name.removeprefix("__NR_"): int(macros.get(value, value)) for name, value in macros.items()
               if name.startswith("__NR_") and name not in ("__NR_syscalls", "__NR_arch_specific_syscall")}
    ours = table(abi)
    assert len(numbers) > 300 and {name: ours.get(name, [None])[0] for name in numbers} == numbers


@pytest.mark.parametrize("guest", ["6.12"], indirect=True)
def test_arguments_are_those_of_the_tracepoints(guest):
    text = guest.sh("mount -t tracefs none /mnt && cat /mnt/events/syscalls/sys_enter_*/format").stdout
    kernels = {name: re.findall(r'[" ]_*(\w+): 0x', line)
               for name, line in re.findall(r"^name: sys_enter_(\w+)$.*?^print fmt: ([^\n]*)", text, re.M | re.S)}
    ours = table("x86-64")
    shared = kernels.keys() & ours.keys()
    assert len(shared) > 330
    assert {name: ours[name][1] for name in shared} == {name: kernels[name] for name in shared}


CONSTANT_HEADERS = """stddef asm/fcntl asm/ioctls asm/prctl asm/signal asm/socket linux/bpf linux/falloc linux/fcntl
    linux/fs linux/futex linux/in linux/io_uring linux/magic linux/membarrier linux/memfd linux/mman linux/mount
    linux/openat2 linux/pidfd linux/prctl linux/rseq linux/sched linux/stat linux/tcp linux/wait""".split()


@pytest.mark.arch("x86_64")
def test_constants_that_are_spelt_out_are_those_of_the_headers():
    """Newer headers check more of them: ./dev matrix sid has the newest."""
    ours = collections.defaultdict(list)  # a name has several values when they differ between ABIs
    for table in (ROOT / "src/syscall").rglob("*.def"):
        for name, value in re.findall(r"\bV\((\w+), ([^,)]+)", table.read_text()):
            ours[name].append(value)
    source = "".join(f"#include <{header}.h>\n" for header in CONSTANT_HEADERS)
    text = subprocess.check_output(["cc", "-E", "-dD", "-xc", "-"], input=source, text=True)
    known = ours.keys() & set(re.findall(r"\w+", text))
    source += "".join(f'_Static_assert({" || ".join(f"{name} == ({value})" for value in ours[name])}, "{name}");\n'
                      for name in sorted(known))
    assert len(known) > 120
    subprocess.run(["cc", "-fsyntax-only", "-w", "-xc", "-"], input=source, text=True, check=True)
