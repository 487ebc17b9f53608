"""probelet convert --to-perfetto."""
from itertools import pairwise

import pytest

from exports import Timeline
from perfdata import keep_as_seed


def timeline_of(machine):
    keep_as_seed(machine.folder / "perf.data", machine.folder.name)
    machine.probelet("convert", "--to-perfetto", "timeline.json")
    return Timeline(machine.folder / "timeline.json")


def test_spans_counters_and_messages(host, script):
    script("""
        #include <probelet.h>
        HIST(not_on_the_timeline);
        SYSCALL_ENTER(getpgid, int step)
        {
            hist_add(not_on_the_timeline, step);
            counter("depth", 3 - step);
            if (step == 1) { span_end("stray"); span_begin("open"); span_begin("outer"); }
            if (step == 2) { span_begin("inner"); print("step %d\\n", step); }
            if (step == 3) { span_end("inner"); span_begin("crossing"); }
            if (step == 4) span_end("outer");
            if (step == 5) span_end("crossing");
        }
    """)
    host.probelet("record", "-e", "test.c", "--", "exported", "named", 5)
    timeline = timeline_of(host)
    times = {(event["event"].rpartition("_")[2], event["fields"].get("name")): event["time"]
             for event in host.json("script").events}
    slices = {event["name"]: event for event in timeline.find("X")}
    assert set(slices) == {"open", "inner", "crossing"}
    for name in "inner", "crossing":
        assert (timeline.span(slices[name]), slices[name]["args"]) == ((times["begin", name], times["end", name]), {})
    assert slices["open"]["args"] == {"perf_unfinished": True}
    [begin], [end] = timeline.find("b", "outer"), timeline.find("e", "outer")
    assert (timeline.span(begin)[0], timeline.span(end)[0]) == (times["begin", "outer"], times["end", "outer"])
    assert begin["id2"] == end["id2"]
    assert [event["args"] for event in timeline.find("C", "depth")] == [{"value": n} for n in (2, 1, 0, -1, -2)]
    stray, message = timeline.find("i")
    assert (stray["args"]["name"], message["name"]) == ("stray", "step 2")


def test_traced_calls_are_slices_and_a_span_that_crosses_them_moves_aside(host, script):
    script("""
        #include <probelet.h>
        SYSCALL_ENTER(getpgid) { span_begin("turn"); }
        SYSCALL_EXIT(write) { span_end("turn"); }
    """)
    host.probelet("trace", "record", "-e", "./test.c", "--", "exported", "relay", 6)
    timeline = timeline_of(host)
    calls = sorted(timeline.find("X", "getpgid"), key=timeline.span)
    assert [call["args"]["fields"] for call in calls] == [{"pid": number} for number in range(1, 7)]
    assert {timeline.threads[call["tid"]] for call in calls} == {"exported"}
    assert len({call["tid"] for call in calls}) == 2
    assert all(call["dur"] > 0 and "result" in call["args"] for call in calls)
    assert len(timeline.find("i", "exit_group")) == 2
    assert [event["name"] for event in timeline.find("b")] == ["turn"] * 6


@pytest.mark.parametrize("events, category", [("syscalls:sys_enter_getpgid,syscalls:sys_exit_getpgid", "syscalls"),
                                              ("raw_syscalls:*", "raw_syscalls")])
def test_tracepoints_of_calls_pair_up(host, events, category):
    host.probelet("record", "-e", events, "--", "exported", "named", 3)
    timeline = timeline_of(host)
    recorded = [event for event in host.json("script").events if event["fields"].get("id", 121) == 121]
    assert [(call["cat"], timeline.span(call), call["args"]["ret"]) for call in timeline.find("X", "getpgid")] == [
        (category, (entry["time"], exit["time"]), exit["fields"]["ret"])
        for entry, exit in zip(recorded[::2], recorded[1::2])]
    assert len(recorded) == 6


def test_raw_calls_of_a_32_bit_program_have_its_names(host):
    host.probelet("record", "-e", "raw_syscalls:*", "--", "exported_32", "named", 3)
    assert [call["args"]["args"][0] for call in timeline_of(host).find("X", "getpgid")] == [1, 2, 3]


@pytest.mark.parametrize("guest", ["6.12"], indirect=True)
def test_each_cpu_has_a_track(guest, host):
    guest.probelet("record", "-a", "-e", "sched:sched_switch", "--", "exported", "relay", 20)
    timeline = timeline_of(host)
    switches = host.json("script").events
    for cpu in 0, 1:
        own = [event for event in switches if event["cpu"] == cpu]
        turns = [event for event in timeline.find("X") if timeline.threads[event["tid"]] == f"CPU {cpu}"]
        assert [(turn["name"], turn["args"]["tid"], timeline.span(turn)) for turn in turns] == [
            (end["fields"]["prev_comm"], end["fields"]["prev_pid"], (start["time"], end["time"]))
            for start, end in zip(own, own[1:]) if start["fields"]["next_pid"] == end["fields"]["prev_pid"] != 0]
        assert timeline.processes[turns[0]["pid"]] == "CPUs"
    # Not on each CPU: a turn that follows the recorder's own has no recorded start.
    assert timeline.find("X", "exported")


@pytest.mark.parametrize("guest", ["6.12"], indirect=True)
def test_the_schedulers_events_give_states_and_arrows(guest, host, perfetto):
    guest.probelet("record", "-a", "-e", "sched:sched_switch,sched:sched_waking", "--", "exported", "relay", 20)
    host.probelet("convert", "--to-pftrace", "timeline")
    trace = perfetto.load(host.folder / "timeline")
    events = host.json("script").events
    relay = {event["tid"] for event in events if event["comm"] == "exported"}
    switches = [event for event in events if event["event"] == "sched:sched_switch"]
    turns = {(end["fields"]["prev_pid"], start["time"], end["time"]) for cpu in (0, 1)
             for start, end in pairwise(event for event in switches if event["cpu"] == cpu)
             if start["fields"]["next_pid"] == end["fields"]["prev_pid"] in relay}
    assert len(relay) == 2 and turns == {(one.owner, one.start, one.end) for one in trace.slices("name = 'running'")
                                         if one.owner in relay and "perf_unfinished" not in one.args}
    wakings = {(event["tid"], event["time"], event["fields"].get("pid")) for event in events}
    arrows = [arrow[:3] for arrow in trace.arrows() if arrow[2] in relay]
    assert arrows and set(arrows) <= wakings
