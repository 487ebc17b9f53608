"""Whole stacks without frame pointers. The workload is tests/workloads/unwinding.c, which prints its own backtraces."""
import shutil
from collections import Counter

import pytest

from rig import ROOT

SHAPES = "plain thread signal alternate alloca realigned holes callback deep child".split()
EVERY_WAY = """
    #include <probelet.h>
    EVENT(call) { as_stack stack; };
    COUNTS(calls, as_stack);
    SYSCALL_ENTER(getpgid) { emit(call, user_stack()); print("printed"); count_add(calls, user_stack(), 1); }
"""


def backtraces(text):
    """Each as the workload's name for it, and the return addresses from mark()'s caller on."""
    return [(line.split()[0], line.split()[1:]) for line in text.splitlines() if " 0x" in line]


def symbols(stack):
    return [frame["symbol"] for frame in stack]


def callers(stack):
    return [frame["ip"] for frame in stack[symbols(stack).index("mark") + 1:]]


def own(stack):
    """The frames in the workload's own files, without those that start it."""
    return [frame["symbol"] for frame in stack if "unwinding" in (frame["dso"] or "") and frame["symbol"] != "_start"]


def statistics(output):
    return {found["kind"]: found["count"] for found in output.summary.get("statistics", [])}


def test_every_way_to_a_stack_gives_the_programs_own_backtrace(machine, compiled):
    said = machine.probelet("record", "-g", "-e", compiled(EVERY_WAY), "-e", "syscalls:sys_enter_getpgid", "--",
                            "unwinding", "shapes").stdout
    names, expected = map(list, zip(*backtraces(said)))
    output = machine.json("script")
    assert names == SHAPES and statistics(output) == {}
    for event in "test:call", "test:print", "syscalls:sys_enter_getpgid":
        assert [callers(found["stack"]) for found in output.events if found["event"] == event] == expected
    assert [callers(fields["stack"]) for fields in output.fields("call")] == expected
    assert sorted(callers(row["key"]) for row in output.maps["calls"]["entries"]) == sorted(expected)


def test_trace_gives_them_too(machine):
    result = machine.probelet("trace", "-g", "-e", "getpgid", "--format", "json", "-o", "out", "unwinding", "shapes")
    events = [event for event in machine.run("cat", "out").json().events if event["event"].endswith("getpgid")]
    assert [callers(event["stack"]) for event in events] == [stack for _, stack in backtraces(result.stdout)]


def test_the_kernels_own_copy_serves_where_bpf_cannot(host):
    """An event in a group cannot go through BPF. That copy ends at 64 KiB, and has only one stack."""
    said = host.probelet("record", "-g", "-e", "{syscalls:sys_enter_getpgid,dummy}", "unwinding", "shapes").stdout
    output = host.json("script")
    for (name, expected), event in zip(backtraces(said), output.events, strict=True):
        if name in ("alternate", "holes"):
            found = callers(event["stack"][:-1])
            assert found == expected[:len(found)] and event["stack"][-1]["truncated"]
        else:
            assert callers(event["stack"]) == expected
    assert statistics(output) == {"truncated_stacks": 2}


def test_stock_perf_shows_short_call_chains(host):
    host.probelet("record", "-g", "-e", "syscalls:sys_enter_getpgid", "unwinding", "rate", 1000)
    lines = host.run("perf", "script", "-i", "perf.data", "-F", "ip,sym").lines
    shown = Counter(line.split()[1] for line in lines if line.strip())
    assert (shown["descend"], shown["main"], shown["_start"]) == (24000, 1000, 1000)
    assert (host.folder / "perf.data").stat().st_size < 400 * 1000


def test_a_stack_that_is_too_deep_is_marked_and_counted(host):
    result = host.probelet("record", "-g", "-e", "syscalls:sys_enter_getpgid", "unwinding", "deep", 2000)
    output = host.json("script")
    *frames, last = output.events[0]["stack"]
    assert callers(frames) == backtraces(result.stdout)[0][1][:1022]
    assert last == {"ip": "0x0", "symbol": "[truncated]", "dso": None, "truncated": True}
    assert statistics(output) == {"truncated_stacks": 1} and "could not be followed to the end" in result.stderr
    assert host.probelet("report", "--folded").stdout.startswith("unwinding;[truncated];recurse;")


def test_libraries_at_one_address_are_told_apart(machine, compiled, workload):
    libraries = [workload(f"libunwinding_{name}.so") for name in "abab"]
    machine.probelet("record", "-g", "-e", compiled(EVERY_WAY), "--", "unwinding", "libraries", *libraries)
    output = machine.json("script")
    calls = [event for event in output.events if event["event"] == "test:call"]
    assert len({tuple(callers(call["stack"])) for call in calls}) == 1
    for stacks in [call["stack"] for call in calls], [call["fields"]["stack"] for call in calls]:
        assert [own(stack)[1] for stack in stacks] == ["in_a", "in_b", "in_a", "in_b"]
    assert {own(row["key"])[1]: row["value"] for row in output.maps["calls"]["entries"]} == {"in_a": 2, "in_b": 2}


def test_rows_of_one_stack_are_merged(machine, compiled):
    """Garbage on the stack makes the runtime give one stack several ids."""
    program = compiled("""
        #include <probelet.h>
        COUNTS(calls, as_stack);
        STATS(arguments, as_stack);
        HIST(spread, as_stack);
        HASH(counted, as_stack, u64, 4096);
        SYSCALL_ENTER(getpgid, int odd)
        {
            as_stack stack = user_stack();
            u64 one = 1, *count = bpf_map_lookup_elem(&counted, &stack);
            count_add(calls, stack, 1);
            stats_add(arguments, stack, odd);
            hist_add(spread, stack, odd);
            if (count)
                ++*count;
            else
                bpf_map_update_elem(&counted, &stack, &one, BPF_ANY);
        }
    """)
    output = machine.json("run", program, "--", "unwinding", "dirty", 400)

    def rows(name, *keys):
        return [(own(row["key"])[1], *(row[key] for key in keys)) for row in output.maps[name]["entries"]]

    assert rows("calls", "value") == rows("counted", "value") == [("from_first", 300), ("from_second", 100)]
    assert rows("arguments", "count", "sum", "min", "max") == [("from_first", 300, 200, 0, 1),
                                                               ("from_second", 100, 0, 0, 0)]
    assert [[bucket["count"] for bucket in row[1]] for row in rows("spread", "buckets")] == [[100, 200], [100]]
    assert statistics(output).keys() <= {"added_rows"}


def test_a_known_stack_takes_no_more_ids(host, compiled):
    """Each call has new garbage, and there are three times as many calls as there is room for ids."""
    program = compiled("""
        #include <probelet.h>
        COUNTS(calls, as_stack);
        SYSCALL_ENTER(getpgid) { count_add(calls, user_stack(), 1); }
    """)
    calls = 4000 if host.is_guest else 400000
    output = host.json("run", program, "--", "unwinding", "dirty", calls)
    assert [row["value"] for row in output.maps["calls"]["entries"]] == [calls * 3 // 4, calls // 4]


def test_samples_lead_through_stubs_the_vdso_and_signal_handlers(machine):
    # On arm64, a sample in the dynamic linker's lazy binding is now and then marked as truncated.
    machine.probelet("record", "-g", "-e", "cpu-clock:u", "-F", 1999, "unwinding", "spin", 500,
                     env={"LD_BIND_NOW": "1"})
    stacks = [event["stack"] for event in machine.json("script").events if own(event["stack"])]
    spinning = [stack for stack in stacks if {"now", "on_timer", "spin"} & set(symbols(stack))]
    assert len(spinning) > 20 and {tuple(own(stack)[-2:]) for stack in spinning} == {("spin", "main")}
    assert {stack[-1]["symbol"] for stack in spinning} == {"_start"}
    assert any(stack[0]["dso"] == "[vdso]" for stack in spinning)


def test_the_return_from_a_signal_has_its_callers(machine):
    machine.probelet("record", "-g", "-e", "syscalls:sys_enter_rt_sigreturn", "unwinding", "shapes")
    stacks = [own(event["stack"]) for event in machine.json("script").events]
    assert stacks == [["raise_signals", "make_shapes", "main"]] * 2


@pytest.mark.arch("x86_64")
def test_a_user_without_rights_gets_them_too(host):
    if int(host.run("cat", "/proc/sys/kernel/perf_event_paranoid").stdout) > 2:
        pytest.skip("this kernel lets only root sample")
    host.sh("setpriv --bounding-set=-all probelet record -g -F 999 unwinding spin 300")
    stacks = [event["stack"] for event in host.json("script").events if "spin" in symbols(event["stack"])]
    assert len(stacks) > 20 and {own(stack)[-1] for stack in stacks} == {"main"}


def test_a_replaced_return_address_is_put_back(machine, compiled, workload):
    shutil.copy(workload("unwinding"), machine.folder)
    program = compiled("""
        #include <probelet.h>
        EVENT(call) { int where; };
        UPROBE("./unwinding", by_pointer) { emit(call, 0); }
        SYSCALL_ENTER(getpgid) { emit(call, 1); }
        URETPROBE("./unwinding", quiet_mark) { emit(call, 2); }
        URETPROBE("./unwinding", by_pointer) { emit(call, 3); }
    """)
    output = machine.json("run", "-g", "--unsafe", program, "--", "./unwinding", "pointer")
    assert [own(event["stack"]) for event in output.events] == [["by_pointer", "main"], ["quiet_mark", "main"],
                                                                ["main"], ["main"]]
    assert {event["stack"][-1]["symbol"] for event in output.events} == {"_start"}


def test_the_start_of_a_thread_and_of_a_process_have_their_callers(host):
    host.probelet("record", "-g", "-e", "task:task_newtask", "unwinding", "shapes")
    assert [own(event["stack"]) for event in host.json("script").events] == [["make_shapes", "main"]] * 2


@pytest.mark.parametrize("is_running", [False, True])
def test_code_that_was_moved_to_other_memory_keeps_its_names(host, is_running):
    record = "probelet record -g -e syscalls:sys_enter_getpgid"
    if is_running:
        host.sh(f"""
            {{ until [ -e go ]; do sleep 0.05; done; echo; }} | unwinding remap wait >said &
            until grep -q moved said; do sleep 0.05; done
            {record} -p $! &
            until grep -qs libc.so perf.data; do sleep 0.05; done
            touch go; wait
        """)
    else:
        host.sh(f"{record} unwinding remap >said")
    stack = host.json("script").events[0]["stack"]
    assert own(stack) == ["mark", "main"] and callers(stack) == backtraces((host.folder / "said").read_text())[0][1]


def test_frame_pointers_can_still_be_asked_for(host, script):
    program = script(EVERY_WAY)
    host.probelet("record", "-e", f"{program}/call-graph=fp/", "--", "unwinding", "deep", 5)
    output = host.json("script")
    assert "recurse" not in symbols(output.events[0]["stack"])[3:] + symbols(output.fields("call")[0]["stack"])[3:]
    host.probelet("record", "--call-graph", "fp", "-e", "syscalls:sys_enter_getpgid", "unwinding_fp", "deep", 5)
    assert own(host.json("script").events[0]["stack"])[-7:] == ["recurse"] * 6 + ["main"]


@pytest.mark.arch("x86_64")
@pytest.mark.parametrize("flags", ["", "-s -w"])
def test_go_is_crossed_by_frame_pointers(host, compiled, flags):
    host.run("go", "build", f"-ldflags={flags}", "-o", "app", ROOT / "tests/programs/calls.go",
             env={"GOCACHE": host.folder / "cache"})
    program = compiled("""
        #include <probelet.h>
        EVENT(call) { int unused; };
        UPROBE("./app", "main.inner") { emit(call); }
        SYSCALL_ENTER(getpgid) { emit(call); }
    """)
    events = host.json("run", "-g", program, "--", "./app").events
    stacks = [[name for name in symbols(event["stack"]) if not name.startswith(("syscall.", "runtime/", "internal/"))]
              for event in events]
    assert [stack[:3] for stack in stacks] == [["main.inner", "main.outer", "main.main.func1"]] * 2
    assert all(len(stack) == 4 and stack[3].startswith("runtime.goexit") for stack in stacks)


@pytest.mark.arch("x86_64")
def test_leaks_names_the_code_that_called_new(host):
    (host.folder / "app.cc").write_text("""
        #include <string>
        #include <vector>
        std::vector<std::string> *volatile kept;
        __attribute__((noipa)) void leak() { kept = new std::vector<std::string>(3, std::string(1000, 'x')); }
        int main() { for (int i = 0; i < 50; i++) leak(); }
    """)
    host.sh("g++ -O2 app.cc -o app; mkdir own; cp -L $(g++ -print-file-name=libc.so.6) own")
    output = host.json("run", "leaks", "--param", "library=own/libc.so.6", "--", "env", "LD_LIBRARY_PATH=own", "./app")
    leaked = [row["value"] for row in output.maps["bytes"]["entries"] if "leak" in symbols(row["key"])]
    assert sum(leaked) == 50 * (24 + 3 * 32 + 3 * 1001)
