"""Both formats of timeline, as Perfetto's own engine reads them."""
import json
import struct
from collections import Counter
from itertools import accumulate

import pytest

from exports import recover
from perfdata import TRACEPOINT, USUAL, PerfData, tracepoint_format

# They share one engine, which takes a second to start.
pytestmark = pytest.mark.xdist_group("perfetto")

YEAR = 366 * 86400 * 10**9
S, D, Z, PREEMPTED = 1, 2, 0x20, 0x100
IN_INTERRUPT = 0x08


@pytest.fixture
def load(perfetto, tmp_path, native):
    """load(format, OPTION...) converts perf.data, and gives the engine with that in it."""
    def convert(kind="pftrace", *options):
        perfetto.notes = native.probelet("convert", "-f", f"--to-{kind}", kind, *options).stderr
        perfetto.origin = 0
        if kind == "perfetto":
            perfetto.origin = json.loads((tmp_path / kind).read_text()).get("timeOrigin", 0) * 1000
        return perfetto.load(tmp_path / kind)

    return convert


def check_times(trace, kind, found, expected):
    """Lists of (key, start, end). This version of the engine rounds a duration in JSON down, by up to 1 ns."""
    assert [(key, trace.origin + start) for key, start, _ in found] == [(key, start) for key, start, _ in expected]
    errors = {trace.origin + one[2] - other[2] for one, other in zip(found, expected)}
    assert errors <= ({0, -1} if kind == "perfetto" else {0})


def stack_of(one):
    return [symbol for key, symbol in one.args.items() if key.startswith("perf_stack") and key.endswith(".symbol")]


def check_stack(names, event):
    """The kernel's names are left out: those of BPF programs change as other tests load theirs."""
    for name, frame in zip(names, event["stack"], strict=True):
        assert name == frame["symbol"] or not frame["symbol"] or not frame["dso"].startswith("/")


class Tracepoints(PerfData):
    """A recording of every task. Each event is a list of fields: NAME for an int, or NAME[SIZE] for text."""

    def __init__(self, events, has=()):
        super().__init__(has=[*USUAL, "raw", *has])
        self.layouts = []
        for number, (name, fields) in enumerate(events.items(), 1):
            sizes = [int(field.rstrip("]").partition("[")[2] or 4) for field in fields]
            lines = [f"{'char' if '[' in field else 'int'} {field};\toffset:{offset};\tsize:{size};\tsigned:1"
                     for field, size, offset in zip(fields, sizes, accumulate(sizes, initial=8))]
            self.event(name, TRACEPOINT, number, tracepoint_format(name.partition(":")[2], number, lines))
            self.layouts.append("".join(f"{size}s" if "[" in field else "i" for field, size in zip(fields, sizes)))

    def hit(self, event, time, tid, *values, flags=0, **parts):
        raw = struct.pack("<HBBi" + self.layouts[event], event + 1, flags, 0, tid, *values)
        self.sample(event, time=time, tid=tid, raw=raw, **parts)


def test_a_scripts_marks_and_events(host, script, load):
    script("""
        #include <probelet.h>
        EVENT(step) { int number; double third; };
        SYSCALL_ENTER(getpgid, int step)
        {
            struct step *event = scratch(step);

            event->number = -step;
            *(u64 *)&event->third = 0x3fd5555555555555;
            submit(step, event);
            counter("depth", 3 - step);
            if (step == 1) span_begin("outer");
            if (step == 2) { span_begin("inner"); print("step %d\\n", step); }
            if (step == 3) { span_end("inner"); span_begin("crossing"); }
            if (step == 4) span_end("outer");
            if (step == 5) span_end("crossing");
        }
    """)
    host.probelet("record", "-e", "test.c", "--", "exported", "named", 5)
    events = host.json("script").events
    steps = [event for event in events if event["event"] == "test:step"]
    counts = [event for event in events if "value" in event["fields"]]
    times = {(event["event"].rpartition("_")[2], event["fields"].get("name")): event["time"] for event in events}
    assert len(events) == 5 + 5 + 6 + 1
    for kind in "pftrace", "perfetto":
        trace = load(kind)
        assert [(trace.origin + one.start, one.owner, one.args) for one in trace.slices("category = 'event'")] == [
            (event["time"], event["tid"], {"number": -number, "third": 1 / 3, "perf_cpu": event["cpu"]})
            for number, event in enumerate(steps, 1)]
        check_times(trace, kind, [(one.name, one.start, one.end) for one in trace.slices("category = 'span'")],
                    [(name, times["begin", name], times["end", name]) for name in ("outer", "inner", "crossing")])
        assert trace.query(f"""select {trace.origin} + ts, value from counter
                               join counter_track on counter_track.id = track_id where name glob 'depth*'""") == [
            (event["time"], 3 - step) for step, event in enumerate(counts, 1)]
        assert [one.name for one in trace.slices("category = 'print'")] == ["step 2"]
        [(name,)] = trace.query(f"select name from thread where tid = {steps[0]['tid']}")
        assert recover(name) == b'\xff"\n\x1b\\x41\xc3\xa9\xe2\x82'


def test_system_calls_and_command_lines_of_trace(host, load):
    command = "exported relay 20; /bin/echo one 'two words' >/dev/null; :"
    host.probelet("trace", "record", "--", "sh", "-c", command)
    calls = [event for event in host.json("trace", "-i", "perf.data").events if "result" in event]
    for kind in "pftrace", "perfetto":
        trace = load(kind)
        found = trace.slices("category = 'syscall' and name = 'getpgid'")
        check_times(trace, kind, [((one.owner, one.args["fields.pid"]), one.start, one.end) for one in found],
                    [((call["tid"], call["fields"]["pid"]), call["time"], call["time"] + call["duration"])
                     for call in calls if call["event"].endswith("getpgid")])
        assert len(found) == 20
        assert Counter((one.owner, one.args["result"]) for one in trace.slices("category = 'syscall'")
                       if "result" in one.args) == Counter((call["tid"], call["result"]) for call in calls)
        assert [one.name for one in trace.slices("category = 'process'")] == [
            f"sh -c {command}", "exported relay 20", "exported relay 20", "/bin/echo one two words"]


def test_processes_live_from_fork_to_exit(host, load):
    command = "/bin/true 1; sh -c '/bin/true 2; :'; :"
    host.probelet("record", "-e", "execs", "--", "sh", "-c", command)
    pids = [event["pid"] for event in host.json("script").events]
    lines = [f"sh -c {command}", "/bin/true 1", "sh -c /bin/true 2; :", "/bin/true 2"]
    parents = [pids[0], pids[0], pids[2]]
    times = {}
    for line in host.run("perf", "script", "-i", "perf.data", "--ns", "-F", "time", "--show-task-events").lines:
        time, _, record = line.partition(": PERF_RECORD_")
        if record.startswith(("FORK", "EXIT")):
            times[record[:4], int(record[5:].partition(":")[0])] = int(time.replace(".", ""))
    for kind in "perfetto", "pftrace":
        trace = load(kind)
        root, *children = trace.slices("category = 'process'")
        assert (root.name, root.owner, root.args) == (lines[0], pids[0], {"perf_began_earlier": True})
        assert [(one.name, one.owner, trace.origin + one.start, trace.origin + one.end, one.args)
                for one in children] == [(line, pid, times["FORK", pid], times["EXIT", pid], {"parent": parent})
                                         for line, pid, parent in zip(lines[1:], pids[1:], parents)]
    assert trace.query("""select one.pid, one.cmdline, parent.pid, one.start_ts from process one
                          join process parent on parent.upid = one.parent_upid where one.start_ts order by 4""") == [
        (pid, line, parent, times["FORK", pid]) for line, pid, parent in zip(lines[1:], pids[1:], parents)]
    assert "only a name" not in trace.notes
    assert [one.name for one in load("pftrace", "--pid", pids[2]).slices("category = 'process'")] == [lines[2]]

    host.probelet("record", "-e", "page-faults", "--", "sh", "-c", command)
    trace = load()
    assert [one.name for one in trace.slices("category = 'process'")] == [lines[0], "true", "sh", "true"]
    assert "3 of the processes have only a name" in trace.notes


def test_a_reused_pid_is_another_process_and_the_last_thread_ends_it(tmp_path, load):
    data = Tracepoints({"test:step": ["number"]})
    data.comm(1, b"init")
    for start, name in (100, b"first"), (200, b"second"):
        data.fork(7, 1, start)
        data.comm(7, name, time=start + 1)
        data.fork(8, 7, start + 2, pid=7)
        data.hit(0, start + 3, 7, start)
        data.exit(7, start + 4)
        data.hit(0, start + 5, 8, start + 1, pid=7)
        data.exit(8, start + 6, pid=7)
    data.save(tmp_path / "perf.data")
    for kind in "perfetto", "pftrace":
        trace = load(kind)
        assert [one[:3] for one in trace.slices("category = 'process'")] == [("first", 100, 106), ("second", 200, 206)]
    assert trace.query("""select extract_arg(slice.arg_set_id, 'debug.number'), tid, process.name, process.start_ts
                          from slice join thread_track on thread_track.id = track_id join thread using (utid)
                          join process using (upid) order by ts""") == [
        (100, 7, "first", 100), (101, 8, "first", 100), (200, 7, "second", 200), (201, 8, "second", 200)]


def test_times_are_exact_after_a_year(tmp_path, load):
    data = Tracepoints({"syscalls:sys_enter_sync": [], "syscalls:sys_exit_sync": ["ret"]})
    expected = [("sync", YEAR + 1001 * number, YEAR + 1002 * number) for number in range(1, 200)]
    for _, start, end in expected:
        data.hit(0, start, 7)
        data.hit(1, end, 7, 0)
    data.save(tmp_path / "perf.data")
    for kind in "pftrace", "perfetto":
        trace = load(kind)
        check_times(trace, kind, [one[:3] for one in trace.slices("category = 'syscalls'")], expected)
    # Newer engines, and all other viewers, read a time as a double.
    events = json.loads((tmp_path / "perfetto").read_text())["traceEvents"]
    assert [trace.origin + round(event["ts"] * 1000) for event in events if event["ph"] == "X"] == [
        start for _, start, _ in expected]


def test_slices_that_start_together_keep_their_own_ends(tmp_path, load):
    data = Tracepoints({"raw_syscalls:sys_enter": ["id"], "raw_syscalls:sys_exit": ["id", "ret"],
                        "syscalls:sys_enter_sync": [], "syscalls:sys_exit_sync": ["ret"]})
    for event, time, *values in (0, 10, 999), (2, 10), (3, 20, 0), (1, 30, 999, 0), (0, 30, 999), (1, 30, 999, 0):
        data.hit(event, time, 7, *values)
    data.save(tmp_path / "perf.data")
    assert sorted(one[:3] for one in load().slices("category glob '*syscalls'")) == [
        ("sync", 10, 20), ("syscall", 10, 30), ("syscall", 30, 30)]


def test_samples_have_their_stacks(host, load):
    host.probelet("record", "-g", "-e", "page-faults/period=1/,cpu-clock/period=100000/,syscalls:sys_enter_getpgid",
                  "--", "exported", "relay", 200)
    events = host.json("script").events
    samples = [event for event in events if "getpgid" not in event["event"]]
    trace = load()
    found = trace.samples()
    samples.sort(key=lambda event: (event["time"], event["tid"]))
    assert [one[:3] for one in found] == [(event["time"], event["tid"], event["cpu"]) for event in samples]
    for (*_, frames), event in zip(found, samples):
        check_stack(frames, event)
    assert any("main" in frames for *_, frames in found)
    periods = Counter()
    for event in samples:
        periods[event["event"], event["cpu"]] += event["period"]
    assert {(name, cpu): total for name, cpu, total in trace.query("""
        select name, cpu, max(value) from counter join perf_counter_track on perf_counter_track.id = track_id
        group by 1, 2""")} == periods
    calls = [event for event in events if "getpgid" in event["event"]]
    assert len(calls) == 200
    for one, event in zip(trace.slices("category = 'event'"), calls, strict=True):
        check_stack(stack_of(one), event)


def test_an_event_with_two_integers_takes_at_most_30_bytes(host, script, load):
    script("""
        #include <probelet.h>
        EVENT(pair) { int number; u32 noise; };
        SYSCALL_ENTER(getpgid, int number) { emit(pair, .number = number, .noise = bpf_get_prandom_u32()); }
    """)
    host.probelet("record", "-m", "4M", "-e", "test.c", "--", "exported", "relay", 5000)
    pairs = host.json("script").fields("pair")
    assert len(pairs) == 5000
    assert load().query("""select extract_arg(arg_set_id, 'debug.number'), extract_arg(arg_set_id, 'debug.noise')
                           from slice where name = 'test:pair' order by ts""") == [
        (pair["number"], pair["noise"]) for pair in pairs]
    assert (host.folder / "pftrace").stat().st_size <= 30 * len(pairs)


def test_names_survive_when_their_table_starts_anew(tmp_path, load):
    """The texts are half as much again as the table may hold."""
    data = Tracepoints({"test:text": ["text[60000]"]}, has=["callchain"])
    data.event("cpu-clock")
    for number in range(400):
        data.mmap(7, 0x10000 * (number + 1), 0x1000, b"/nowhere/%d" % (number % 50), time=10 * number + 1)
        data.hit(0, 10 * number + 2, 7, b"%059000d" % number, callchain=[])
        data.sample(1, time=10 * number + 3, tid=7, raw=b"", callchain=[2**64 - 512, 0x10000 * (number + 1)])
    data.save(tmp_path / "perf.data")
    trace = load()
    assert trace.query("""select name, cast(extract_arg(arg_set_id, 'debug.text') as int) from slice
                          where category = 'event' order by ts""") == [("test:text", number) for number in range(400)]
    assert trace.samples() == [(10 * number + 3, 7, 0, [f"[{number % 50}]"]) for number in range(400)]
    assert trace.query("select count(*) from thread where tid = 7") == [(1,)]


@pytest.mark.parametrize("offset", [0, 1000], ids=["plain", "in a pid namespace"])
def test_states_and_wakers_from_the_schedulers_tracepoints(tmp_path, load, offset):
    data = Tracepoints({"sched:sched_switch": ["prev_comm[16]", "prev_pid", "next_pid", "prev_state"],
                        "sched:sched_waking": ["pid"]})

    def switch(time, cpu, previous, state, following):
        data.hit(0, time, previous, b"name", previous and previous + offset, following and following + offset, state,
                 cpu=cpu)

    switch(10, 0, 0, 0, 7)
    switch(11, 1, 0, 0, 8)
    switch(20, 0, 7, S, 0)
    data.hit(1, 30, 8, 7 + offset, cpu=1)
    switch(35, 0, 0, 0, 7)
    switch(40, 1, 8, D, 0)
    data.hit(1, 50, 7, 8 + offset, cpu=0, flags=IN_INTERRUPT)
    switch(55, 0, 7, PREEMPTED, 8)
    switch(60, 0, 8, S, 7)
    switch(65, 1, 0, 0, 8)
    switch(70, 1, 8, Z, 0)
    switch(75, 0, 7, S, 0)
    # The switch away from this one is missing, so it has no state.
    data.comm(10, b"unseen", time=76)
    switch(76, 1, 0, 0, 10)
    switch(78, 1, 0, 0, 0)
    data.lost(3, time=80)
    data.hit(1, 90, 0, 9 + offset)
    data.save(tmp_path / "perf.data")
    trace = load()
    states = trace.slices("category = 'state'")
    assert [(*one[:3], one.args) for one in states if one.owner == 7] == [
        ("running", 10, 20, {"cpu": 0}), ("blocked", 20, 30, {}), ("runnable", 30, 35, {}),
        ("running", 35, 55, {"cpu": 0}), ("runnable", 55, 60, {}), ("running", 60, 75, {"cpu": 0}),
        ("blocked", 75, 90, {"perf_unfinished": True, "perf_lost_meanwhile": True})]
    assert [one[:3] for one in states if one.owner != 7] == [
        ("running", 11, 40), ("blocked: uninterruptible", 40, 50), ("runnable", 50, 55), ("running", 55, 60),
        ("blocked, then runnable", 60, 65), ("running", 65, 70)]
    assert trace.arrows() == [(8, 30, 7, 35, "running")]
    assert trace.query("""select track.name, ts, ts + dur from slice join track on track.id = track_id
                          where category = 'sched' order by ts""") == [
        ("CPU 0", 10, 20), ("CPU 1", 11, 40), ("CPU 0", 35, 55), ("CPU 0", 55, 60), ("CPU 0", 60, 75),
        ("CPU 1", 65, 70)]
    assert len(trace.slices("category = 'event'")) == 15
    assert [(one.name, one.args) for one in trace.slices("category in ('lost', 'summary')")] == [
        ("lost events", {"count": 3, "cpu": 0}),
        ("summary", {"type": "summary", "events": 15, "lost": 3, "filtered": 0})]


def test_states_and_wakers_of_a_wall_clock_recording(host, load):
    host.probelet("record", "--wall", "--", "sh", "-c", "exported relay 100; sleep 0.02 && :")
    output = host.json("script")
    events = [event for event in output.events if event["event"].startswith("wall:")]
    trace = load()
    assert Counter((one.name, one.start) for one in trace.slices("category = 'event'")) == Counter(
        (event["event"], event["time"]) for event in events)
    assert len(trace.samples()) == len(output.events) - len(events)

    states = trace.slices("category = 'state'")
    owners = {one.owner for one in states}
    assert len(owners) == 4
    for tid in owners:
        own = [one for one in states if one.owner == tid]
        assert [one.end for one in own[:-1]] == [one.start for one in own[1:]]
    changes = {(event["tid"], event["time"]): event for event in events}
    waits = [one for one in states if one.name.startswith("blocked")]
    for wait in waits:
        block = changes[wait.owner, wait.start]
        assert wait.name == "blocked: " + block["fields"]["reason"]
        check_stack(stack_of(wait), block)
    assert "blocked: pipe" in {wait.name for wait in waits}

    arrows = trace.arrows()
    runs = [one for one in states if one.name == "running"]
    expected = [(wait.args["waker_tid"], wait.end, wait.owner,
                 min(run.start for run in runs if run.owner == wait.owner and run.start >= wait.end), "running")
                for wait in waits if wait.args.get("woken_by") == "target"]
    assert expected and set(expected) <= set(arrows)
    assert all(changes[wait.owner, wait.end]["fields"]["waker_tid"] == wait.args["waker_tid"]
               for wait in waits if "waker_tid" in wait.args)
    assert "sleep 0.02" in [one.name for one in trace.slices("category = 'process'")]
    assert len(trace.slices("name = 'starts'")) == 3 and len(arrows) == len(trace.slices("category = 'waker'"))

    # A selection leaves the states as they were, from the first change in it to its end.
    tid = next(wait.owner for wait in waits if wait.name == "blocked: pipe")
    own = [one[:3] for one in states if one.owner == tid]
    start, end = own[1][1], own[-1][1] + 1
    window = ",".join(f"{time // 10**9}.{time % 10**9:09}" for time in (start, end))
    chosen = load("pftrace", "--tid", tid, "--time", window).slices("category = 'state'")
    assert [one[:3] for one in chosen[:len(own) - 2]] == own[1:-1] and chosen[-1].end <= end
    trace = load("pftrace", "--event", "wall:block")
    assert "no thread states" in trace.notes and not trace.slices("category = 'state'")


def test_the_new_option_takes_no_abbreviation_away(native, tmp_path):
    data = Tracepoints({"test:step": []})
    data.hit(0, 1, 7)
    data.save(tmp_path / "perf.data")
    assert native.probelet("convert", "--to-p", "-", check=False).status == 2
    assert native.probelet("convert", "--to-pe", "-").raw.startswith(b"{")
    assert native.probelet("convert", "--to-pp", "-").raw.startswith(b"\x1f\x8b")
