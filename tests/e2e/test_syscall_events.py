"""Plain syscalls tracepoints go through the shared rings where they can, and give the samples that the kernel would."""
import struct
from collections import defaultdict

import pytest

from marking import TRACEPOINT, attributes, marks_by_perf, marks_of, read, up_to

CALLS = "getpgid", "getpid", "mmap", "close", "clone*", "exit*", "rt_sig*", "wait4"
EVENTS = ",".join(f"syscalls:sys_*_{call}" for call in CALLS) + ",syscalls:sys_exit_execve"
SAMPLE = 9
CPU_MODE = 7
OWN_ID = 1 << 48


def samples(path):
    """Each as (id, CPU mode, ip, pid, tid, time, cpu, period, raw record), straight from the file's bytes."""
    data = path.read_bytes()
    at, size = struct.unpack_from("QQ", data, 40)
    end = at + size
    while at < end:
        kind, misc, size = struct.unpack_from("IHH", data, at)
        if kind == SAMPLE:
            number, *rest, raw_size = struct.unpack_from("QQIIQQQI", data, at + 8)
            assert size == 60 + raw_size
            yield number, misc & CPU_MODE, *rest, data[at + 60:at + size]
        at += size


def through_bpf(path):
    return {bool(sample[0] & OWN_ID) for sample in samples(path)}


def by_thread(path):
    """All but the ids, the times, the record's flags and preemption count, and the padding after the call's number."""
    found = defaultdict(list)
    for _, mode, ip, pid, tid, _, _, period, raw in sorted(samples(path), key=lambda sample: sample[5]):
        found[pid, tid].append((mode, ip, period, raw[:2], raw[4:12], raw[16:]))
    return found


def check_beside_perf(machine, host):
    """perf traces the same run, from outside. The shell has signal handlers, forks, and runs threads."""
    machine.sh(f"""
        perf record -q --no-bpf-event -B -N -k mono --sample-identifier -o theirs.data -e '{EVENTS}' -- \\
            probelet record -e '{EVENTS}' -- bash -c 'trap : USR1; kill -USR1 $$; marks family; getpgid_loop 50 2'
    """)
    ours, theirs = by_thread(machine.folder / "perf.data"), by_thread(machine.folder / "theirs.data")
    assert len(ours) >= 7 and sum(map(len, ours.values())) > 300
    for task, calls in ours.items():
        # Before its exec, the command is still probelet.
        is_command = task == next(iter(ours))
        assert calls == theirs[task][-len(calls) if is_command else 0:]
    assert read(host).summary["lost"] == 0


def test_the_samples_are_those_of_the_kernel(host):
    check_beside_perf(host, host)


@pytest.mark.slow
def test_the_samples_are_those_of_other_kernels(guest, host):
    check_beside_perf(guest, host)
    if guest.kernel in ("6.1", "6.12"):
        assert through_bpf(guest.folder / "perf.data") == {True}


@pytest.fixture
def takes_bpf(host):
    host.probelet("record", "-e", TRACEPOINT, "marks", "count", 1)
    if through_bpf(host.folder / "perf.data") != {True}:
        pytest.skip("this kernel can preempt the dispatcher")


def test_either_way_gives_one_output(host, takes_bpf):
    host.probelet("record", "-e", f"{TRACEPOINT}/name=same/", "-o", "bpf.data", "marks", "family")
    host.probelet("record", "-e", f"{TRACEPOINT}/name=same,period=1/", "marks", "family")
    assert (through_bpf(host.folder / "bpf.data"), through_bpf(host.folder / "perf.data")) == ({True}, {False})
    assert attributes(host, "bpf.data") == attributes(host)
    assert marks_by_perf(host, "bpf.data") == marks_by_perf(host) == up_to(4)
    one, other = ([(event.keys(), event["comm"], event["fields"]) for event in read(host, name).events]
                  for name in ("bpf.data", "perf.data"))
    assert one == other


def test_no_inherit_leaves_out_the_same(host, takes_bpf):
    host.probelet("record", "-i", "-e", TRACEPOINT, "marks", "family")
    assert marks_of(read(host)) == [1] and through_bpf(host.folder / "perf.data") == {True}


@pytest.mark.parametrize("start", [
    ["setpriv", "--bounding-set", "-bpf,-sys_admin", "--inh-caps", "-all", "probelet", "record"],
    ["probelet", "record", "-C", 0, "-m", "512M"],
], ids=["without the right", "when loading fails"])
def test_it_falls_back_to_the_kernels_rings(host, start):
    result = host.run("sh", "-c", 'mount -t tracefs tracefs /sys/kernel/tracing; exec "$@"', "-", *start,
                      "-e", TRACEPOINT, "taskset", "-c", 0, "marks", "count", 5)
    assert marks_by_perf(host) == up_to(5) and through_bpf(host.folder / "perf.data") == {False}
    assert "BPF" not in result.stderr and "too large" not in result.stderr
