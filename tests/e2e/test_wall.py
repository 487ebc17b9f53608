"""record --wall, and the reports of wall-clock time, on programs whose slowness is planted."""
import json
import re
from collections import Counter
from xml.etree import ElementTree

import pytest
from exports import Profile
from perfdata import keep_as_seed

PLANTED = 400_000_000
STATES = "running", "runnable", "blocked"
SLEEPS = {"comm": "culprit", "state": "blocked", "reason": "sleep"}


def record(machine, *command, options=()):
    return machine.probelet("record", "--wall", *options, "--", *command)


def threads_of(machine, *options):
    return machine.json("report", "--threads", *options).of_type("thread")


def causes_of(machine, *options):
    """Whatever the path is, it covers its goals exactly."""
    output = machine.json("report", "--critical-path", *options)
    causes = output.of_type("cause")
    assert sum(cause["nanoseconds"] for cause in causes) == sum(path["end"] - path["start"]
                                                                for path in output.of_type("path"))
    return causes


def folded(machine, *options):
    lines = (line.rpartition(" ") for line in machine.probelet("report", "--folded", *options).lines)
    return {stack: int(weight) for stack, _, weight in lines}


def running_by_name(machine):
    total = Counter()
    for thread in threads_of(machine):
        total[thread["comm"]] += thread["running"]
    return total


def seconds(time):
    return f"{time // 10**9}.{time % 10**9:09}"


def test_the_states_agree_with_the_kernels_own_account(host):
    accounts = [json.loads(line) for line in record(host, "slow_causes", "accounts").lines]
    events = host.json("script").events
    lives = {thread["tid"]: thread for thread in threads_of(host)}
    assert len(accounts) == 3 and len(lives) == 5
    for life in lives.values():
        assert sum(life[state] for state in STATES) == life["end"] - life["start"]
    # A kernel may leave out a hit while another's task is current, so some wake-ups can be missing.
    wakes = Counter(event["fields"]["by"] for event in events if event["event"] == "wall:wake")
    assert 30 <= wakes["timer"] <= 60 and wakes["fork"] == 4
    for account in accounts:
        tid, start, end = account["tid"], account["start"], account["end"]
        assert lives[tid]["start"] < start and end < lives[tid]["end"]
        seen = Counter(event["event"] for event in events if event["tid"] == tid and start <= event["time"] <= end)
        assert (seen["wall:block"], seen["wall:preempt"]) == (account["blocks"], account["preemptions"])
        [part] = threads_of(host, "--tid", tid, "--time", f"{seconds(start)},{seconds(end)}")
        assert sum(part[state] for state in STATES) == end - start
        # The kernel's two counts leave out the time that a hypervisor takes, so they are only lower bounds.
        slack = (end - start) // 100 + part["uncertain"]
        assert part["running"] >= account["running"] - slack
        assert part["running"] + part["runnable"] >= account["running"] + account["runnable"] - slack
        assert part["reasons"]["sleep"] >= 20 * 10_000_000 - slack

    # Under another name, every wall:run is missing. The time on a CPU then comes from the kernel's count.
    recording = host.folder / "perf.data"
    recording.write_bytes(recording.read_bytes().replace(b"wall:run\0", b"wall:nix\0"))
    repaired = {thread["tid"]: thread["running"] for thread in threads_of(host)}
    for account in accounts:
        assert 0.95 * account["running"] <= repaired[account["tid"]] <= 1.05 * lives[account["tid"]]["running"]


@pytest.mark.parametrize("case, waiter", [("lock", "lock"), ("pipe", "pipe"), ("grandchild", "child"),
                                          ("server", "socket"), ("join", "lock"), ("signal", "signal"),
                                          ("pool", "poll")])
def test_the_planted_sleep_ranks_first(host, case, waiter):
    # Under a shell, the path must get past the decoy, which is often the last of its process's threads to exit.
    record(host, "sh", "-c", f"slow_causes {case}; true")
    first = causes_of(host)[0]
    assert SLEEPS.items() <= first.items() and "plant" in first["functions"]
    assert first["waiter"]["reason"] == waiter
    assert running_by_name(host).most_common(1)[0][0] == "decoy"


def test_the_path_crosses_a_pid_namespace_and_an_exec_in_a_thread(host):
    host.run("unshare", "--pid", "--fork", "--mount-proc",
             "probelet", "record", "--wall", "--", "sh", "-c", "slow_causes exec; true")
    first = causes_of(host)[0]
    assert SLEEPS.items() <= first.items() and "plant_and_exec" in first["functions"] and first["tid"] < 100


def test_a_starved_thread_ranks_first(host):
    record(host, "slow_causes", "starved")
    first = causes_of(host)[0]
    assert (first["comm"], first["state"]) == ("culprit", "runnable")
    assert running_by_name(host).most_common(1)[0][0] == "decoy"


def test_an_fsync_ranks_first(host):
    if host.run("stat", "-f", "-c", "%T", ".").stdout.strip() in ("tmpfs", "ramfs"):
        pytest.skip("the test's directory is on no disk")
    record(host, "slow_causes", "fsync")
    causes = causes_of(host)
    # Whether the waiting or the work is the larger part of an fsync depends on the disk.
    assert causes[0]["comm"] == "culprit" and "save" in causes[0]["functions"]
    wait = next(cause for cause in causes if cause["state"] == "blocked" and cause["comm"] == "culprit")
    assert wait["reason"] == "disk" and wait["woken_by"] != "target" and "fsync" in wait["functions"]


def test_the_serial_step_of_a_build_ranks_first(host, tmp_path):
    (tmp_path / "Makefile").write_text("all: link 1 2 3 4 5 6 7 8\nlink:\n\tslow_causes step link 400\n"
                                       "1 2 3 4 5 6 7 8:\n\tslow_causes step compile 55\n")
    record(host, "make", "-j9")
    assert causes_of(host)[0]["comm"] == "link"
    assert running_by_name(host).most_common(1)[0][0] == "compile"


def test_of_two_jobs_that_end_close_together_the_later_ranks_first(host):
    (host.folder / "decoy").symlink_to("/bin/sleep")
    record(host, "bash", "-c", "./decoy 1.85 & sleep 2 & wait")
    assert causes_of(host)[0]["comm"] == "sleep"


@pytest.mark.parametrize("guest", ["6.1", "preempt"], indirect=True)
def test_a_guest_finds_the_cause_too(guest):
    record(guest, "slow_causes", "server")
    wait = next(cause for cause in causes_of(guest) if cause["state"] == "blocked")
    assert SLEEPS.items() <= wait.items() and "plant" in wait["functions"] and wait["waiter"]["reason"] == "socket"


def test_every_view_has_the_same_time(host, tmp_path):
    record(host, "slow_causes", "pool", options=("-e", "syscalls:sys_enter_write"))
    threads = threads_of(host)
    total = sum(thread["end"] - thread["start"] for thread in threads)
    stacks = folded(host, "--idle")
    assert sum(stacks.values()) == total // 1000
    for state in STATES:
        in_state = sum(weight for stack, weight in stacks.items() if stack.rpartition(";")[2].startswith(f"[{state}"))
        assert in_state == pytest.approx(sum(thread[state] for thread in threads) / 1000, abs=len(stacks))
    [planted] = [weight for stack, weight in stacks.items() if re.search(r";plant;.*;\[blocked: sleep\]$", stack)]
    assert planted >= PLANTED // 1000 * 0.99

    # The seven workers that got no job.
    assert "the waits of 7 threads in idle pools are left out" in host.probelet("report").stderr
    rows = host.json("report", "--sort", "command,state").of_type("row")
    assert ("pool", "[blocked: lock]") not in [(row["command"], row["state"]) for row in rows if row["weight"] > 50_000]
    rows = host.json("report", "--idle").of_type("row")
    assert (rows[0]["command"], rows[0]["state"], rows[0]["file"].endswith("libc.so.6")) == (
        "pool", "[blocked: lock]", True)

    host.probelet("convert", "--to-pprof", "profile")
    profile = Profile(tmp_path / "profile")
    assert profile.total("wall") + profile.total("idle") == total and profile.units["wall"] == "nanoseconds"
    assert profile.total("wall") // 1000 == sum(folded(host).values())
    assert {names[0] for names, values, _ in profile.samples if values["idle"]} == {"[blocked: lock]"}
    assert profile.total("syscalls:sys_enter_write_samples") == 1
    assert [row["samples"] for row in host.json("report", "-e", "sys_enter_write").of_type("row")] == [1]

    path = folded(host, "--critical-path", "--flamegraph", "path.svg")
    assert re.fullmatch(r"culprit;.*;plant;.*;\[blocked: sleep\]", max(path, key=path.get))
    assert "[blocked: sleep]" in "".join(ElementTree.parse(tmp_path / "path.svg").getroot().itertext())

    ours = Counter((event["tid"], event["event"]) for event in host.json("script").events)
    lines = map(str.split, host.run("perf", "script", "-i", "perf.data", "-G", "-F", "tid,event").lines)
    assert Counter((int(tid), event[:-1]) for tid, event in lines) == ours


def test_the_slowest_spans(host, compiled):
    marks = compiled("""
        #include <probelet.h>
        SYSCALL_ENTER(getpgid, int pid) { if (pid == 1) span_begin("request"); else span_end("request"); }
    """)
    # The sleep is longer than the slow requests, and in none.
    record(host, "sh", "-c", "slow_causes requests; sleep 1", options=("-e", marks))
    first = causes_of(host, "--span", "request")[0]
    assert SLEEPS.items() <= first.items() and first["threads"] == 2
    assert causes_of(host)[0]["comm"] == "sleep"
    lines = host.probelet("report", "--span", "request").lines
    assert re.fullmatch(r'# The critical path of the slowest 2 of 102 spans called "request": \S+', lines[0])
    assert re.fullmatch(r" +\d+\.\d\d% +\S+  culprit \(2 threads\) slept", lines[1])
    assert "< plant < " in lines[2] and re.fullmatch(r" +while slow_causes \(\d+\) waited for a child", lines[3])
    assert "no span called 'reqest'; did you mean 'request'" in host.probelet("report", "--span", "reqest",
                                                                              check=False).stderr


def test_the_requests_that_a_hold_has_kept(host, workload):
    record(host, "slow_causes", "requests",
           options=("-e", "slow_requests", "--param", f"file={workload('slow_causes')}", "--param", "function=serve",
                    "--param", "min_ms=300"))
    first = causes_of(host, "--span", "request")[0]
    assert SLEEPS.items() <= first.items() and first["threads"] == 2
    assert "drop_events() has discarded some waits" in host.probelet("report", "--threads").stderr


def test_a_running_process_and_a_waker_that_is_no_target(host):
    pids = host.sh("""
        mkfifo pipe started
        sleep 60 & idle=$!
        head -c 1 <>pipe >/dev/null & reader=$!
        until grep -qs 'head) S' /proc/$reader/stat && grep -qs 'sleep) S' /proc/$idle/stat; do sleep 0.01; done
        probelet record --wall -p $idle,$reader -- sh -c "echo >started; cat started" &
        read <started; sleep 0.3; echo >pipe; wait $reader; echo >started; wait $!
        echo $idle $reader $$
    """).stdout.split()
    idle, reader, shell = map(int, pids[-3:])
    threads = {thread["tid"]: thread for thread in threads_of(host)}
    assert set(threads) == {idle, reader}
    assert threads[idle]["reasons"] == {"unknown": threads[idle]["end"] - threads[idle]["start"]}
    first = causes_of(host, "--tid", reader)[0]
    assert (first["woken_by"], first["waker_tid"], first["waker_comm"]) == ("outsider", shell, "bash")
    assert f"until bash ({shell}), which was not traced, woke it" in host.probelet("report", "--critical-path", "--tid",
                                                                                   reader).stdout
    assert "--span NAME, or a thread with --tid" in host.probelet("report", "--critical-path", check=False).stderr


def test_lost_events_are_said(host):
    # The reader is stopped while the buffers overflow.
    record(host, "sh", "-c", "kill -STOP $PPID; slow_causes flood; kill -CONT $PPID; sleep 0.1", options=("-m", "64K"))
    threads = threads_of(host)
    assert any(thread["uncertain"] for thread in threads)
    assert all(sum(thread[state] for state in STATES) == thread["end"] - thread["start"] for thread in threads)
    assert "# Events are missing during" in host.probelet("report", "--critical-path").stdout
    assert "may be in the wrong state" in host.probelet("report").stderr


def test_names_stay_text(host):
    record(host, "slow_causes", "step", "a\x1b[2J\n\"b", 20)
    keep_as_seed(host.folder / "perf.data", "wall")
    for options in ["--threads"], ["--critical-path"], ["--folded"], []:
        text = host.probelet("report", *options).stdout
        assert 'a\\x1b[2J\\n"b' in text and "\x1b" not in text
    assert threads_of(host)[0]["comm"] == "a\x1b[2J\n\"b" and causes_of(host)


def test_what_cannot_work_is_refused(host):
    record(host, "true")
    host.probelet("record", "-o", "plain.data", "--", "true")
    for arguments, message in [
        (["record", "--wall", "-C", "0", "--", "true"], "leave out -C"),
        (["report", "-i", "plain.data", "--threads"], "make it with 'probelet record --wall'"),
        (["report", "--critical-path", "--filter", "pid > 1"], "use --time, --pid or --tid"),
        (["report", "--threads", "--folded"], "--threads is a list of its own"),
        (["report", "--span", "request"], "the recording has no spans"),
        (["report", "--critical-path", "--tid", "1"], "no thread is within what is selected"),
    ]:
        result = host.probelet(*arguments, check=False)
        assert (result.status, message in result.stderr) == (2, True), result.stderr
    # As before there were --wall and --idle.
    host.probelet("report", "--i", "plain.data")
    assert "--weight" in host.probelet("record", "--w=1", check=False).stderr
