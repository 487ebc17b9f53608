"""The fixtures of the end-to-end tests. tests/README.md describes them."""
import os
import shutil
import textwrap
from pathlib import Path

import pytest

from guest.kernels import KERNELS, Unavailable
from guest.qemu import Guest
from perfetto import Engine
from rig import ARM64, BUILD, ROOT, SHARED, Host, Machine
from selection import GUESTS, MACHINES, STAND_IN, target_of


def skip_outside_ci(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def keep_fuzz_seed(tmp_path):
    """A small recording from each test that made one seeds ./dev fuzz."""
    yield
    for path in tmp_path.glob("*.data"):
        if path.is_file() and 0 < path.stat().st_size <= 65536:
            (BUILD / "recordings").mkdir(exist_ok=True)
            shutil.copyfile(path, BUILD / "recordings" / tmp_path.name)
            break


@pytest.fixture(autouse=True)
def no_sanitizer_reports(tmp_path):
    yield
    reports = [path.read_text() for path in tmp_path.glob("sanitizer.*")]
    assert not reports, reports[0]


@pytest.fixture(scope="session")
def target(pytestconfig):
    return target_of(pytestconfig)


@pytest.fixture(scope="session")
def machines(tmp_path_factory, target):
    """machines(name, folder) gives a Machine. A guest starts at its first use, and again if a test crashed it."""
    home = tmp_path_factory.mktemp("home")
    guests = {}

    def get(name, folder):
        if name == "host" and target is not ARM64:
            if os.geteuid() != 0:
                skip_outside_ci("tracing on the host needs root")
            return Machine(name, Host(), folder, home, target)
        if name == "host":
            name = STAND_IN
        kernel = KERNELS[target.arch][name]
        if name not in guests or not guests[name].alive:
            read_only = list(filter(Path.exists, [ROOT, SHARED]))
            try:
                guests[name] = Guest(kernel, target.userland, tmp_path_factory.getbasetemp(), read_only)
            except Unavailable as reason:
                skip_outside_ci(f"no {name} guest: {reason}")
        return Machine(name, guests[name], folder, "/root", target, kernel.series)

    yield get
    for running in guests.values():
        running.close()


@pytest.fixture(params=MACHINES)
def machine(request, machines, tmp_path):
    return machines(request.param, tmp_path)


@pytest.fixture(params=GUESTS)
def guest(request, machines, tmp_path):
    return machines(request.param, tmp_path)


@pytest.fixture
def host(request, machines, target, native, tmp_path):
    """Beside another machine it only judges what that one made, which the real host does faster than its stand-in."""
    if target is ARM64 and {"machine", "guest"} & set(request.fixturenames):
        return native
    return machines("host", tmp_path)


@pytest.fixture
def native(tmp_path):
    """The real host, also under --arm64, for work that needs no privileges."""
    return Machine("host", Host(), tmp_path, tmp_path)


@pytest.fixture(scope="session")
def perfetto():
    engine = Engine(os.environ.get("PROBELET_PERFETTO") or pytest.skip("PROBELET_PERFETTO is not set"))
    yield engine
    engine.close()


@pytest.fixture
def script(tmp_path):
    """script(source, name) writes NAME.c in the test's folder."""
    def write(source, name="test"):
        path = tmp_path / f"{name}.c"
        path.write_text(textwrap.dedent(source).lstrip("\n"))
        return path

    return write


@pytest.fixture(scope="session")
def objects():
    return {}


@pytest.fixture(scope="session")
def builder(machines, target, tmp_path_factory):
    """The command for the target's probelet on the host. Emulated, it still starts the host's own, fast clang."""
    if target is not ARM64:
        return [target.build / "probelet"]
    # The emulator looks for each file in this folder first. That gives it the libraries, and a guest's kernel types.
    root = tmp_path_factory.mktemp("emulated")
    (root / "sys/kernel/btf").mkdir(parents=True)
    machines(STAND_IN, root).run("cp", "/sys/kernel/btf/vmlinux", "sys/kernel/btf")
    (root / "lib").symlink_to(target.userland / "lib")
    # It lacks the system calls by which probelet would mount tracefs itself.
    with_tracefs = ["sh", "-c", 'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "sh"]
    return [*with_tracefs, "qemu-aarch64", "-L", root, target.build / "probelet"]


@pytest.fixture
def compiled(script, objects, builder, native, tmp_path):
    """compiled(source or path, name, *flags) gives NAME.o, built on the host once for all machines."""
    def build(source, name="test", *flags):
        path = source if isinstance(source, Path) else script(source, name)
        output = tmp_path / f"{path.stem}.o"
        key = path.name, path.read_bytes(), flags
        if key not in objects:
            # A relative name, since the emulator would give an absolute one its own root.
            native.run(*builder, "build", path, "-o", output.name, *flags)
            objects[key] = output.read_bytes()
        output.write_bytes(objects[key])
        return output

    return build


@pytest.fixture(scope="session")
def workload(target):
    """workload(name) is the path of a program or library from tests/workloads."""
    def find(name):
        assert (target.workloads / name).exists(), f"the workload {name} is not built"
        return target.workloads / name

    return find


@pytest.fixture(scope="session")
def shared():
    """Other people's scripts and recordings, which are not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("there is no ../shared beside the checkout")
    return SHARED
