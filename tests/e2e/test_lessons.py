"""The lines of docs/habits.md that answer bpftrace's one-liner tutorial."""
import re
import shlex

import pytest

from rig import ROOT, JsonOutput

LINES = {int(number): line for number, line in
         re.findall(r"^\| (\d+)\. .*? \| `(.*)` \|$", (ROOT / "docs/habits.md").read_text(), re.MULTILINE)}
# The lengths of the tutorial's whole command lines. The last lesson is a file there, and counts as its probe after -e.
BPFTRACE_CHARACTERS = [45, 48, 99, 70, 91, 74, 151, 86, 52, 68, 71, 109]

# No other process has the name "pupil", or reads this many bytes.
READS = "/tmp/pupil if=/dev/zero of=/dev/null bs=1234 count=37 status=none"
on_one_guest = pytest.mark.parametrize("guest", ["6.1"], indirect=True)


@pytest.fixture
def lesson(guest, host):
    """Runs a system-wide line in the guest, for as long as the shell commands @work take."""
    def run(number, work):
        program, command, option, text, *rest = shlex.split(LINES[number])
        assert (program, command, option) == ("probelet", "run", "-e")
        # clang is slow in a guest.
        host.probelet("build", "-e", text)
        guest.sh('ln -sf "$(command -v dd)" /tmp/pupil')
        return guest.json("run", "script.o", *rest, "-a", "--", "sh", "-c", work)

    return run


def counts(output, name):
    return [(row["key"], row["value"]) for row in output.maps[name]["entries"]]


def count_at(histogram, value):
    return sum(bucket["count"] for bucket in histogram["buckets"]
               if bucket.get("min") is not None and bucket.get("max") is not None
               and bucket["min"] <= value <= bucket["max"])


def hits_below(output, function):
    return sum(count for stack, count in counts(output, "count_by_kernel_stack")
               if function in [frame.get("symbol") for frame in stack or []])


def test_they_are_about_as_short_as_bpftraces():
    assert list(LINES) == list(range(1, len(BPFTRACE_CHARACTERS) + 1))
    assert sum(map(len, LINES.values())) <= 1.15 * sum(BPFTRACE_CHARACTERS)


def test_listing(host):
    assert re.search(r"\bopenat\b.*\bfilename\b", host.sh(LINES[1]).stdout)


@on_one_guest
def test_hello(lesson):
    assert [event["fields"]["text"] for event in lesson(2, ":").events] == ["hello world"]


@on_one_guest
def test_opened_files(lesson):
    opened = [event["fields"]["filename"] for event in lesson(3, READS).events if event["comm"] == "pupil"]
    assert opened[-2:] == ["/dev/zero", "/dev/null"]


@on_one_guest
def test_system_calls_by_process(lesson):
    calls = dict(counts(lesson(4, READS.replace("37", "1000")), "count_by_comm"))
    assert 2000 < calls["pupil"] < 2200


def test_read_sizes_of_one_process(host):
    # The first interval shows that the probes are on. The run ends with its target.
    output = JsonOutput(host.sh(f"""
        mkfifo go; dd if=go of=/dev/null bs=3000 status=none &
        {LINES[5].replace("1234", "$!")} --interval 0.1 --format json >out &
        until [ -s out ]; do kill -0 $!; sleep 0.05; done
        dd if=/dev/zero of=go bs=3000 count=7 status=none
        wait $!; cat out""").stdout)
    assert count_at(output.maps["hist_result"], 3000) == 7


@on_one_guest
def test_read_sizes_in_the_kernel(lesson):
    assert {"min": 1200, "max": 1399, "count": 37} in lesson(6, READS).maps["bytes"]["buckets"]


@on_one_guest
def test_read_times(lesson):
    output = lesson(7, "(sleep 1.5; echo) | /tmp/pupil of=/dev/null status=none")
    times, = [row["buckets"] for row in output.maps["hist_took_by_comm"]["entries"] if row["key"] == "pupil"]
    assert times[-1]["min"] >= 2 ** 27 and times[-1]["count"] == 1


@on_one_guest
def test_scheduler_events(lesson):
    events = dict(counts(lesson(8, "for _ in $(seq 20); do (:); done"), "count_by_probe"))
    assert 20 <= events["sched:sched_process_fork"] <= events["sched:sched_switch"]
    assert events["sched:sched_process_fork"] == events["sched:sched_wakeup_new"]


@on_one_guest
def test_kernel_stacks_on_the_cpu(lesson):
    assert hits_below(lesson(9, "timeout 1 /tmp/pupil if=/dev/urandom of=/dev/null bs=1M || true"), "vfs_read") >= 10


@on_one_guest
def test_stacks_that_leave_the_cpu(lesson):
    assert hits_below(lesson(10, "for _ in 1 2 3 4 5; do sleep 0.05; done"), "do_nanosleep") >= 5


@on_one_guest
def test_block_sizes(lesson):
    output = lesson(11, "/tmp/pupil if=/dev/vda of=/dev/null iflag=direct bs=32K count=9 status=none")
    assert count_at(output.maps["hist_bytes"], 32768) == 9


@on_one_guest
def test_kernel_structs(lesson):
    opened = [event["fields"]["name"] for event in lesson(12, READS).events if event["comm"] == "pupil"]
    assert opened[-2:] == ["zero", "null"]
