"""hold_events(), keep_events() and drop_events(), and the toolbox's slow_requests. tests/workloads/served.c serves."""
import re
import textwrap
from collections import Counter

import pytest

from rig import ROOT

MILLISECOND = 1_000_000
# A workload gives its orders with getsid(), so that no clock decides what is slow.
OBEYS = """
    SYSCALL_ENTER(getsid, int order)
    {
        if (order == 1)
            hold_events();
        else if (order == 2)
            keep_events();
        else if (order == 3)
            drop_events();
    }
"""
STEPS = "#include <probelet.h>\nEVENT(step) { int pid; };" + OBEYS + """
    SYSCALL_ENTER(getpgid, int pid) { emit(step, .pid = pid); }
    SYSCALL_ENTER(getpriority) { snapshot(); }
"""
ORDERS = """
import ctypes, os, signal, sys, threading, time
libc = ctypes.CDLL(None)
hold, keep, drop = (lambda order=order: libc.getsid(order) for order in (1, 2, 3))
step = libc.getpgid

def in_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()

def wait_until(condition):
    while not condition():
        time.sleep(0.005)

def is_printed(text):
    return text in open("out").read()
"""


def program(host, text):
    (host.folder / "app.py").write_text(ORDERS + textwrap.dedent(text))
    return ["--", "/usr/bin/python3", "-IS", "app.py"]


def run_to_file(host, *arguments):
    """So that the program can wait for what has been printed."""
    host.probelet("run", "--format", "json", "-o", "out", *arguments)
    return host.run("cat", "out").json()


def steps(output):
    return [fields["pid"] for fields in output.fields("step")]


def statistics(output):
    return {each["kind"]: each["count"] for each in output.summary.get("statistics", [])}


def is_in_order(output):
    times = [event["time"] for event in output.events]
    return times == sorted(times)


def test_of_a_million_requests_only_the_slow_ones_are_recorded(host, compiled):
    host.probelet("record", "-m", "128M", "-e", compiled(STEPS), "-e", "syscalls:sys_enter_getpgid", "--",
                  "served", "many", 1_000_000, 10_000)
    output = host.json("script")
    slow = Counter({number: 3 for number in range(10_000, 1_000_001, 10_000)})
    assert Counter(steps(output)) == Counter(fields["pid"] for fields in output.fields("sys_enter_getpgid")) == slow
    assert output.summary == {"type": "summary", "events": 600, "lost": 0, "filtered": 2 * 999_900}
    assert is_in_order(output)
    assert len(host.run("perf", "script", "-i", "perf.data", "-F", "event").lines) == 600


def test_holds_nest_and_belong_to_one_thread(host, compiled):
    output = host.json("run", compiled(STEPS), *program(host, """
        drop(); keep(); step(1)
        hold(); step(2); hold(); step(3); drop(); step(4); keep()
        hold(); step(5); hold(); step(6); keep(); step(7); drop()
        hold(); step(-1); hold(); step(-2); drop(); step(-3)
        in_thread(lambda: (step(8), hold(), step(9), keep(), drop()))
        if not os.fork():
            step(10); drop(); os._exit(0)
        os.wait(); step(-4); drop()
        in_thread(lambda: (hold(), step(11)))
        hold(); step(-5)
        step_and_drop = "import os, ctypes; os.getpgid(0); ctypes.CDLL(None).getsid(3)"
        os.execv(sys.executable, [sys.executable, "-ISc", step_and_drop])
    """))
    assert steps(output) == list(range(1, 12)) and is_in_order(output)
    assert (output.summary["filtered"], statistics(output)) == (6, {"unended_holds": 1})
    assert "1 of the holds were kept because nothing ended them" in output.stderr


def test_a_hold_that_is_open_when_the_run_ends_is_kept(host, compiled):
    stops = compiled(STEPS + "SYSCALL_ENTER(sched_yield) { stop(); }")
    output = host.json("run", stops, *program(host, "hold(); step(1); os.sched_yield(); time.sleep(60)"))
    assert (steps(output), statistics(output)) == ([1], {"unended_holds": 1})


def test_what_a_dropped_hold_defined_still_serves(host, compiled):
    """The name, the mappings and the stack's id all first appear in a hold that is dropped."""
    stacks = compiled("#include <probelet.h>" + OBEYS + """
        COUNTS(calls, as_stack);
        EVENT(step) { int pid; as_stack at; };
        SYSCALL_ENTER(getpgid, int pid) { emit(step, pid, user_stack()); count_add(calls, user_stack(), 1); }
    """)
    (host.folder / "library.c").write_text("int getpgid(int);\nint from_library(int pid) { return getpgid(pid) + 1; }")
    host.run("cc", "-shared", "-fPIC", "library.c", "-o", "library.so")
    host.probelet("record", "-g", "-e", stacks, *program(host, """
        for number, end in (-1, drop), (1, keep):
            hold()
            if number < 0:
                libc.prctl(15, b"renamed")
                library = ctypes.CDLL("./library.so")
            library.from_library(number)
            end()
    """))
    output = host.json("script")
    [event] = output.events
    assert (event["comm"], event["fields"]["pid"], output.summary["filtered"]) == ("renamed", 1, 1)
    for stack in event["stack"], event["fields"]["at"]:
        assert any((frame["symbol"] or "").startswith("from_library") for frame in stack)
    assert sum(entry["value"] for entry in output.maps["calls"]["entries"]) == 2


@pytest.mark.parametrize("stacks", [[], ["-g"]], ids=["plain", "stacks"])
def test_a_script_with_no_events_holds_samples(host, compiled, stacks):
    result = host.probelet("record", "-m", "64M", "-d", *stacks, "-e", "page-faults/period=1/u", "-e",
                           compiled("#include <probelet.h>" + OBEYS), *program(host, """
        import mmap
        memory = mmap.mmap(-1, 30 * mmap.PAGESIZE)
        began = time.monotonic_ns()
        for page in range(30):
            hold(); memory[page * mmap.PAGESIZE] = 1; (drop if page % 10 else keep)()
        print(ctypes.addressof(ctypes.c_char.from_buffer(memory)), mmap.PAGESIZE, began, time.monotonic_ns())
    """))
    start, size, began, ended = map(int, result.stdout.split())
    pages = [(int(event["addr"], 16) - start) // size for event in host.json("script").events
             if began < event["time"] < ended]
    assert [page for page in pages if 0 <= page < 30] == [0, 10, 20]


def test_lost_marks_drop_nothing_that_was_to_be_kept(host, compiled):
    """The end of a hold that is kept is lost, and so is the beginning of the next, whose drop then arrives."""
    output = run_to_file(host, "-m", "64K", compiled(STEPS), *program(host, """
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        tracer = os.getppid()
        os.kill(tracer, signal.SIGSTOP)
        wait_until(lambda: open(f"/proc/{tracer}/stat").read().split()[2] == "T")
        step(1); hold()
        for _ in range(5000):
            step(2)
        for _ in range(10):
            keep(); hold()
        os.kill(tracer, signal.SIGCONT)
        wait_until(lambda: is_printed('"pid":1}'))
        step(3); drop()
        wait_until(lambda: is_printed('"lost"'))
        hold(); step(-1); drop(); step(4)
    """))
    seen = Counter(steps(output))
    assert (seen[1], seen[-1], seen[4], output.summary["filtered"]) == (1, 0, 1, 1)
    assert seen[2] > 1000 and output.summary["events"] + output.summary["lost"] == 5003
    assert statistics(output)["lost_hold_marks"] >= 19


def test_a_hold_that_lasts_too_long_is_kept_whole(host, compiled):
    output = run_to_file(host, compiled(STEPS), *program(host, """
        start = time.monotonic()
        hold(); step(1); in_thread(lambda: step(2))
        wait_until(lambda: is_printed('"pid":2}'))
        assert time.monotonic() - start > 5
        hold(); step(3); drop(); step(4); drop()
        hold(); step(-1); drop()
    """))
    assert (steps(output), output.summary["filtered"], statistics(output)) == ([1, 2, 3, 4], 1, {"outgrown_holds": 1})


@pytest.mark.parametrize("flood, kept, counts", [("each_dropped", [], {}), ("all_held", [1, 2], {"outgrown_holds": 1})])
def test_only_what_still_waits_counts_against_the_size(host, compiled, flood, kept, counts):
    large = compiled(STEPS + """
        EVENT(large) { char text[30000]; };
        SYSCALL_ENTER(getppid) { submit(large, scratch(large)); }
    """)
    host.probelet("record", "-z", "-m", "128M", "-e", large, *program(host, f"""
        all_held = lambda: [os.getppid() for _ in range(2500)]
        each_dropped = lambda: in_thread(lambda: [(hold(), os.getppid(), drop()) for _ in range(2500)])
        hold(); step(1); {flood}(); step(2); drop()
    """))
    output = host.json("script", "--event", "step")
    assert (steps(output), statistics(output), output.summary["lost"]) == (kept, counts, 0)
    assert output.summary["events"] + output.summary["filtered"] == 2502


def test_a_snapshot_waits_for_a_hold_that_began_before_it(host, compiled):
    host.probelet("record", "--flight", "1M", "-e", compiled(STEPS), *program(host, """
        hold(); step(-1); drop()
        hold(); step(1); in_thread(lambda: (step(2), os.getpriority(os.PRIO_PROCESS, 0))); time.sleep(0.3); keep()
    """))
    assert steps(host.json("script", "-i", "perf.data.1")) == [1, 2]


@pytest.mark.parametrize("probes, shown", [
    (OBEYS, "getsid 1, getpgid 5, getsid 2, getsid 3, getpgid 6"),
    (OBEYS.replace("ENTER(getsid,", "EXIT(getsid, long result,"), "getsid 1, getpgid 5, getsid 2, getsid 1, getpgid 6"),
], ids=["at-entries", "at-exits"])
def test_trace_shows_a_call_whole_or_not_at_all(host, compiled, probes, shown):
    host.probelet("trace", "-o", "out", "-e", "getsid,getpgid", "-e", compiled("#include <probelet.h>" + probes),
                  *program(host, "hold(); step(5); keep(); hold(); step(-1); drop(); step(6)"))
    lines = [line for line in (host.folder / "out").read_text().splitlines() if "get" in line]
    assert ", ".join(" ".join(re.search(r"(get\w+)\(pid: (\d+)\) += ", line).groups()) for line in lines) == shown


def test_a_call_that_crosses_the_edge_of_a_dropped_hold_is_whole(host, compiled):
    inside = compiled("""
        #include <probelet.h>
        TRACEPOINT(signal, signal_generate) { if (args->sig == 23) hold_events(); if (args->sig == 28) drop_events(); }
    """)
    host.probelet("trace", "-o", "out", "-e", "kill,getpgid", "-e", inside, *program(host, """
        os.kill(os.getpid(), signal.SIGURG); step(-1); os.kill(os.getpid(), signal.SIGWINCH)
    """))
    text = (host.folder / "out").read_text()
    assert re.findall(r"kill\(pid: \d+, sig: (\w+)\) += 0", text) == ["SIGURG", "SIGWINCH"] and "getpgid" not in text


@pytest.mark.parametrize("machine", ["host", "6.1"], indirect=True)
def test_slow_requests(machine, compiled, workload):
    script = compiled(ROOT / "examples/slow_requests.c", "slow_requests") if machine.is_guest else "slow_requests"
    result = machine.probelet("record", "-g", "-e", script, "--param", f"file={workload('served')}", "--param",
                              "function=handle", "--param", "min_ms=100", "-e", "syscalls:sys_enter_getpgid", "--",
                              "served", "timed", 120)
    took = dict(map(int, line.split()) for line in result.lines)
    output = machine.json("script")
    # A loaded machine can make any request slow. Then its own clock has seen that too.
    kept = [fields["pid"] for fields in output.fields("sys_enter_getpgid")]
    assert [number for number in kept if number in (3, 6, 9) or took.get(number, 0) < 100 * MILLISECOND] == [
        3, 61, 6, 62, 9]
    assert len(output.fields("span_begin")) == len(output.fields("span_end")) + 1 == len(kept)
    assert sum(fields["took"] >= 120 * MILLISECOND for fields in output.fields("slow")) >= 2
    assert output.summary["filtered"] == 3 * (14 - len(kept)) and is_in_order(output)
    assert (statistics(output)["unended_holds"], statistics(output)["unreturned_calls"]) == (1, 1)


def test_trees_of_calls_stay_whole(host, workload):
    served = workload("served")
    result = host.probelet("trace", "-o", "out", "--calls", f"{served}:handle", "--calls", "libc.so.6:syscall", "-e",
                           "getpgid", "-e", "slow_requests", "--param", f"file={served}", "--param", "function=handle",
                           "--param", "min_ms=100", "--", "served", "timed", 120)
    took = dict(map(int, line.split()) for line in result.lines)
    text = (host.folder / "out").read_text()
    kept = [int(number) for number in re.findall(r"getpgid\(pid: (\d+)\) += ", text)]
    assert [number for number in kept if number in (3, 6, 9) or took.get(number, 0) < 100 * MILLISECOND] == [
        3, 61, 6, 62, 9]
    assert text.count("} syscall") == len(kept) and text.count("no return seen") == 1


def test_a_hold_needs_a_thread(host, script):
    result = host.probelet("run", script("#include <probelet.h>\nINTERVAL(100) { drop_events(); }"), "--", "true",
                           check=False)
    assert result.status and "test.c:2: a hold belongs to a thread" in result.stderr


def test_a_go_function_is_refused(host):
    (host.folder / "app.go").write_text("package main\nfunc main() {}")
    host.run("go", "build", "-o", "app", "app.go")
    result = host.probelet("run", "slow_requests", "--param", "file=./app", "--param", "function=main.main", "--",
                           "./app", check=False)
    assert result.status and "cannot hold events in a Go function" in result.stderr


def test_a_released_script_may_have_these_names(host, compiled):
    own = compiled("""
        #include <probelet.h>
        EVENT(step) { int pid; };
        static void hold_events(int pid) { emit(step, pid); }
        int keep_events = 1, drop_events = 2;
        SYSCALL_ENTER(getpgid) { hold_events(keep_events + drop_events); }
    """)
    assert steps(host.json("run", own, "--", "getpgid_loop", 1)) == [3]
