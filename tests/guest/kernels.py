"""Fetches a Debian kernel into the cache, and makes its boot archive. The package is unpacked, never installed."""
import fcntl
import lzma
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BOOT_MODULES = ["virtio_pci", "virtio_blk", "9pnet_virtio", "9p"]
INIT = Path(__file__).with_name("init")
PRIVATE_APT = Path(__file__).resolve().parents[2] / "tools/private-apt"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "probelet-guests"


@dataclass(frozen=True)
class Kernel:
    """The kernel that a metapackage of a Debian release stands for, and how to boot it."""
    series: str
    suite: str
    package: str
    options: str = ""
    architecture: str = "amd64"


# By what uname calls the architecture, and by the guest's name.
KERNELS = {
    "x86_64": {
        "5.10": Kernel("5.10", "bullseye", "linux-image-amd64"),
        "6.1": Kernel("6.1", "bookworm", "linux-image-amd64"),
        "6.12": Kernel("6.12", "trixie", "linux-image-amd64"),
        "preempt": Kernel("6.12", "trixie", "linux-image-amd64", "preempt=full"),
        "preempt-6.1": Kernel("6.1", "bookworm", "linux-image-amd64", "preempt=full"),
        "newest": Kernel("sid", "sid", "linux-image-amd64"),
        "rt": Kernel("sid", "sid", "linux-image-rt-amd64"),
    },
    "aarch64": {
        "6.1": Kernel("6.1", "bookworm", "linux-image-arm64", architecture="arm64"),
        "6.12": Kernel("6.12", "trixie", "linux-image-arm64", architecture="arm64"),
        "16k": Kernel("6.12", "trixie", "linux-image-arm64-16k", architecture="arm64"),
    },
}


class Unavailable(Exception):
    """This machine cannot run the guest."""


def output(*argv: str | Path, cwd: Path | None = None, stdin: str = "") -> str:
    done = subprocess.run(argv, cwd=cwd, input=stdin, capture_output=True, text=True,
                          env=os.environ | {"LC_ALL": "C", "PATH": os.environ["PATH"] + ":/usr/sbin"})
    if done.returncode:
        raise Unavailable(f"{' '.join(map(str, argv))} failed: {done.stderr.strip()}")
    return done.stdout


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The cache's folder of this name. One caller fills it while the others wait, and it appears whole."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (CACHE / name).exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as parent:
                folder = Path(parent, name)
                folder.mkdir()
                fill(folder)
                folder.rename(CACHE / name)
    return CACHE / name


def download(kernel: Kernel, folder: Path) -> list[Path]:
    """The packages with the image and its modules: one in older releases, several in newer ones."""
    output(PRIVATE_APT, folder, kernel.suite, kernel.architecture)
    settings = folder / "apt.conf"

    def parts_of(package: str) -> list[str]:
        depends = output("apt-cache", "-c", settings, "depends", package)
        return re.findall(r"Depends: (linux-(?:image|base|binary|modules)-\d\S+)", depends)

    image, = [name for name in parts_of(kernel.package) if name.startswith("linux-image-")]
    output("apt-get", "-c", settings, "download", image, *parts_of(image), cwd=folder)
    return list(folder.glob("*.deb"))


def unpacked_kernel(kernel: Kernel) -> Path:
    """A folder with vmlinuz, config and lib/modules/."""
    def fill(tree: Path) -> None:
        with tempfile.TemporaryDirectory(dir=tree) as downloads:
            for package in download(kernel, Path(downloads)):
                output("dpkg", "-x", package, tree)
        # Where these lie depends on the release.
        if not (tree / "lib").exists():
            (tree / "lib").symlink_to("usr/lib")
        for name in "vmlinuz", "config":
            places = [tree / f"boot/{name}-{release(tree)}", tree / f"lib/modules/{release(tree)}/{name}"]
            shutil.copy(next(filter(Path.exists, places)), tree / name)
        output("depmod", "-b", tree, release(tree))

    return cached(f"{kernel.suite}-{kernel.package}", fill)


def release(tree: Path) -> str:
    return next((tree / "lib/modules").iterdir()).name


def write_initrd(tree: Path, userland: Path, initrd: Path) -> None:
    steps = output("modprobe", "-d", tree, "-S", release(tree), "--show-depends", "--all", *BOOT_MODULES)
    modules = dict.fromkeys(re.findall(r"^insmod (.*\.ko(?:\.xz)?)", steps, re.MULTILINE))
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "boot/bin").mkdir(parents=True)
        (root / "boot/modules").mkdir()
        shutil.copy(INIT, root)
        shutil.copy(userland / "bin/busybox", root / "boot/bin")
        shutil.copy(tree / "config", root / f"boot/config-{release(tree)}")
        for order, module in enumerate(modules):
            content = Path(module).read_bytes()
            (root / f"boot/modules/{order:02}.ko").write_bytes(
                lzma.decompress(content) if module.endswith(".xz") else content)
        output("cpio", "--create", "--format=newc", "--owner=0:0", "--file", initrd, cwd=root,
               stdin="\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*"))))
