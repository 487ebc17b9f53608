"""Who is traced, in what order it shows, and how a run ends."""
import re
import signal

import pytest

from marking import (SCRIPT, TRACEPOINT, UNTIL_TRUE, marks_by_perf, marks_of, marks_of_both, read, record_both, up_to)
from rig import JsonOutput

# A command that lets "marks waiting" go on, and lasts longer than it does.
OPEN_GATE = "sh -c ': >$GATE; exec sleep 200'"
WAITING = """
    export GATE=$(mktemp -u); mkfifo $GATE; trap 'rm $GATE' EXIT
    start_waiting() { read -r pid tid < <(marks waiting $GATE); }
"""


def test_turns_are_complete_and_in_order(machine, host, compiled):
    marks = compiled(SCRIPT)
    machine.sh(f"""
        marks bystander &
        probelet run {marks} --format json -o run.json -- marks turns 4000
        {record_both(compiled)} -o both.data -- marks turns 4000
        probelet record -e {marks} -- marks turns 4000
    """)
    for output in JsonOutput((host.folder / "run.json").read_text()), read(host):
        assert marks_of(output) == up_to(4000)
        assert (output.summary["events"], output.summary["lost"]) == (4000, 0)
        assert [{event["cpu"] for event in output.events[first::2]} for first in (0, 1)] == \
            [{event["cpu"]} for event in output.events[:2]]
        assert output.events[0]["cpu"] != output.events[1]["cpu"]
    assert marks_by_perf(host) == up_to(4000)
    assert marks_of_both(host, "both.data") == up_to(4000)
    times = [event["time"] for event in read(host, "both.data").events]
    assert times == sorted(times)


def test_targets_are_known_at_their_exec_and_fork_when_another_tool_was_there_first(machine, compiled):
    program = compiled("""
        #include <probelet.h>
        TRACEPOINT(sched, sched_process_exec) { print("exec %s", args->filename); }
        TRACEPOINT(task, task_newtask) { print("fork %d", is_target(args->pid)); }
    """)
    result = machine.sh(f"""
        mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing
        perf stat -o /dev/null -e sched:sched_process_exec,task:task_newtask \\
            probelet run {program} -- /bin/sh -c '/bin/true; exit'
    """)
    assert result.lines == ["exec /bin/sh", "fork 1", "exec /bin/true"]


def test_each_kind_of_target(machine, host, compiled):
    record = record_both(compiled)
    machine.sh(WAITING + f"""
        marks bystander &
        {record} -o command.data -- marks family
        {record} -o alone.data -i -- marks family
        {record} -o cpu.data -C 1 -- taskset -c 0,1 marks turns 10
        start_waiting; {record} -o process.data -p $pid -- {OPEN_GATE}
        start_waiting; {record} -o thread.data -t $tid -- {OPEN_GATE}
    """)
    assert marks_of_both(host, "command.data") == [1, 2, 3, 4]
    assert marks_of_both(host, "alone.data") == [1]
    assert marks_of_both(host, "cpu.data") == [2, 4, 6, 8, 10]
    assert marks_of_both(host, "process.data") == [1, 2, 3, 4, 5, 6]
    assert marks_of_both(host, "thread.data") == [5]
    assert read(host, "thread.data").events[0]["comm"] == "idler"


def test_inherit_is_set_for_each_event(host, compiled):
    host.probelet("record", "-e", f"{TRACEPOINT}/no-inherit/", "-e", compiled(SCRIPT), "marks", "family")
    host.probelet("record", "-i", "-o", "inherit.data", "-e", f"{TRACEPOINT}/inherit/", "marks", "family")
    assert [fields["pid"] for fields in read(host).fields(TRACEPOINT)] == [1]
    assert [fields["pid"] for fields in read(host).fields("mark")] == [1, 2, 3, 4]
    assert marks_of(read(host, "inherit.data")) == [1, 2, 3, 4]


def test_the_whole_system_but_probelet(guest, host, compiled):
    writes = compiled("""
        #include <probelet.h>
        EVENT(write) { int fd; };
        SYSCALL_ENTER(write, int fd) { emit(write, .fd = fd); }
    """, "writes")
    guest.sh(WAITING + f"""
        start_waiting
        {record_both(compiled)} -e {writes} -e syscalls:sys_enter_write -a \
            -- sh -c ': >$GATE; tail -s 0.1 --pid '$pid' -f /dev/null'
        read -r pid tid < <(setpriv --reuid 4242 --inh-caps +dac_override --ambient-caps +dac_override \
            marks waiting $GATE)
        marks bystander &
        {record_both(compiled)} -o user.data -u 4242 -- {OPEN_GATE}
    """)
    assert marks_of_both(host) == [1, 2, 3, 4, 5, 6]
    writers = {event["comm"] for event in read(host).events if "write" in event["event"]}
    assert writers == {"marks"}
    assert marks_of_both(host, "user.data") == [1, 2, 3, 4, 5, 6]


def test_pid_namespaces(machine, host, compiled):
    record = record_both(compiled)
    (host.folder / "inside.sh").write_text(WAITING + f"""
        {record} -o inside.data -- sh -c 'echo $$ >pid; exec marks family'
        start_waiting; {record} -o attached.data -p $pid -- {OPEN_GATE}
    """)
    result = machine.sh(f"""
        marks bystander &
        unshare -pf --mount-proc bash -e inside.sh
        {record} -o outside.data -- unshare -pf marks family
    """)
    assert result.stderr.count("pids are those of probelet's own pid namespace") == 2
    assert marks_of_both(host, "inside.data") == [1, 2, 3, 4]
    assert read(host, "inside.data").events[0]["pid"] == int((host.folder / "pid").read_text()) < 20
    assert marks_of_both(host, "attached.data") == [1, 2, 3, 4, 5, 6]
    assert marks_of_both(host, "outside.data") == [1, 2, 3, 4]
    assert read(host, "outside.data").events[0]["pid"] > 1


def test_the_command_is_a_child_with_nothing_of_probelet(host, compiled):
    look = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -Sn; ls /proc/self/fd; id -u"
    host.sh(f"""
        ulimit -Sn 500
        sh -c "{look}" >plain
        probelet run {compiled(SCRIPT)} -- sh -c "{look}" >traced
        cmp plain traced
        probelet run {compiled(SCRIPT)} -- sh -c 'echo $PPID' >parent & wait $!
        [ "$(cat parent)" = $! ]
    """)


def test_as_the_user_who_ran_sudo(host, compiled):
    sudo = {"SUDO_UID": 65534, "SUDO_GID": 65534}
    look = ["--", "sh", "-c", "id -u; id -G; echo $USER"]
    assert host.probelet("run", compiled(SCRIPT), "--as-sudo-user", *look, env=sudo).lines == \
        ["65534", "65534", "nobody"]
    assert host.probelet("run", compiled(SCRIPT), *look, env=sudo).lines[0] == "0"
    host.probelet("record", "-e", "syscalls:sys_enter_geteuid", "--as-sudo-user", "id", "-u", env=sudo)
    assert {event["comm"] for event in read(host).events} == {"id"}


@pytest.mark.parametrize("options, command, status", [
    ([], "exit 7", 7),
    ([], "kill -SEGV $$", 128 + signal.SIGSEGV),
    (["--timeout", "0.1"], "exec sleep 200", 0),
    (["--param", "stop_at=3"], "marks count 3; exec sleep 200", 0),
])
def test_exit_status(host, compiled, options, command, status):
    for start in ["run"], ["record", "-e"]:
        assert host.probelet(*start, compiled(SCRIPT), *options, "--", "sh", "-c", command,
                             check=False).status == status


def test_a_timeout_ends_the_command_but_not_an_attached_process(host, compiled):
    host.sh(f"""
        probelet run {compiled(SCRIPT)} --timeout 1 -- bash -c 'trap "echo >ended; exit" TERM; sleep 200 & wait'
        [ -e ended ]
        sleep 200 &
        probelet run {compiled(SCRIPT)} --timeout 0.1 -p $!
        kill $!
    """)


def test_a_lone_event_shows_while_the_command_runs(host, compiled):
    host.sh(UNTIL_TRUE + f"""
        probelet run {compiled(SCRIPT)} -- sh -c 'marks count 1; exec sleep 200' >out &
        until_true grep -q pid=1 out
    """)


def test_script_prints_what_run_would_have(host, compiled):
    def without_place(result):
        return [re.sub(r" +\d+ \[\d+\] +[\d.]+:", "", line) for line in result.lines]

    live = host.probelet("run", compiled(SCRIPT), "marks", "family")
    host.probelet("record", "-e", compiled(SCRIPT), "marks", "family")
    assert without_place(live) == without_place(host.probelet("script"))
    assert without_place(live)[0].split() == ["marks", "test:mark:", "pid=1"]
    assert live.stderr == ""


def test_run_has_help_filters_stacks_and_stats(host, compiled):
    marks = compiled(SCRIPT)
    assert re.search(r"stop_at\b.*End the run at this mark", host.probelet("run", marks, "--help").stdout, re.S)
    output = host.json("run", marks, "--filter", "pid > 0", "-g", "--stats", "marks", "count", 3)
    assert marks_of(output) == [1, 2, 3]
    assert "main" in [frame["symbol"] for frame in output.events[0]["stack"]]
    assert re.search(r"own cost: [\d.]+ s of user and [\d.]+ s of system CPU time.* [1-9][\d.]+ MiB", output.stderr)


def test_stats_count_the_buffers_of_both_transports(host, compiled):
    def mib_in_kernel(event, size):
        result = host.probelet("record", "--stats", "-m", size, "-e", event, "true")
        return float(re.search(r"([\d.]+) MiB of buffers and maps", result.stderr)[1])

    cpus = int(host.run("getconf", "_NPROCESSORS_CONF").stdout)
    for event in compiled(SCRIPT), "cpu-clock":
        assert mib_in_kernel(event, "64M") - mib_in_kernel(event, "32M") >= 32 * cpus
