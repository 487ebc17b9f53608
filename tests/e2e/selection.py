"""Which tests run, and where: the options of pytest that tests/README.md describes."""
import re
from pathlib import Path

import pytest

from guest.kernels import KERNELS
from rig import ARM64, NATIVE, SANITIZED

TOO_OLD = "5.10"
# These get only the tests that name them.
SPECIAL = [TOO_OLD, "preempt-6.1"]
GUESTS = [name for name in KERNELS["x86_64"] | KERNELS["aarch64"] if name not in SPECIAL]
MACHINES = ["host", *GUESTS]
USUAL = ["host", TOO_OLD, "6.1", "6.12"]
# The oldest kernel that probelet supports, and a new one. The other guests seldom find what these two miss.
ROUTINE = ["host", "6.1"]
# Under --arm64, this guest runs what the host would.
STAND_IN = "6.12"


def pytest_addoption(parser):
    parser.addoption("--machines", metavar="NAME,...",
                     help=f"run the tests of these machines, out of {', '.join(MACHINES + SPECIAL)} "
                          f"(default: {','.join(USUAL)})")
    parser.addoption("--arm64", action="store_true",
                     help=f"test build/arm64, in arm64 guests; {STAND_IN} also stands in for the host")
    parser.addoption("--sanitized", action="store_true", help="test build/sanitized/probelet")
    parser.addoption("--tier", choices=["routine", "slow"],
                     help=f"routine: the tests on {' and '.join(ROUTINE)} that are not marked slow; slow: all others")
    parser.addoption("--part", metavar="FILE", type=Path, help="run only the tests that this file lists")


def target_of(config):
    if config.getoption("sanitized"):
        return SANITIZED
    return ARM64 if config.getoption("arm64") else NATIVE


def chosen_machines(config):
    known = ["host", *KERNELS[target_of(config).arch]]
    if not config.getoption("machines"):
        return USUAL
    names = config.getoption("machines").split(",")
    for name in names:
        if name not in known:
            raise pytest.UsageError(f"--machines: there is no '{name}'; choose from {', '.join(known)}")
    return names


def machine_of(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("guest") or parameters.get("machine") or "host"


def tier_of(item):
    return "routine" if machine_of(item) in ROUTINE and not item.get_closest_marker("slow") else "slow"


def case_on(item, machine):
    """Identifies the same test, with the same other parameters, on `machine`."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    others = {name: repr(value) for name, value in parameters.items() if name not in ("machine", "guest")}
    return item.path, item.originalname, repr(others), machine


def listed(config, items):
    """A later line overrides an earlier one. Only * is special in a line, since the names of tests have brackets."""
    part = config.getoption("part")
    is_whole_suite = config.args == config.getini("testpaths")
    chosen = set()
    for line in part.read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        pattern = re.escape(line.removeprefix("!")).replace(r"\*", ".*")
        matches = {item for item in items if re.match(pattern, f"{item.path.name}::{item.name}")}
        if not matches and is_whole_suite:
            raise pytest.UsageError(f"{part}: no test matches '{line}'")
        if line.startswith("!"):
            chosen -= matches
        else:
            chosen |= matches
    return [item for item in items if item in chosen]


def select(config, items):
    machines = chosen_machines(config)
    arch = target_of(config).arch
    if config.getoption("part"):
        items = listed(config, items)
    items = [item for item in items if machine_of(item) in machines]
    items = [item for item in items if all(mark.args == (arch,) for mark in item.iter_markers("arch"))]
    items = [item for item in items if config.getoption("tier") in (None, tier_of(item))]
    if not config.getoption("arm64"):
        return items
    # The stand-in need not run a test twice.
    cases = {case_on(item, machine_of(item)) for item in items}
    return [item for item in items if machine_of(item) != "host" or case_on(item, STAND_IN) not in cases]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Applies our options, makes -k host and -k guest divide the tests, and gives each machine to one worker."""
    selected = select(config, items)
    config.hook.pytest_deselected(items=list(set(items) - set(selected)))
    items[:] = selected
    for item in items:
        item.add_marker(pytest.mark.xdist_group(machine_of(item)))
        item.extra_keyword_matches.add("host" if machine_of(item) == "host" else "guest")
