"""trace --calls, and the kernel's functions as events. tests/workloads/call_trees.c and tests/programs/trees.* call."""
import errno
import re
import shutil

import pytest

from exports import Timeline
from rig import ROOT, JsonOutput

PROGRAMS = ROOT / "tests/programs"
LINE = re.compile(r" *\d+\.\d{3} \( *(\d+\.\d{3} ms)? *\): \S+/(\d+) (.*)")
ALL = ["--calls", "./app:t_*"]
KERNEL_WRITES = ["--calls", "ksys_write", "--calls", "vfs_write*", "--calls", "shmem_write_end"]
TEA = "tea\x1b[1m\""
LEFT = "? (no return seen)"
LEFT_ABOVE = "? (no return seen; left somewhere above)"
NO_PROCESS = "-1 ESRCH (No such process)"
JUMP_COUNTS = {"t_catch": (2, 0), "t_jump": (3, 3), "t_last": (2, 0)}
SHOP = [
    r't_handle(count: 2, item: "tea\x1b[1m\"") {',
    r'  t_total(order: {count=2, item="tea\x1b[1m\""}) {',
    r'    t_price(item: "tea\x1b[1m\"") = 80',
    "    t_log(number: 160) {",
    f"      getpgid(pid: -160) = {NO_PROCESS}",
    "    } t_log",
    "  } t_total = 160",
    '  t_price(item: "bag") = 30',
    "} t_handle = 190",
    f"getpgid(pid: -9) = {NO_PROCESS}",
    "+++ exited with 0 +++",
]


@pytest.fixture
def app(tmp_path, workload):
    """A private copy, because a probe reaches every process that runs its file."""
    shutil.copy(workload("call_trees"), tmp_path / "app")
    return lambda name: shutil.copy(workload(name), tmp_path / "app")


def bodies(text):
    """What follows comm/tid on each line, with its indentation and without the padding."""
    matches = [LINE.fullmatch(line) for line in text.splitlines()]
    assert all(matches), text
    return [re.sub(r"(?<=\S) +(?== )", " ", match[3]) for match in matches]


def tree(machine, *arguments):
    return bodies(machine.probelet("trace", "--no-syscalls", *arguments).stdout)


def calls(output):
    return [event for event in output.events if event["event"] == "probelet:call"]


def outline(events):
    return [(call["depth"], call["function"], *call["fields"].values(), call.get("result")) for call in events]


def grouped(events, key):
    return [[call for call in events if call[key] == value] for value in {call[key] for call in events}]


def counts(output):
    return {row["function"]: (row["calls"], row["untimed"]) for row in output.of_type("function")}


def check_nesting(events):
    """For the calls of one thread that all returned: each lies within its caller, and after the call before it."""
    waiting = []
    for call in events:
        end = call["time"] + call["duration"]
        while waiting and waiting[-1]["depth"] > call["depth"]:
            inner = waiting.pop()
            assert inner["depth"] == call["depth"] + 1
            assert call["time"] < inner["time"] and inner["time"] + inner["duration"] <= end
        assert not waiting or waiting[-1]["time"] + waiting[-1]["duration"] <= call["time"]
        waiting.append(call)
    assert {call["depth"] for call in waiting} == {0}


def test_a_tree_among_system_calls(host, app):
    text = host.probelet("trace", "-e", "getpgid", *ALL, "./app", "shop").stdout
    assert bodies(text) == SHOP
    has_duration = [bool(LINE.fullmatch(line)[1]) for line in text.splitlines()]
    assert has_duration == [not line.endswith(("{", "+++")) for line in SHOP]


def test_unoptimised_code_and_globs_that_overlap(host, app):
    app("call_trees_O0")
    globs = ["--calls", "./app:t_[pl]*", *ALL, "--calls", "./app:t_price"]
    assert bodies(host.probelet("trace", "-e", "getpgid", *globs, "./app", "shop").stdout) == SHOP


def test_json_has_a_call_at_its_end(host, app):
    output = host.json("trace", "-e", "getpgid", "-g", *ALL, "./app", "shop")
    assert outline(calls(output)) == [
        (2, "t_price", TEA, 80), (2, "t_log", 160, None), (1, "t_total", {"count": 2, "item": TEA}, 160),
        (1, "t_price", "bag", 30), (0, "t_handle", 2, TEA, 190)]
    assert [frame["symbol"] for frame in output.events[0]["stack"][:4]] == ["t_price", "t_total", "t_handle", "main"]
    assert output.summary["events"] == len(output.events) == 8
    check_nesting(calls(output))
    inside, log = output.events[1:3]
    assert log["time"] < inside["time"] and inside["time"] + inside["duration"] < log["time"] + log["duration"]


def test_a_scripts_events_and_depth(host, app, compiled):
    marks = compiled('#include <probelet.h>\nSYSCALL_EXIT(getpgid) { print("mark"); }', "marks")
    assert tree(host, "-e", marks, "--depth", 2, "--calls", "./app:t_*/depth=0,text=3/", "./app", "shop")[2:] == [
        '    marks:print("mark")', "  } t_total = 160", '  t_price(item: "bag") = 30', "} t_handle = 190",
        'marks:print("mark")']
    assert tree(host, "--depth", 1, *ALL, "./app", "down", 5) == ["t_down(n: 5) = 15"]


def test_deep_recursion(host, app):
    host.probelet("trace", "record", "--no-syscalls", *ALL, "./app", "down", 300)
    events = calls(host.json("trace", "-i", "perf.data"))
    assert outline(events) == [(300 - n, "t_down", n, n * (n + 1) // 2) for n in range(301)]
    check_nesting(events)
    assert tree(host, "-i", "perf.data")[300] == " " * 64 + "<300> t_down(n: 0) = 0"
    host.probelet("convert", "--to-perfetto", "timeline.json")
    timeline = Timeline(host.folder / "timeline.json")
    assert [(timeline.span(one), one["args"]) for one in timeline.find("X")] == [
        ((call["time"], call["time"] + call["duration"]), {"fields": call["fields"], "result": call["result"]})
        for call in events[-128:]]
    assert [(timeline.span(start)[0], timeline.span(end)[0], start["args"], end["args"])
            for start, end in zip(reversed(timeline.find("b")), timeline.find("e"), strict=True)] == [
        (call["time"], call["time"] + call["duration"], {"fields": call["fields"]}, {"result": call["result"]})
        for call in events[:-128]]


def test_perfetto_keeps_every_level_of_a_deep_recursion(host, app, perfetto):
    host.probelet("trace", "record", "--no-syscalls", *ALL, "./app", "down", 300)
    host.probelet("convert", "--to-pftrace", "timeline")
    assert [(one.start, one.end, one.depth, one.args)
            for one in perfetto.load(host.folder / "timeline").slices("category = 'function'")] == [
        (call["time"], call["time"] + call["duration"], level % 128,
         {"fields.n": 300 - level, "result": call["result"]})
        for level, call in enumerate(reversed(calls(host.json("trace", "-i", "perf.data"))))]


def test_tail_calls(machine, app):
    text = machine.probelet("trace", "-e", "u*", *ALL, "./app", "tail").stdout
    assert [re.sub("0x[0-9a-f]+", "ADDRESS", line) for line in bodies(text)] == [
        "t_first(n: 1) {", "  t_middle(n: 11) {", "    t_last(n: 22) = 23", "  } t_middle = 23", "} t_first = 23",
        "t_last(n: 5) = 6",
        "t_through(next: ADDRESS, n: 3) {", "  t_middle(n: 3) {", "    t_last(n: 6) = 7", "  } t_middle = 7",
        "} t_through = 7",
        "t_last(n: 7) = 8", "+++ exited with 0 +++"]


def test_longjmp(host, app):
    host.probelet("trace", "record", "--no-syscalls", *ALL, "./app", "jump")
    assert tree(host, "-i", "perf.data") == [
        "t_catch(n: 1) {", "  t_jump(n: 1) {", f"    t_jump(n: 0) = {LEFT}", f"  }} t_jump = {LEFT_ABOVE}",
        "  t_last(n: 1) = 2", "} t_catch = 3",
        "t_catch(n: 0) {", f"  t_jump(n: 0) = {LEFT}", "  t_last(n: 0) = 1", "} t_catch = 2"]
    for call in calls(host.json("trace", "-i", "perf.data")):
        assert call.get("unreturned", False) == ("duration" not in call) == (call["function"] == "t_jump")


def test_exceptions_and_overloads(host):
    host.run("g++", "-g", "-O2", "-o", "app", PROGRAMS / "trees.cc")
    assert tree(host, "--calls", "./app:shop::*", "./app") == [
        "shop::handle(count: -1) {", '  shop::price(item: "coffee", count: -1) {',
        f"    shop::check(count: -1) = {LEFT}", f"  }} shop::price = {LEFT_ABOVE}", "  shop::price(cents: 41) = 42",
        "} shop::handle = 142",
        "shop::handle(count: 2) {", '  shop::price(item: "coffee", count: 2) {', "    shop::check(count: 2) = 2",
        "  } shop::price = 12", "} shop::handle = 112"]


@pytest.mark.arch("x86_64")
def test_a_panic_in_rust(host):
    host.run("rustc", "-g", "-o", "app", PROGRAMS / "trees.rs")
    assert tree(host, "--calls", "./app:trees::t_check", "--calls", "./app:trees::t_handle", "./app") == [
        'trees::t_handle(item: "tea", count: -1) {', f"  trees::t_check(count: -1) = {LEFT}", "} trees::t_handle = 103",
        'trees::t_handle(item: "milk", count: 2) {', "  trees::t_check(count: 2) = 2", "} trees::t_handle = 6"]


@pytest.mark.arch("x86_64")
def test_each_goroutine_has_a_tree(host):
    host.run("go", "build", "-o", "app", PROGRAMS / "trees.go", timeout=300)
    functions = ["--calls", "./app:main.t_*[^0-9]"]
    host.probelet("trace", "record", "-e", "getpgid", *functions, "./app")
    events = calls(host.json("trace", "-i", "perf.data"))
    trees = {found[-1]["fields"]["n"]: found for found in grouped(events, "goroutine")}
    assert sorted(trees) == [1, 2, 3, 4]
    for n, found in trees.items():
        down = [(1 + 10 * n - k, "main.t_down", k, k * (k + 1) // 2) for k in range(10 * n + 1)]
        assert outline(found) == [(2, "main.t_panic", n, None), (1, "main.t_recover", n, n), *down,
                                  (0, "main.t_work", n, n + down[-1][-1])]
        assert found[0]["unreturned"]
        check_nesting(found[1:])
    expected = {"main.t_work": (4, 0), "main.t_recover": (4, 0), "main.t_panic": (4, 4), "main.t_down": (104, 0)}
    assert counts(host.json("trace", "-s", *functions, "./app")) == expected
    refusal = host.probelet("trace", "--no-inherit", *functions, "./app", check=False).stderr
    assert "all threads of a Go program" in refusal
    assert "use -p" in host.probelet("trace", "-i", "perf.data", "-t", trees[1][-1]["tid"]).stderr
    host.probelet("convert", "--to-perfetto", "timeline.json")
    timeline = Timeline(host.folder / "timeline.json")
    assert len(timeline.find("b")) == len(timeline.find("e")) == len(events)
    assert len({edge["id2"]["local"] for edge in timeline.find("b")}) == 4


def test_each_thread_has_a_tree(host, app):
    trees = grouped(calls(host.json("trace", "--no-syscalls", *ALL, "./app", "threads")), "tid")
    assert sorted(map(outline, trees)) == [
        [*((1 + n - k, "t_down", k, k * (k + 1) // 2) for k in range(n + 1)), (0, "t_work", n, n * (n + 1) // 2)]
        for n in range(3)]
    for found in trees:
        check_nesting(found)


def test_fork_exec_and_exit(host, app):
    child, parent = calls(host.json("trace", "--no-syscalls", *ALL, "./app", "fork"))
    assert outline([child, parent]) == [(None, "t_fork", 2), (0, "t_fork", 1)]
    assert "duration" in parent and "duration" not in child
    assert tree(host, *ALL, "./app", "leave", 0) == [f"t_leave(by_exec: 0) = {LEFT}"]
    assert tree(host, *ALL, "./app", "leave", 1) == [f"t_leave(by_exec: 1) = {LEFT}", "t_down(n: 0) = 0"]


def test_other_stacks(host, app):
    handler, seemingly, really = sorted(calls(host.json("trace", "--no-syscalls", *ALL, "./app", "signal")),
                                        key=lambda call: call["function"])
    assert (handler["function"], seemingly["unreturned"]) == ("t_log", True)
    assert (really["time"], really["result"], really["returned_after_all"]) == (seemingly["time"], 7, True)
    app("call_trees_switching")
    host.probelet("trace", "record", "--no-syscalls", *ALL, "./app", "switch")
    assert tree(host, "-i", "perf.data") == [
        "t_resume(n: 1) {", "  t_yield(n: 5) = ? (suspended or left)", "} t_resume = 1",
        "t_resume(n: 2) {", "   ... [continued]: t_yield(n: 5) = 6", "} t_resume = 2"]
    assert outline(calls(host.json("trace", "-i", "perf.data"))) == [
        (0, "t_resume", 1, 1), (1, "t_yield", 5, 6), (0, "t_resume", 2, 2)]


def test_attaching_and_leaving_in_mid_call(host, app):
    output = JsonOutput(host.sh("""
        mkfifo in out; exec 3<>in 4<>out
        ./app wait <&3 >&4 & app=$!
        read -r <&4
        probelet trace --format json --no-syscalls --calls './app:t_*' -p $app \
            sh -c 'for turn in 0 1; do printf x >&3; read -r line <&4; done'
        printf x >&3; wait $app
    """).stdout)
    assert outline(output.events) == [(0, "t_last", 0, 1), (1, "t_last", 1, 2), (0, "t_wait", 1, 3),
                                      (0, "t_wait", 2, None)]
    assert output.events[-1]["unfinished"] and "duration" not in output.events[-1]


def test_losses_are_counted_and_marked(host, app):
    count = 130000  # more than the spare rings hold too, which a run gets where its probes can be preempted
    output = host.json("trace", "-m", "32K", "--no-syscalls", *ALL, "./app", "flood", count)
    events = calls(output)
    returned = [call for call in events if "result" in call]
    entered = [call for call in events if call["depth"] is not None]
    assert 0 < output.summary["lost"] == 2 * (count + 1) - len(returned) - len(entered)
    sure = [call for call in events if "duration" in call and "lost_meanwhile" not in call]
    assert sure and all(call["function"] == "t_last" and call["result"] == call["fields"]["n"] + 1 for call in sure)
    assert [call["lost_meanwhile"] for call in entered if call["function"] == "t_flood"] == [True]


def test_duration_keeps_whole_slow_trees(host, app):
    output = host.json("trace", "-e", "getpgid", "--duration", 100, "-S", *ALL, "./app", "naps", 100)
    outermost = [call for call in calls(output) if call["depth"] == 0]
    assert (0, "t_nap", 100, 100) in outline(outermost)
    assert all(call["duration"] >= 100e6 for call in outermost)
    marks = [{"pid": -call["result"] - 1} for call in outermost]
    assert [fields for fields in output.fields("getpgid") if fields != {"pid": -9}] == marks
    assert counts(output) == {"t_nap": (len(outermost), 0), "t_log": (len(outermost), 0)}
    assert tree(host, "--duration", 10 ** 6, *ALL, "./app", "shop") == []


def test_duration_on_a_recording(host, app):
    host.probelet("trace", "record", "-e", "getpgid", *ALL, "./app", "shop")
    assert bodies(host.probelet("trace", "-i", "perf.data").stdout) == SHOP
    took = calls(host.json("trace", "-i", "perf.data"))[-1]["duration"]
    kept = bodies(host.probelet("trace", "-i", "perf.data", "--duration", (took - 1) / 1e6).stdout)
    assert [line for line in kept if "pid: -9" not in line] == SHOP[:9]
    assert calls(host.json("trace", "-i", "perf.data", "--duration", (took + 2) / 1e6)) == []
    assert tree(host, "-i", "perf.data", "--calls", "t_[hl]*") == [SHOP[0], "  t_log(number: 160)", SHOP[8]]


def test_a_slow_tree_that_is_printed_in_pieces(host, app):
    host.probelet("trace", "record", "--no-syscalls", *ALL, "./app", "down", 9000)
    whole = host.probelet("trace", "-i", "perf.data").stdout
    assert len(whole) > 2 << 20
    assert host.probelet("trace", "-i", "perf.data", "--duration", 0.001).stdout == whole


def test_the_timeline_nests_calls_and_system_calls(host, app):
    host.probelet("trace", "record", "-e", "getpgid", *ALL, "./app", "shop")
    host.probelet("convert", "--to-perfetto", "timeline.json")
    timeline = Timeline(host.folder / "timeline.json")
    assert [(one["name"], timeline.span(one), one["args"].get("result")) for one in timeline.find("X")] == [
        (event.get("function", "getpgid"), (event["time"], event["time"] + event["duration"]), event.get("result"))
        for event in host.json("trace", "-i", "perf.data").events[:-1]]


def test_the_kernel_counts(machine, app):
    output = machine.json("trace", "-s", "-m", "4K", *ALL, "./app", "jump")
    assert counts(output) == JUMP_COUNTS
    assert (output.events, output.summary["lost"]) == ([], 0)
    assert {row["name"]: row["calls"] for row in output.of_type("calls")}["execve"] == 1
    rows = {row["function"]: row for row in output.of_type("function")}
    for row in rows["t_catch"], rows["t_last"]:
        assert 0 < row["min"] <= row["max"] and row["total"] == row["min"] + row["max"]
    assert rows["t_last"]["total"] < rows["t_catch"]["total"]


def test_tables(host, app):
    assert counts(host.json("trace", "-s", "--duration", 10 ** 6, *ALL, "./app", "shop")) == {}
    slow = host.json("trace", "-s", "--duration", 100, "--calls", "./app:t_nap", "./app", "naps", 100)
    assert [row["min"] >= 100e6 for row in slow.of_type("function")] == [True]
    text = host.probelet("trace", "-s", "--no-syscalls", *ALL, "./app", "down", 9).stdout
    assert re.fullmatch(r"\s*Summary of functions:\n\n.*\n.*\n.*\n +10 +0( +\d+\.\d{3}){4}  t_down\n", text)
    host.probelet("trace", "record", *ALL, "./app", "jump")
    assert counts(host.json("trace", "-s", "-i", "perf.data")) == JUMP_COUNTS


@pytest.mark.parametrize("arguments, message", [
    (["--calls", "shop::*"], "needs the file that has these functions: FILE:shop::*"),
    (["--calls", "./app:"], "takes FILE:GLOB, or GLOB for the kernel"),
    (["--calls", "./app:t_log,t_nap"], "give it once for each"),
    (["--calls", "uprobe:./app:t_log"], "write --calls './app:t_log'"),
    (["--calls", "./app:t_lag"], "has no function 't_lag'"),
    (["--calls", "./app:call_trees.c:46"], "needs a function's start"),
    ([*ALL, "-C", "0"], "leave out -C"),
    (["--calls", "t_log"], "name its file: --calls FILE:t_log"),
    (["--calls", "sys_write"], "select it with -e write"),
    (["-e", "sched:sched_switch", *ALL, "--filter", "n == 1"], "--filter cannot select among the calls of --calls"),
    (["--depth", "2"], "--depth bounds the trees of --calls"),
    ([*ALL, "--depth", "0"], "not a number of levels"),
    ([*ALL, "--depth", "2", "-s"], "with --depth, use -S"),
    (["record", *ALL, "--duration", "1"], "give --duration to 'probelet trace -i'"),
])
def test_what_cannot_work_is_refused(host, app, arguments, message):
    result = host.probelet("trace", *arguments, "touch", "ran", check=False)
    assert result.status and message in result.stderr
    assert not (host.folder / "ran").exists()


def test_a_recording_selects_names_with_colons(host):
    host.run("g++", "-g", "-O2", "-o", "app", PROGRAMS / "trees.cc")
    host.probelet("trace", "record", "--calls", "./app:shop::*", "./app")
    output = host.json("trace", "-i", "perf.data", "--calls", "shop::h*")
    assert [event["function"] for event in output.events if "function" in event] == ["shop::handle"] * 2


def test_a_recording_without_those_calls_is_refused(host, app):
    host.probelet("trace", "record", "--calls", "./app:t_log", "./app", "shop")
    assert "matches 't_nap'" in host.probelet("trace", "-i", "perf.data", "--calls", "t_nap", check=False).stderr
    host.probelet("trace", "record", "true")
    assert "has no calls of functions" in host.probelet("trace", "-i", "perf.data", "--depth", 1, check=False).stderr


def test_kernel_functions_as_events(guest):
    events = ["kprobe:do_futex", "kprobe:vfs_falloc*/depth=1/", "kretprobe:vfs_fallocate", "kretprobe:vfs_writ[e]*"]
    output = guest.json("trace", "--no-syscalls", *(word for event in events for word in ("-e", event)),
                        "-e", "kprobe:vfs_write", "--filter", "count > 3 && file.f_pos < 100", "kernel_calls")
    [futex], [allocation] = output.fields("do_futex"), output.fields("kprobe:vfs_fallocate")
    assert (futex["op"], futex["val"], futex["val3"]) == (10, 3, 77)
    assert (allocation["mode"], allocation["offset"], allocation["len"]) == (1, -7, 9)
    assert allocation["file"]["f_pos"] == 15
    assert output.fields("kretprobe:vfs_fallocate") == [{"result": -errno.EINVAL}]
    assert output.fields("kretprobe:vfs_write") == [{"result": size} for size in (3, 5, 7)]
    assert [(fields["count"], fields["file"]["f_pos"]) for fields in output.fields("kprobe:vfs_write")] == [
        (5, 3), (7, 8)]
    assert output.summary["filtered"] == 1


def test_the_kernels_calls(guest, workload):
    shutil.copy(workload("kernel_calls"), guest.folder / "app")
    output = guest.json("trace", "--no-syscalls", "--calls", "./app:write", *KERNEL_WRITES, "./app")
    assert [(call["depth"], call["fields"].get("count", call["fields"].get("copied")), call["function"])
            for call in output.events if call["depth"]] == [
        (depth, size, function) for size in (3, 5, 7)
        for depth, function in [(3, "shmem_write_end"), (2, "vfs_write"), (1, "ksys_write")]]
    assert [call["result"] for call in output.events if call["depth"]] == [3] * 3 + [5] * 3 + [7] * 3
    check_nesting(output.events)


@pytest.mark.slow
def test_the_kernel_counts_its_own_calls(guest):
    assert counts(guest.json("trace", "--no-syscalls", "-s", *KERNEL_WRITES, "kernel_calls")) == {
        "ksys_write": (3, 0), "vfs_write": (3, 0), "shmem_write_end": (3, 0)}
