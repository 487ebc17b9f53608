"""
A running guest. Booting under emulation is slow, so each kernel boots once, its memory is saved in the cache, and every
guest resumes from there. Commands and their output travel as files in a shared folder.
"""
import hashlib
import os
import platform
import select
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from .kernels import INIT, Kernel, Unavailable, cached, output, release, unpacked_kernel, write_initrd

# With a thread for each CPU, QEMU 7.2 can keep a stale copy of code that the kernel patches, and the guest dies of it.
HARDWARE = ["-accel", "tcg,thread=single", "-smp", "4", "-m", "2G", "-nodefaults", "-display", "none", "-no-reboot"]
# The emulator and its own options. Each guest has two serial ports, which are ttyS0 and ttyS1 on both architectures.
BOARDS = {
    "amd64": ["qemu-system-x86_64", "-cpu", "max,la57=off", "-serial", "chardev:console", "-serial", "chardev:jobs"],
    # The architected algorithm of pointer authentication is very slow to emulate.
    "arm64": ["qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on,sve=off,sme=off",
              "-device", "pci-serial,chardev=console", "-device", "pci-serial,chardev=jobs"],
}
KERNEL_OPTIONS = ("console=ttyS0 quiet panic=-1 maxcpus=2 mitigations=off init_on_alloc=0 cryptomgr.notests "
                  "tsc=reliable nowatchdog")
DISK_BYTES = 256 << 20
BOOT_SECONDS = 600
SERIAL_FIFO_BYTES = 16
# Saved memory fits only the devices that it was saved with, so the number of shared folders is fixed.
SHARES = 6


class Stuck(Exception):
    """The guest stopped answering."""


class Emulator:
    """One QEMU process, with the guest's second serial port on its standard input and output."""

    def __init__(self, folder: Path, shares: Sequence[Path], command: Sequence[str], fds: Sequence[int] = ()) -> None:
        """The first of the shares is writable."""
        self.console = folder / "console"
        with open(folder / "disk", "wb") as disk:
            disk.truncate(DISK_BYTES)
        devices = ["-chardev", "file,id=console,path=console", "-chardev", "stdio,id=jobs",
                   "-drive", "file=disk,format=raw,if=virtio,cache=unsafe"]
        for index in range(SHARES):
            path = str(shares[min(index, len(shares) - 1)]).replace(",", ",,")
            devices += ["-virtfs", f"local,path={path},mount_tag=share{index},security_model=none,multidevs=remap,"
                        f"readonly={'on' if index else 'off'}"]
        self.process = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command, *devices],
                                        cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=fds)

    def send(self, line: str) -> None:
        assert self.process.stdin
        os.write(self.process.stdin.fileno(), os.fsencode(line) + b"\n")

    def wait_until_ready(self, seconds: float) -> None:
        assert self.process.stdout
        answered, _, _ = select.select([self.process.stdout], [], [], seconds)
        if not answered or not self.process.stdout.readline():
            self.close()
            raise Stuck("the guest does not answer; its console ends with:\n" +
                        self.console.read_text(errors="replace")[-4000:])

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def boot_command(kernel: Kernel, tree: Path, saved: Path) -> list[str]:
    return [*BOARDS[kernel.architecture], *HARDWARE, "-kernel", f"{tree}/vmlinuz", "-initrd", f"{saved}/initrd",
            "-append", f"{KERNEL_OPTIONS} {kernel.options}"]


def saved_boot(kernel: Kernel, tree: Path, userland: Path) -> Path:
    """A folder with the boot archive, and the memory of a guest that waits for its first job."""
    def fill(saved: Path) -> None:
        write_initrd(tree, userland, saved / "initrd")
        ours, theirs = socket.socketpair()
        monitor = ["-chardev", f"socket,id=monitor,fd={theirs.fileno()}", "-mon", "monitor"]
        with ours, theirs:
            emulator = Emulator(saved, [saved], boot_command(kernel, tree, saved) + monitor, [theirs.fileno()])
            emulator.wait_until_ready(BOOT_SECONDS)
            ours.sendall(b'migrate_set_parameter max-bandwidth 10G\nmigrate "exec:cat >memory"\nquit\n')
            emulator.process.communicate(timeout=BOOT_SECONDS)
        (saved / "disk").unlink()

    board = BOARDS[kernel.architecture]
    recipe = [output(board[0], "--version"), board, kernel, INIT.read_text(), HARDWARE, KERNEL_OPTIONS, SHARES]
    return cached(f"boot-{release(tree)}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}", fill)


class Guest:
    """
    Has the /usr and /etc of the folder `userland`. Sees up to two more folders read-only, and one folder read-write, at
    the host's paths.
    """

    def __init__(self, kernel: Kernel, userland: Path, writable: Path, read_only: Sequence[Path]) -> None:
        if platform.machine() != "x86_64":
            raise Unavailable("the guests are set up only for an x86-64 host")
        for program in BOARDS[kernel.architecture][0], str(userland / "bin/busybox"), "cpio":
            if not shutil.which(program):
                raise Unavailable(f"{program} is missing; ./dev test and ./dev matrix install what their guests need")
        tree = unpacked_kernel(kernel)
        saved = saved_boot(kernel, tree, userland)
        self.folder = Path(tempfile.mkdtemp(prefix=f"guest-{kernel.series}-", dir=writable))
        mounts = {path: path for path in [writable, *read_only]}
        mounts[userland / "usr"] = Path("/usr")
        mounts[userland / "etc"] = Path("/etc")
        mounts[tree / "lib/modules"] = Path("/lib/modules")
        resume = ["-incoming", "exec:cat " + shlex.quote(f"{saved}/memory")]
        self.emulator = Emulator(self.folder, list(mounts), boot_command(kernel, tree, saved) + resume)
        self._mount(list(mounts.values()))

    @property
    def alive(self) -> bool:
        return self.emulator.process.poll() is None

    def _mount(self, places: Sequence[Path]) -> None:
        # What the host may change meanwhile is not cached. Outer folders are mounted first.
        lines = [f"mkdir -p {shlex.quote(str(place))}; mount -t 9p share{index} {shlex.quote(str(place))} "
                 f"-o trans=virtio,msize=512000,{'ro,cache=loose' if index else 'cache=mmap'}"
                 for index, place in sorted(enumerate(places), key=lambda share: share[1])]
        lines += ["ln -s /usr/lib/* /lib 2>/dev/null", f"date -s @{time.time():.0f} >/dev/null"]
        # Restoring the serial port's state wipes what has already reached its FIFO.
        self._ask(" " * SERIAL_FIFO_BYTES + "; ".join(lines), BOOT_SECONDS)

    def _ask(self, line: str, seconds: float) -> None:
        self.emulator.send(line)
        self.emulator.wait_until_ready(seconds)

    def run(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdin: bytes,
            seconds: int) -> tuple[int, bytes, bytes]:
        """Returns the status, the output and the messages. argv[0] is a path. After `seconds` it is killed."""
        folder = shlex.quote(str(self.folder))
        variables = shlex.join(f"{name}={value}" for name, value in env.items())
        (self.folder / "status").unlink(missing_ok=True)
        (self.folder / "stdin").write_bytes(stdin)
        (self.folder / "job").write_bytes(os.fsencode(f"""
            (cd {shlex.quote(str(cwd))} && export {variables} &&
             exec /boot/bin/unshare -m timeout -s KILL {seconds} {shlex.join(argv)}) \\
                <{folder}/stdin >/run/stdout 2>/run/stderr
            echo $? >/run/status
            exec mv /run/status /run/stdout /run/stderr {folder}"""))
        self._ask(f". {folder}/job", seconds + 60)
        status, stdout, stderr = ((self.folder / name).read_bytes() for name in ("status", "stdout", "stderr"))
        return int(status), stdout, stderr

    def close(self) -> None:
        if self.alive:
            self.emulator.close()
