"""Nothing is lost silently: what is received, lost and filtered adds up to what was sent."""
import json
import re
import signal

import pytest

from marking import SCRIPT, TRACEPOINT, UNTIL_TRUE, marks_by_perf, marks_of, perf, read, up_to
from rig import JsonOutput

SENT = 5000
# A term keeps it in perf's rings.
BY_KERNEL = f"{TRACEPOINT}/period=1/"
LIBBPF = """
    #include <probelet.h>
    struct { __uint(type, BPF_MAP_TYPE_%s); %s } channel SEC(".maps");
    SEC("tp/syscalls/sys_enter_getpgid") int send(void *ctx)
    {
        u64 value = 7;
        %s;
        return 0;
    }
"""
PERF_ARRAY = LIBBPF % ("PERF_EVENT_ARRAY", "__uint(key_size, 4); __uint(value_size, 4);",
                       "bpf_perf_event_output(ctx, &channel, BPF_F_CURRENT_CPU, &value, sizeof(value))")
RING_BUFFER = LIBBPF % ("RINGBUF", "__uint(max_entries, 4096);",
                        "bpf_ringbuf_output(&channel, &value, sizeof(value), 0)")


def assert_adds_up(output, sent):
    summary = output.summary
    assert summary["events"] == len(output.events) > 0
    assert summary["lost"] == sum(record["count"] for record in output.lost) > 0
    assert summary["events"] + summary["lost"] + summary["filtered"] == sent


def test_an_overflow_at_the_very_end_is_counted(machine, host, compiled):
    transports = {
        "emit": compiled(SCRIPT),
        "tracepoint": TRACEPOINT,
        "sampled": BY_KERNEL,
        "filtered": f"{TRACEPOINT} --filter 'cpu >= 0'",
        "array": compiled(PERF_ARRAY, "array"),
        "ring": compiled(RING_BUFFER, "ring"),
    }
    result = machine.sh("\n".join(f"probelet record -m 1 -o {name}.data -e {event} -- marks frozen {SENT}"
                                  for name, event in transports.items()))
    assert len(re.findall(r"events were lost because a buffer was full\n.* -m", result.stderr)) == len(transports)
    for name in transports:
        assert_adds_up(read(host, f"{name}.data"), SENT)


def test_a_loss_is_counted_once_when_events_follow_it(host, compiled):
    for event in compiled(SCRIPT), TRACEPOINT, BY_KERNEL:
        host.probelet("record", "-m", 1, "-e", event, "taskset", "-c", 0, "marks", "twice", SENT)
        assert_adds_up(read(host), SENT + 1)


def test_a_tiny_buffer_under_load(host, compiled):
    for event in compiled(SCRIPT), TRACEPOINT, BY_KERNEL:
        host.probelet("record", "-m", 1, "-e", event, "getpgid_loop", 100000, 2)
        assert_adds_up(read(host), 200000)


def test_filtered_samples_join_the_account(host):
    host.probelet("record", "-m", 1, "-e", TRACEPOINT, "--filter", "raw.u64[16] & 1", "marks", "frozen", SENT)
    assert_adds_up(read(host), SENT)
    assert read(host).summary["filtered"] == SENT // 2


def test_every_output_carries_the_count(host, compiled):
    live = host.json("run", compiled(SCRIPT), "-m", 1, "marks", "frozen", SENT)
    assert_adds_up(live, SENT)
    text = host.probelet("run", compiled(SCRIPT), "-m", 1, "marks", "frozen", SENT).stdout
    assert text.count("pid=") + sum(map(int, re.findall(r"LOST (\d+)", text))) == SENT

    host.probelet("record", "-m", 1, "-e", compiled(SCRIPT), "taskset", "-c", 0, "marks", "frozen", SENT)
    lost = read(host).summary["lost"]
    assert f"lost {lost}" in perf(host, "script", "--show-lost-events").stdout
    host.sh("probelet convert --to-ctf ctf; probelet convert --to-json out.json")
    assert f"discarded {lost} events" in host.run("babeltrace2", "ctf").stderr
    assert re.search(rf'lost[^:]*": {lost}\b', json.dumps(json.loads((host.folder / "out.json").read_text())))


def test_a_buffer_with_room_is_not_blamed_for_samples_that_the_kernel_drops(host):
    """Linux 7.3 drops about one in fifty at this rate. The buffer holds all of them."""
    result = host.probelet("record", "-e", "cpu-clock", "-F", "max", "-m", "64M", "marks", "spin", 0.2)
    dropped = re.findall(r"(\d+) samples were dropped by the kernel", result.stderr)
    assert "buffer was full" not in result.stderr
    assert sum(map(int, dropped)) == read(host).summary["lost"]


def test_throttling_is_reported(guest):
    result = guest.sh("""
        old=$(sysctl -n kernel.perf_event_max_sample_rate)
        trap 'sysctl -qw kernel.perf_event_max_sample_rate=$old' EXIT
        sysctl -qw kernel.perf_event_max_sample_rate=250
        probelet record -e cpu-clock -c 500000 -- marks spin 0.3
    """)
    assert re.search(r"throttled sampling \d+ times.*\n.*lower -F", result.stderr)


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP"])
def test_a_signal_finishes_the_output(host, compiled, name):
    command = ["--", "sh", "-c", f"marks count 100; kill -{name} $PPID; exec sleep 200"]
    result = host.probelet("record", "-e", compiled(SCRIPT), *command, check=False)
    assert result.status == 128 + signal.SIGTERM
    assert marks_by_perf(host) == up_to(100)
    assert read(host).stderr == ""
    assert host.json("run", compiled(SCRIPT), *command, check=False).summary["events"] == 100


def test_a_signal_during_the_set_up_starts_no_command(host, script):
    (host.folder / "clang").write_text('#!/bin/sh\nkill -TERM $PPID\nexec clang "$@"\n')
    (host.folder / "clang").chmod(0o755)
    result = host.probelet("record", "--clang-path", "./clang", "-e", script(SCRIPT), "-e", TRACEPOINT,
                           "touch", "started", check=False)
    assert result.status == 128 + signal.SIGTERM
    assert not (host.folder / "started").exists()
    assert read(host).summary["events"] == 0
    assert marks_by_perf(host) == []


def test_a_closed_pipe_ends_the_run_quietly(host, compiled):
    for start in "run", "record -o - -e":
        result = host.sh(f"probelet {start} {compiled(SCRIPT)} -- marks count 1000000000 100 | head -c 20000 >out")
        assert result.stderr == ""


def test_a_killed_recording_reads_and_can_be_repaired(host, compiled):
    host.sh(UNTIL_TRUE + f"""
        probelet record -e {compiled(SCRIPT)} -- sh -c 'marks count 100; exec sleep 200' &
        holds_all() {{ [ "$(probelet script 2>/dev/null | wc -l)" = 100 ]; }}
        until_true holds_all
        kill -KILL $!
    """)
    cut = read(host)
    assert marks_of(cut) == up_to(100)
    assert "cut" in cut.stderr
    host.probelet("repair", "perf.data")
    assert marks_by_perf(host) == up_to(100)
    assert marks_of(read(host, "perf.data.old")) == up_to(100)


def test_a_full_disk_keeps_what_was_written(guest, host, compiled):
    result = guest.run("bash", "-c", f"""
        mount -t tmpfs -o size=200k none /mnt
        probelet record -o /mnt/perf.data -e {compiled(SCRIPT)} -- marks count 1000000000
        echo $?; cp /mnt/perf.data .
    """)
    assert result.lines == ["1"]
    assert "No space left" in result.stderr
    cut = host.probelet("script", "--format", "json")
    marks = marks_of(JsonOutput(cut.raw))
    assert len(marks) > 2000 and marks == up_to(len(marks))
    assert "cut" in cut.stderr
