"""An event that came in a batch behaves in every way like one that was made from its line of --format json."""
import copy
import pickle
import struct

import pytest

import probelet
from perfdata import BPF_OUTPUT, TRACEPOINT, USUAL, PerfData, tracepoint_format

pytestmark = pytest.mark.filterwarnings("ignore::probelet.TraceWarning")

NAMES = ["pid", "fields", "common_time_", "__len__", "mro", "_0"]
FIELDS = [f"int {name};\toffset:{8 + 4 * index};\tsize:4;\tsigned:1" for index, name in enumerate(NAMES)] + [
    "unsigned long args[2];\toffset:32;\tsize:16;\tsigned:0", "char name[8];\toffset:48;\tsize:8;\tsigned:0"]
RAW = bytes(8) + struct.pack("<6i2Q8s", -1, 2, 3, 4, 5, -2**31, 2**64 - 1, 7, b'a"\xff')


@pytest.fixture
def varied(tmp_path):
    """Several batches of three events in turn. Some records are cut short, and some have no CPU."""
    data = PerfData(has=[*USUAL, "addr", "callchain", "raw"])
    data.event("test:odd", TRACEPOINT, 1, tracepoint_format("odd", 1, FIELDS))
    data.event("cpu-clock")
    data.event("bpf-output", config=BPF_OUTPUT)
    data.comm(5, b"caf\xe9", time=1)
    data.mmap(5, 0x10000, 0x8000, b"/missing/file", time=1)
    for number in range(2400):
        event = number % 3
        raw = [RAW[:20] if number % 11 == 0 else RAW, b"", b"text\0\0\0\0"][event]
        # More different frames than the table holds.
        chain = [0x10000 + 16 * number + depth for depth in range(number % 16)] + [0x10001] * (number % 2)
        data.sample(event, tid=5 + number % 2, time=2**63 + number, ip=0x10000 + number, addr=2**64 - 1, raw=raw,
                    cpu=2**32 - 1 if number % 13 == 0 else 1, period=number, callchain=chain * 2 + [
                        0x900000 + 8 * number + depth for depth in range(8)])
    return data.save(tmp_path / "perf.data")


def from_lines(native):
    return [probelet.Event(line) for line in native.json("script").events]


def attributes(event, names):
    return [getattr(event, name) for name in names]


def test_each_way_to_read_an_event_gives_the_same(native, varied):
    recording, expected = probelet.open(varied), from_lines(native)
    assert list(recording) == expected and len(expected) == 2400
    for read in (repr, dir, lambda event: list(vars(event).items()), lambda event: event.common_fields, copy.deepcopy,
                 lambda event: pickle.loads(pickle.dumps(event)), lambda event: isinstance(event, probelet.Event)):
        assert [read(event) for event, _ in zip(recording, range(60))] == list(map(read, expected[:60]))
    for event, other in zip(recording, expected):
        names = [name for name in vars(other) if name not in ("fields", "__len__", "mro")]
        names += [f"common_{name}" for name in ("event", "time", "cpu", "pid", "tid", "comm", "stack")]
        assert attributes(event, names) == attributes(other, names)
        assert {name: event[name] for name in other.common_fields} == other.common_fields
        assert event.fields == other.fields and event


def test_fields_hide_common_attributes_and_can_be_changed(varied):
    first, second, third = [event for event in probelet.open(varied) if event.common_event == "test:odd"][1:4]
    assert (first.pid, first.common_pid, first.args, first._0) == (-1, 6, [2**64 - 1, 7], -2**31)
    assert (first.fields, first.__len__, first.mro) == (2, 4, 5)
    with pytest.raises(KeyError):
        second["time"]
    second.note = "mine"
    second.args.append(8)
    second.pid = 9
    assert (second.note, second.pid, second["pid"], second["args"]) == ("mine", 9, -1, [2**64 - 1, 7, 8])
    del third.name
    assert "name" not in vars(third) and third.args == [2**64 - 1, 7]


def test_what_was_not_sampled_is_none_or_absent(native, tmp_path):
    data = PerfData(has=["tid"])
    data.event("cpu-clock")
    data.sample(tid=3)
    event, = probelet.open(data.save(tmp_path / "perf.data"))
    assert (event.time, event.cpu, event.tid, event.period, hasattr(event, "ip")) == (None, None, 3, 1, False)
    assert [event] == from_lines(native)


def test_events_before_the_damage_come_before_the_error(tmp_path):
    data = PerfData()
    data.event("cpu-clock")
    for time in range(1, 6):
        data.sample(tid=1, time=time)
    data.records.append(struct.pack("<IHH", 9, 0, 0))
    times = []
    with pytest.raises(probelet.Error, match="impossible size"):
        for event in probelet.open(data.save(tmp_path / "perf.data")):
            times.append(event.time)
    assert times == [1, 2, 3, 4, 5]


def test_a_libbpf_programs_event_keeps_its_payload(host, script):
    program = script("""
        #include <linux/bpf.h>
        #include <bpf/bpf_helpers.h>
        char LICENSE[] SEC("license") = "GPL";
        struct event { int number, place; } *unused;
        struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 4096); } ring SEC(".maps");
        struct { __uint(type, BPF_MAP_TYPE_STACK_TRACE); __uint(max_entries, 16); __uint(key_size, 4);
                 __uint(value_size, 64); } traces SEC(".maps");
        SEC("tp/syscalls/sys_enter_getpgid") int call(void *ctx)
        {
            struct event event = { 7, bpf_get_stackid(ctx, &traces, BPF_F_USER_STACK) };

            return bpf_ringbuf_output(&ring, &event, sizeof(event), 0);
        }
    """)
    host.probelet("record", "-e", program, "--", "getpgid_loop", 1)
    event, = probelet.open(host.folder / "perf.data")
    assert (event.number, event.raw[:4]) == (7, struct.pack("<i", 7)) and [event] == from_lines(host)
