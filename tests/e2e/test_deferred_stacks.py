"""Recordings of perf record --call-graph fp,defer, where a sample's user stack follows in a record of its own."""
import re

import pytest

from perfdata import DEFER_CALLCHAIN_BIT, DEFER_OUTPUT_BIT, USUAL, PerfData, keep_as_seed

KERNEL, USER_DEFERRED = 2**64 - 128, 2**64 - 640
IN_KERNEL = 0xffffffff81000010


@pytest.fixture
def new_perf(host):
    """The judge, where there is one. The tests that do without it run everywhere."""
    if "merge-callchains" not in host.run("perf", "script", "-h", check=False).stderr:
        pytest.skip("this perf does not know deferred call chains; ./dev matrix sid has one that does")


def deferring(order="<", has=()):
    data = PerfData(order, has=[*USUAL, "callchain", *has])
    data.event("cpu-clock", flag_bits=[DEFER_CALLCHAIN_BIT, DEFER_OUTPUT_BIT])
    return data


def deferred_sample(data, cookie, **values):
    data.sample(ip=IN_KERNEL, callchain=[KERNEL, IN_KERNEL, USER_DEFERRED, cookie], **values)


def our_stacks(output):
    return [(event["tid"], event["time"], [int(frame["ip"], 16) for frame in event["stack"]])
            for event in output.events]


def perfs_stacks(host):
    """Sorted, because perf prints a sample only when its chain has come."""
    text = host.run("perf", "script", "-i", "perf.data", "--ns", "--no-inline", "-F", "tid,time,ip").stdout
    samples = re.findall(r"^ *(\d+) +(\d+)\.(\d+): *\n((?:\t.*\n)*)", text, re.MULTILINE)
    return sorted((int(tid), int(seconds + fraction), [int(line.split()[0], 16) for line in frames.splitlines()])
                  for tid, seconds, fraction, frames in samples)


def two_threads(order="<"):
    """Thread 1 stays in the kernel while thread 2 comes and goes twice."""
    data = deferring(order)
    deferred_sample(data, 0xa, tid=1, time=1)
    deferred_sample(data, 0xb, tid=2, time=2)
    deferred_sample(data, 0xa, tid=1, time=3)
    data.deferred_chain(0xb, [0x2100, 0x2200], tid=2, time=4)
    data.end_round()
    deferred_sample(data, 0xc, tid=2, time=5)
    data.deferred_chain(0xc, [0x3100], tid=2, time=6)
    data.end_round()
    data.end_round()
    deferred_sample(data, 0xa, tid=1, time=7)
    data.deferred_chain(0xa, [0x1100, 0x1200, 0x1300], tid=1, time=8)
    deferred_sample(data, 0xd, tid=1, time=9)
    data.deferred_chain(0xd, [0x4100], tid=1, time=10)
    return data


LONG_STAY = [IN_KERNEL, 0x1100, 0x1200, 0x1300]
TWO_THREADS = [(1, 1, LONG_STAY), (2, 2, [IN_KERNEL, 0x2100, 0x2200]), (1, 3, LONG_STAY), (2, 5, [IN_KERNEL, 0x3100]),
               (1, 7, LONG_STAY), (1, 9, [IN_KERNEL, 0x4100])]


@pytest.mark.parametrize("order, pipe", [("<", False), ("<", True), (">", False)])
def test_each_sample_gets_its_own_chain_and_stays_in_time_order(host, tmp_path, order, pipe):
    keep_as_seed(two_threads(order).save(tmp_path / "perf.data", pipe), f"deferred-{order == '>'}-{pipe}")
    output = host.json("script")
    assert our_stacks(output) == TWO_THREADS and "perf.data" not in output.stderr


def test_perf_reads_the_tests_own_file_alike(host, new_perf, tmp_path):
    two_threads().save(tmp_path / "perf.data")
    assert perfs_stacks(host) == sorted(TWO_THREADS)


def test_a_repaired_file_has_whole_chains_that_any_perf_reads(host, tmp_path):
    (tmp_path / "perf.data").write_bytes(two_threads().pipe_mode() + b"\0\0\0")
    host.probelet("repair", "perf.data")
    assert our_stacks(host.json("script")) == TWO_THREADS
    assert perfs_stacks(host) == sorted(TWO_THREADS)


def test_a_sample_between_the_chain_and_the_return_to_user_space_gets_that_chain(host, tmp_path):
    data = deferring()
    deferred_sample(data, 0xa, tid=1, time=1)
    data.deferred_chain(0xa, [0x1100], tid=1, time=2)
    deferred_sample(data, 0xa, tid=1, time=3)
    data.save(tmp_path / "perf.data")
    assert our_stacks(host.json("script")) == [(1, 1, [IN_KERNEL, 0x1100]), (1, 3, [IN_KERNEL, 0x1100])]


def test_a_chain_that_never_comes_is_counted_and_no_other_takes_its_place(host, tmp_path):
    """The chain of thread 1 was lost, thread 2 exits, and the recording ends while thread 3 is in the kernel."""
    data = deferring()
    for tid in 1, 2, 3:
        deferred_sample(data, tid, tid=tid, time=tid)
    data.exit(2, time=4)
    deferred_sample(data, 3, tid=3, time=5)
    deferred_sample(data, 0xa, tid=1, time=6)
    data.deferred_chain(0xa, [0x1100], tid=1, time=7)
    data.deferred_chain(0xb, [0x2100], tid=2, time=8)
    data.save(tmp_path / "perf.data")
    output = host.json("script")
    assert our_stacks(output) == [(1, 1, [IN_KERNEL]), (2, 2, [IN_KERNEL]), (3, 3, [IN_KERNEL]), (3, 5, [IN_KERNEL]),
                                  (1, 6, [IN_KERNEL, 0x1100])]
    assert "probelet: perf.data: samples whose deferred user stack is not in the file: 4\n" in output.stderr


def test_memory_does_not_grow_with_the_wait(host, tmp_path):
    """96 MB of samples wait for one chain."""
    data = deferring(has=["aux"])
    for time in range(1, 3201):
        deferred_sample(data, 0xa, tid=1, time=time, aux=bytes(30000))
        data.end_round()
    data.deferred_chain(0xa, [0x1100], tid=1, time=4000)
    data.save(tmp_path / "perf.data", pipe=True)
    output = host.sh("ulimit -v 64000; cat perf.data | probelet script -i - --format json").json()
    (tmp_path / "perf.data").unlink()
    assert our_stacks(output) == [(1, time, [IN_KERNEL, 0x1100]) for time in range(1, 3201)]


@pytest.mark.parametrize("options", ["-o perf.data", "-z -o - > perf.data"])
def test_perfs_own_recording(host, new_perf, workload, options):
    """Page faults at known stacks. Those that the kernel takes within one call share a chain."""
    command = f"{workload('stacks')} faults {workload('libstacks.so')}"
    record = "perf record -q --no-bpf-event --no-buildid-cache --call-graph fp,defer"
    host.sh(f"{record} -e page-faults -c 1 -m 2M {options} {command}")
    if "defer_callchain: 1" not in host.run("perf", "evlist", "-v", "-i", "perf.data").stdout:
        pytest.skip("this kernel does not defer call chains")
    output = host.json("script")
    assert sorted(our_stacks(output)) == perfs_stacks(host) and output.stderr == ""
    names = [[frame["symbol"] for frame in event["stack"][:4]] for event in output.events]
    assert ["library_leaf", "library_entry", "middle", "main"] in names
