"""Probes miss nothing when tasks preempt each other, and what the kernel still skips is a loss like any other."""
import re

import pytest

from exports import Timeline, babeltrace2
from marking import perf, read

MARK = 5000002
CALLS = 1000
# The first kernel cannot be asked to keep a writer on its CPU, and does not count all that it skips.
OLD = "preempt-6.1"
NEWER = ["preempt", "newest", "rt"]
on_all = pytest.mark.parametrize("guest", [OLD, *NEWER], indirect=True)
on_newer = pytest.mark.parametrize("guest", NEWER, indirect=True)

EVERY_HOOK = f"""
    #include <vmlinux.h>
    #include <probelet.h>
    COUNTS(entries); COUNTS(exits); COUNTS(tracepoints); COUNTS(libbpf_style); COUNTS(functions);
    SYSCALL_ENTER(getpgid, int pid) {{ if (pid == {MARK}) count_add(entries, 1); }}
    SYSCALL_EXIT(getpgid, long result, int pid) {{ if (pid == {MARK} && result == -3) count_add(exits, 1); }}
    TRACEPOINT(syscalls, sys_enter_getpgid) {{ if (args->pid == {MARK}) count_add(tracepoints, 1); }}
    SEC("tp/syscalls/sys_exit_getpgid") int at_exit(long *record)
    {{
        if (record[2] == -3 && bpf_get_current_task_btf()->policy == 1)
            count_add(libbpf_style, 1);
        return 0;
    }}
    KPROBE(find_task_by_vpid, int pid) {{ if (pid == {MARK}) count_add(functions, 1); }}
"""
MARKS = f"""
    #include <probelet.h>
    EVENT(mark) {{ int pid; }};
    SYSCALL_ENTER(getpgid, int pid) {{ if (pid == {MARK}) emit(mark, pid); }}
"""
# Writing these events takes most of the probe's time, so that is where its task gets preempted.
HITS = """
    #include <probelet.h>
    EVENT(large) { u64 words[3000]; };
    EVENT(staged) { u32 tid; STRING(text, 30000); };
    EVENT(mark) { int pid; };
    UPROBE("%s", hit, long is_marked)
    {
        if (!is_marked) {
            submit(large, scratch(large));
            return;
        }
        struct staged *event = scratch(staged);

        event->tid = current_tid();
        submit(staged, event);
    }
    SYSCALL_ENTER(getpgid, int pid) { emit(mark, pid); }
"""
# A script with a tail call cannot run with preemption off, whatever the kernel.
TAIL_CALL = """
    struct { __uint(type, BPF_MAP_TYPE_PROG_ARRAY); __uint(max_entries, 1); __type(key, u32); __type(value, u32); }
        programs SEC(".maps");
    SEC("raw_tp/sched_kthread_stop") int jump(void *ctx) { return bpf_tail_call(ctx, &programs, 0); }
"""
with_and_without_holding = pytest.mark.parametrize(
    "guest, extra", [(OLD, ""), *[(name, extra) for name in NEWER for extra in ("", TAIL_CALL)]],
    indirect=["guest"], ids=lambda value: {"": "plain", TAIL_CALL: "tail-call"}.get(value))


def values(output):
    return {name: record["value"] for name, record in output.maps.items()}


@on_newer
def test_system_calls_and_kernel_functions_are_all_seen(guest, compiled):
    output = guest.json("run", compiled(EVERY_HOOK), "--", "preempting", "calls", "getpgid")
    assert values(output) == dict.fromkeys(["entries", "exits", "tracepoints", "libbpf_style", "functions"], CALLS)


@pytest.mark.parametrize("guest", [OLD], indirect=True)
def test_an_old_kernel_gets_a_kprobe_only_where_it_hides_no_other_hit(guest, compiled):
    alone = compiled(MARKS.replace("SYSCALL_ENTER(getpgid", "KPROBE(find_task_by_vpid"), "alone")
    assert len(guest.json("run", alone, "--", "preempting", "calls", "getpgid").events) == CALLS

    output = guest.json("run", compiled(EVERY_HOOK), "--stats", "--", "preempting", "calls", "getpgid")
    counts = values(output)
    assert "fentry:find_task_by_vpid" in output.stderr
    assert counts.pop("functions") + output.summary["lost"] >= CALLS
    assert counts == dict.fromkeys(["entries", "exits", "tracepoints", "libbpf_style"], CALLS)


@on_newer
def test_returns_from_kernel_functions_are_all_seen(guest, compiled):
    returns = compiled("""
        #include <vmlinux.h>
        #include <probelet.h>
        COUNTS(returns);
        KRETPROBE(find_task_by_vpid, void *task)
        {
            if (!task && bpf_get_current_task_btf()->policy == 1)
                count_add(returns, 1);
        }
    """)
    output = guest.json("run", returns, "--", "preempting", "calls", "getpgid")
    assert values(output) == {"returns": CALLS}


@on_newer
def test_a_return_probe_follows_many_sleeping_calls(guest, compiled):
    returns = compiled("""
        #include <probelet.h>
        COUNTS(returns);
        KRETPROBE(hrtimer_nanosleep) { count_add(returns, 1); }
    """)
    output = guest.json("run", returns, "--", "preempting", "sleep")
    assert values(output) == {"returns": 90}


@on_newer
def test_a_body_that_follows_a_pointer_still_runs(guest, compiled):
    direct = compiled("""
        #include <vmlinux.h>
        #include <probelet.h>
        COUNTS(modes, u32);
        KPROBE(vfs_write, struct file *file) { count_add(modes, file->f_flags & 3, 1); }
    """)
    output = guest.json("run", direct, "--", "sh", "-c", "echo >/dev/null")
    assert output.maps["modes"]["entries"] == [{"key": 1, "value": 1}]
    assert "trampoline" not in output.stderr


@on_newer
def test_a_body_that_gives_a_helper_its_pointer_gets_a_trampoline(guest, compiled):
    typed = compiled("""
        #include <vmlinux.h>
        #include <probelet.h>
        COUNTS(closed);
        KPROBE(filp_close, struct file *file)
        {
            if (!bpf_sock_from_file(file))
                count_add(closed, 1);
        }
    """)
    output = guest.json("run", typed, "--", "sh", "-c", "echo >/dev/null")
    assert output.maps["closed"]["value"] > 0
    assert "needs a trampoline" in output.stderr


@on_all
def test_a_filtered_tracepoint_keeps_every_match(guest, host):
    guest.probelet("record", "-e", "syscalls:sys_enter_getpgid", "--filter", f"fields.pid == {MARK}", "--",
                   "preempting", "calls", "getpgid")
    output = read(host)
    assert [fields["pid"] for fields in output.fields()] == [MARK] * CALLS
    assert output.summary["lost"] == 0


@pytest.mark.parametrize("guest", ["newest"], indirect=True)
def test_more_filtered_tracepoints_than_one_program_can_hold(guest, host):
    guest.probelet("record", "-e", "syscalls:sys_enter_[a-m]*", "--filter", "cpu >= 0", "--", "getpgid_loop", 7)
    assert len(read(host).fields("syscalls:sys_enter_getpgid")) == 7


@on_all
def test_trace_sees_every_call_and_every_end(guest):
    output = guest.json("trace", "-e", "read", "--", "preempting", "reads", "getpgid")
    reads = [event for event in output.events if event["fields"].get("fd") == 99]
    assert [event["result"] for event in reads] == [1 + i % 100 for i in range(300)]
    assert output.summary["lost"] == 0


@on_newer
def test_maps_are_printed_at_intervals_without_a_miss(guest, compiled):
    counts = compiled("""
        #include <probelet.h>
        COUNTS(calls, int);
        COUNTS(total);
        SYSCALL_ENTER(getpgid, int pid) { count_add(calls, pid, 1); count_add(total, 1); }
        KPROBE(find_task_by_vpid, int pid) { count_add(calls, -pid, 1); }
    """)
    output = guest.sh(f"taskset -c 0 probelet run {counts} --interval 0.01 --format json -- "
                      "preempting calls getpgid").json()
    last = {entry["key"]: entry["value"] for entry in output.maps["calls"]["entries"]}
    assert (last[MARK], last[-MARK]) == (CALLS, CALLS)
    assert output.maps["total"]["value"] == CALLS + last[MARK - 1]
    assert len(output.of_type("map")) > 4


@on_all
def test_forks_and_execs_are_all_followed(guest, compiled):
    output = guest.json("run", compiled(MARKS), "--", "preempting", "forks")
    assert len({event["pid"] for event in output.events}) == len(output.events) == 60


@with_and_without_holding
def test_a_crowd_inside_a_user_probe(guest, host, compiled, workload, extra):
    result = guest.sh(f"""probelet record -e {compiled(HITS % workload("preempting") + extra)} -o /tmp/crowd.data -- \\
        preempting crowd; cp /tmp/crowd.data perf.data""")
    output = read(host)
    assert output.summary["events"] + output.summary["lost"] == int(result.stdout)
    assert all(event["fields"]["tid"] == event["tid"] for event in output.events)
    # Ninety tasks are too many for the scratch memory's slots.
    assert (output.summary["lost"] > 0) == (extra == TAIL_CALL)


@with_and_without_holding
def test_a_starved_writer_holds_up_nobody(guest, host, compiled, workload, extra):
    """The starved tasks have one call each in progress, which may or may not be an event or a loss."""
    result = guest.sh(f"""taskset -c 1 probelet record -e {compiled(HITS % workload("preempting") + extra)} \\
        -m 64M -o /tmp/starve.data -- preempting starve; cp /tmp/starve.data perf.data""")
    returned = int(result.stdout)
    output = read(host)
    times = [event["time"] for event in output.events]
    assert len(output.fields("mark")) == 100 and times == sorted(times)
    assert returned <= output.summary["events"] + output.summary["lost"] <= returned + 4


@on_newer
def test_skipped_hits_are_lost_everywhere(guest, host, compiled):
    """A task that is preempted while it reads a map makes the kernel skip the hits of all others on its CPU."""
    marks = compiled(MARKS.replace("SYSCALL_ENTER(getpgid", "KPROBE(find_task_by_vpid"))
    result = guest.probelet("record", "-e", marks, "--", "preempting", "calls", "map")
    summary = read(host).summary
    lost = summary["lost"]
    assert 0 < CALLS - summary["events"] <= lost
    assert f"the kernel skipped {lost} hits of kprobe:find_task_by_vpid" in result.stderr
    assert "buffer was full" not in result.stderr

    shown = re.findall(r"PERF_RECORD_LOST lost (\d+)", perf(host, "script", "--show-lost-events").stdout)
    assert sum(map(int, shown)) == lost
    host.probelet("convert", "--to-ctf", "ctf")
    assert babeltrace2(host.folder / "ctf").discarded == lost
    host.probelet("convert", "--to-perfetto", "timeline.json")
    markers = Timeline(host.folder / "timeline.json").find("i", "lost events")
    assert sum(marker["args"]["count"] for marker in markers) == lost


@on_newer
def test_skipped_hits_are_lost_to_a_script_that_has_only_maps(guest, compiled):
    output = guest.json("run", compiled(EVERY_HOOK), "--", "preempting", "calls", "map")
    assert 0 < CALLS - values(output)["functions"] <= output.summary["lost"]


@pytest.mark.parametrize("guest", ["newest", "rt"], indirect=True)
def test_trace_pairs_no_entry_with_a_later_exit(guest):
    output = guest.json("trace", "-e", "read", "--", "preempting", "reads", "map")
    reads = [event for event in output.events if event["fields"].get("fd") == 99 and event.get("result")]
    assert output.summary["lost"] > 0 and 0 < len(reads) < 300
    assert [event for event in reads if event["result"] != event["fields"]["count"]] == []
