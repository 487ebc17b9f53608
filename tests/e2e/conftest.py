"""The fixtures of the end-to-end tests. tests/README.md describes them."""
import os
import shutil
import textwrap
from pathlib import Path

import pytest

from guest.kernels import KERNELS, Unavailable
from guest.qemu import Guest
from rig import BUILD, ROOT, SHARED, WORKLOADS, Host, Machine

GUESTS = list(KERNELS)
MACHINES = ["host", *GUESTS]


def pytest_addoption(parser):
    parser.addoption("--machines", default="host,6.1,6.12", metavar="NAME,...",
                     help=f"run the tests of these machines, out of {', '.join(MACHINES)} (default: %(default)s)")


def chosen_machines(config):
    names = config.getoption("machines").split(",")
    for name in names:
        if name not in MACHINES:
            raise pytest.UsageError(f"--machines: there is no '{name}'; choose from {', '.join(MACHINES)}")
    return names


def machine_of(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("guest") or parameters.get("machine") or "host"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Applies --machines, makes -k host and -k guest divide the tests, and gives each machine to one worker."""
    chosen = chosen_machines(config)
    config.hook.pytest_deselected(items=[item for item in items if machine_of(item) not in chosen])
    items[:] = [item for item in items if machine_of(item) in chosen]
    for item in items:
        item.add_marker(pytest.mark.xdist_group(machine_of(item)))
        item.extra_keyword_matches.add("host" if machine_of(item) == "host" else "guest")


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


@pytest.fixture(scope="session")
def machines(tmp_path_factory):
    """machines(name, folder) gives a Machine. A guest starts at its first use, and again if a test crashed it."""
    home = tmp_path_factory.mktemp("home")
    guests = {}

    def get(name, folder):
        if name == "host":
            if os.geteuid() != 0:
                skip_outside_ci("tracing on the host needs root")
            return Machine(name, Host(), folder, home)
        if name not in guests or not guests[name].alive:
            try:
                guests[name] = Guest(name, tmp_path_factory.getbasetemp(), list(filter(Path.exists, [ROOT, SHARED])))
            except Unavailable as reason:
                skip_outside_ci(f"no Linux {name} guest: {reason}")
        return Machine(name, guests[name], folder, "/root")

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
def host(machines, tmp_path):
    return machines("host", tmp_path)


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


@pytest.fixture
def compiled(script, objects, tmp_path):
    """compiled(source or path, name, *flags) gives NAME.o, built on the host once for all machines."""
    def build(source, name="test", *flags):
        path = source if isinstance(source, Path) else script(source, name)
        target = tmp_path / f"{path.stem}.o"
        key = path.name, path.read_bytes(), flags
        if key not in objects:
            Machine("host", Host(), tmp_path, tmp_path).probelet("build", path, "-o", target, *flags)
            objects[key] = target.read_bytes()
        target.write_bytes(objects[key])
        return target

    return build


@pytest.fixture(scope="session")
def workload():
    """workload(name) is the path of a program or library from tests/workloads."""
    def find(name):
        assert (WORKLOADS / name).exists(), f"the workload {name} is not built"
        return WORKLOADS / name

    return find


@pytest.fixture(scope="session")
def shared():
    """Other people's scripts and recordings, which are not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("there is no ../shared beside the checkout")
    return SHARED
