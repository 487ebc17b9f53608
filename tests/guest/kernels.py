"""Fetches a Debian kernel into the cache, and makes its boot archive. The package is unpacked, never installed."""
import fcntl
import lzma
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

PACKAGES = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
BOOT_MODULES = ["virtio_pci", "virtio_blk", "9pnet_virtio", "9p"]
INIT = Path(__file__).with_name("init")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "probelet-guests"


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


def unpacked_kernel(series: str) -> Path:
    """A folder with boot/ and lib/modules/."""
    def fill(tree: Path) -> None:
        is_known = PACKAGES[series] in output("apt-cache", "pkgnames", PACKAGES[series]).split()
        image = is_known and re.search(r"Depends: (linux-image-\S+)", output("apt-cache", "depends", PACKAGES[series]))
        if not image:
            raise Unavailable(f"apt does not know {PACKAGES[series]}; add Debian's bookworm-security to its sources, "
                              "and run apt-get update")
        output("apt-get", "download", image[1], cwd=tree)
        package, = tree.glob("*.deb")
        output("dpkg", "-x", package, tree)
        package.unlink()
        output("depmod", "-b", tree, release(tree))

    return cached(f"linux-{series}", fill)


def release(tree: Path) -> str:
    return next((tree / "lib/modules").iterdir()).name


def write_initrd(tree: Path, initrd: Path) -> None:
    steps = output("modprobe", "-d", tree, "-S", release(tree), "--show-depends", "--all", *BOOT_MODULES)
    modules = dict.fromkeys(re.findall(r"^insmod (.*\.ko(?:\.xz)?)", steps, re.MULTILINE))
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "boot/bin").mkdir(parents=True)
        (root / "boot/modules").mkdir()
        shutil.copy(INIT, root)
        shutil.copy("/bin/busybox", root / "boot/bin")
        shutil.copy(tree / f"boot/config-{release(tree)}", root / "boot")
        for order, module in enumerate(modules):
            content = Path(module).read_bytes()
            (root / f"boot/modules/{order:02}.ko").write_bytes(
                lzma.decompress(content) if module.endswith(".xz") else content)
        output("cpio", "--create", "--format=newc", "--owner=0:0", "--file", initrd, cwd=root,
               stdin="\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*"))))
