"""An entry probe moves to an instruction that the kernel emulates only where nothing can tell: workloads/heads.c."""
import shutil
from collections import defaultdict

import pytest

pytestmark = pytest.mark.arch("x86_64")

MOVED = {"head_plain": 4, "head_compares": 7, "head_lowers": 4, "head_loops_to_entry": 7, "head_ends_in_tail_call": 4}
KEPT = ["head_overwrites", "head_faults", "head_loops_inside", "head_switches", "head_entered_nearby",
        "head_entered_from_afar", "head_entered_by_pointer", "head_entered_by_address"]


@pytest.fixture(autouse=True)
def app(tmp_path, workload):
    shutil.copy(workload("heads"), tmp_path / "app")


def breakpoints(stderr):
    """The first in each function that has one, as the workload found them in its own memory."""
    rows = [line.split()[1:] for line in stderr.splitlines() if line.startswith("breakpoints ")]
    return {name: int(offsets[0]) for name, *offsets in rows if offsets}


def values(output):
    """By the first field, the others."""
    found = defaultdict(list)
    for name, *rest in (fields.values() for fields in output.fields()):
        found[name].append(tuple(rest))
    return found


def test_every_call_counts_once_with_its_arguments(machine, compiled):
    script = compiled("""
        #include <probelet.h>
        UPROBE("./app", "head_*", long a, long b) { show(current_probe(), a, b); }
    """)
    output = machine.json("run", script, "--", "./app")
    assert values(output) == dict.fromkeys([*MOVED, *KEPT], [(10, 20), (11, 21), (12, 22)])
    assert breakpoints(output.stderr) == MOVED | dict.fromkeys(KEPT, 0)


def test_only_the_registers_that_a_probe_reads_hold_it_back(host):
    output = host.json("run", "-e", """
        UPROBE("./app", head_overwrites, long a, long b) { show(current_probe(), b); }
        UPROBE("./app", head_lowers, long a, long b, long c, long d, long e, long f, long g)
        { show(current_probe(), g); }
    """, "--", "./app")
    assert values(output) == {"head_overwrites": [(20,), (21,), (22,)], "head_lowers": [(70,), (71,), (72,)]}
    assert breakpoints(output.stderr) == {"head_overwrites": 6, "head_lowers": 0}


@pytest.mark.parametrize("build", ["heads", "heads_fixed"])
def test_an_event_without_a_script_moves_too(host, workload, build):
    shutil.copy(workload(build), host.folder / "app")
    output = host.json("run", "-e", "uprobe:./app:head_*", "--", "./app")
    for name in *MOVED, *KEPT:
        assert [fields["arg0"] for fields in output.fields(f"uprobe:{name}")] == [10, 11, 12]
    assert breakpoints(output.stderr) == MOVED | dict.fromkeys(KEPT, 0)


def test_returns_pair_with_their_entries(host, compiled):
    """A call is known by its stack pointer, and a tail jump has a probe of its own."""
    script = compiled("""
        #include <probelet.h>
        UPROBE_TIME("./app", "head_*", long a) { show(current_probe(), a, args->result); }
    """)
    output = host.json("run", script, "--", "./app")
    places = MOVED | dict.fromkeys([*KEPT, "head_lowers", "head_ends_in_tail_call"], 0)
    assert values(output) == dict.fromkeys(places.keys() - {"head_faults"}, [(10, 20), (11, 21), (12, 22)])
    assert breakpoints(output.stderr) == places


@pytest.mark.parametrize("options, probes", [
    (["-g"], ""),
    ([], 'UPROBE("./app", head_plain) { count_by(user_stack()); }'),
    ([], 'UPROBE("./app", head_plain) { count_by(PT_REGS_IP((struct pt_regs *)ctx)); }'),
    ([], 'UPROBE("./app", head_plain+4) { count_by(1); }'),
], ids=["with stacks", "a stack in a key", "registers", "a probe on the way"])
def test_it_stays_for_all_if_one_probe_could_tell(host, options, probes):
    text = 'UPROBE("./app", head_plain, long a) { show(a); }' + probes
    output = host.json("run", *options, "-e", text, "--", "./app")
    assert [fields["a"] for fields in output.fields()] == [10, 11, 12]
    assert breakpoints(output.stderr) == {"head_plain": 0}


def test_the_functions_address_is_its_entry(host, workload):
    shutil.copy(workload("heads_fixed"), host.folder / "app")
    address, = (int(line.split()[0], 16) for line in host.run("nm", "app").lines if line.endswith(" head_plain"))
    output = host.json("run", "-e", 'UPROBE("./app", head_plain) { u64 at = bpf_get_func_ip(ctx); show(at); }',
                       "--", "./app")
    assert output.fields() == [{"at": address}] * 3
    assert breakpoints(output.stderr) == {"head_plain": 4}
