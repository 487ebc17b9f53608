"""
Hardware events, on the PMU that QEMU gives the arm64 guests. Its one event that moves is cycles, which counts
nanoseconds. `stacks spin` spends its time in heavy(), medium() and light().
"""
from collections import Counter

import pytest

from marking import POWERLESS, attributes, perf

pytestmark = pytest.mark.arch("aarch64")

PERIOD = 2_000_000
SPIN = ["--", "stacks", "spin", 1000]
SPINNERS = {"heavy", "medium", "light"}


def symbols(event):
    return [frame["symbol"] for frame in event["stack"]]


def by_event(output):
    found = {}
    for event in output.events:
        found.setdefault(event["event"], []).append(event)
    return found


def assert_samples_of_spin(events):
    """A busy host leaves too few samples to rank the spinners by."""
    callers = Counter(tuple(symbols(event)[1:3]) for event in events if symbols(event)[0] in SPINNERS)
    assert callers.most_common(1)[0][0] == ("spin", "main")


def test_cycles_are_the_default_and_find_the_busy_function(guest, host):
    guest.probelet("record", "-g", "-c", PERIOD, *SPIN)
    events = host.json("script").events
    assert {event["event"] for event in events} == {"cycles"}
    assert_samples_of_spin(events)
    assert [event["ip"] for event in events] == [
        f"0x{line.strip()}" for line in perf(host, "script", "-G", "-F", "ip").lines]


def test_a_group_of_the_generic_the_raw_and_the_named_event(guest, host):
    """All three are the same event, so each is sampled about as often."""
    pmu, = guest.sh("basename /sys/bus/event_source/devices/armv8*").lines
    group = f"{{cycles/name=generic/,r11/name=raw/,{pmu}/cpu_cycles,name=named/}}:u"
    guest.probelet("record", "-g", "-c", PERIOD * 2, "-e", group, *SPIN)
    events = by_event(host.json("script"))
    assert events.keys() == {"generic", "raw", "named"}
    counts = [len(samples) for samples in events.values()]
    assert max(counts) < 2 * min(counts)
    for samples in events.values():
        assert_samples_of_spin(samples)


def test_a_group_that_needs_more_counters_than_there_are_is_refused(guest):
    group = "{" + ",".join(f"r11/name=e{i}/" for i in range(40)) + "}"
    result = guest.probelet("record", "-e", group, "--", "touch", "ran", check=False)
    assert result.status == 1 and not (guest.folder / "ran").exists()
    assert "in the group of e0, though it opens alone" in result.stderr


def test_an_expression_filters_cycles(guest, host):
    guest.probelet("record", "-g", "-c", PERIOD, "-e", "cycles", "--filter",
                   f"comm == stacks, period == {PERIOD}, attr.type == hardware, ip < 0x1000000000000",
                   "--", "sh", "-c", "marks spin 0.3; stacks spin 500")
    output = host.json("script")
    assert {(event["comm"], event["stack"][0]["dso"] == "[kernel.kallsyms]") for event in output.events} == {
        ("stacks", False)}
    assert output.summary["filtered"] > 0 and output.summary["lost"] == 0


def test_a_filter_in_c_decides_on_each_sample_of_cycles(guest, host, compiled):
    every_third = compiled("""
        #include <probelet.h>
        EVENT(asked) { u64 ip; bool keep; };
        u64 samples;
        SAMPLE_FILTER(third)
        {
            bool keep = ++samples % 3 == 0;

            emit(asked, .ip = sample->ip, .keep = keep);
            return keep;
        }
    """)
    guest.probelet("record", "-c", PERIOD * 5, "-e", "cycles", "--filter", every_third, *SPIN)
    output = host.json("script")
    kept = [fields["ip"] for fields in output.fields("asked") if fields["keep"]]
    assert kept and [int(event["ip"], 16) for event in by_event(output)["cycles"]] == kept
    assert output.summary["filtered"] == len(output.fields("asked")) - len(kept)


def test_a_script_reads_cycles_through_a_map_term(guest, host, compiled):
    """The task's own count rises only while it runs, so it must leave out the sleeps between the marks."""
    reader = compiled("""
        #include <probelet.h>
        struct { __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); __type(key, int); __type(value, int); } pmu SEC(".maps");
        EVENT(count) { s64 error; u64 cycles; };
        SYSCALL_ENTER(getpgid)
        {
            struct bpf_perf_event_value value;
            long error = bpf_perf_event_read_value(&pmu, BPF_F_CURRENT_CPU, &value, sizeof(value));

            emit(count, .error = error, .cycles = value.counter);
        }
    """)
    guest.probelet("record", "-e", "cycles/no-inherit,period=1000000000,name=own/", "-e",
                   f"{reader}/map:pmu.event=own/", "--", "taskset", 1, "marks", "count", 4, 300000)
    events = by_event(host.json("script"))["test:count"]
    assert [event["fields"]["error"] for event in events] == [0] * 4
    for before, after in zip(events, events[1:]):
        counted, elapsed = after["fields"]["cycles"] - before["fields"]["cycles"], after["time"] - before["time"]
        assert 0 < counted <= elapsed - 150_000_000


def test_without_root_the_kernel_is_left_out_but_for_skid(guest, host):
    """A counter that overflows in user code may interrupt only once the task is in the kernel. perf gets the same."""
    guest.sh(f"""
        old=$(sysctl -n kernel.perf_event_paranoid); trap 'sysctl -qw kernel.perf_event_paranoid=$old' EXIT
        sysctl -qw kernel.perf_event_paranoid=2
        {' '.join(POWERLESS)} probelet record -c {PERIOD} -o ours.data -- getpgid_loop 300000
        {' '.join(POWERLESS)} perf record -c {PERIOD} -o perfs.data -e cycles -N --no-bpf-event getpgid_loop 300000
    """)
    for path in "ours.data", "perfs.data":
        attr, *_ = attributes(host, path).values()
        assert attr["exclude_kernel"] == "1"
        assert any(int(event["ip"], 16) >= 2**63 for event in host.json("script", "-i", path).events)
