"""The toolbox's scripts about scheduling, signals and locks find what tests/workloads/toolbox_tasks.c does."""
import errno
import re
from functools import partial

import toolbox
from toolbox import MILLISECOND, after_notice, pick, rows, symbols, total

run = partial(toolbox.run, program="toolbox_tasks")


def test_on_cpu(guest):
    output = run(guest, "on_cpu", "hops")
    assert 10 <= output.facts["fewest"] <= total(rows(output.maps["turns"])["hopper"]) <= output.facts["most"]
    assert {key: row["value"] for key, row in rows(output.maps["migrations"]).items() if key[0] == "hopper"} == {
        ("hopper", 0, 1): 5, ("hopper", 1, 0): 5}


def test_wakeups(guest):
    table = run(guest, "wakeups", "wake_reader").maps["asleep"]
    row, = [row for row in table["entries"]
            if row["key"]["woken"] == "reader" and "pipe_write" in str(symbols(row["key"]["stack"]))]
    assert (row["key"]["running"], row["count"]) == ("toolbox_tasks", 1) and row["sum"] >= 50 * MILLISECOND


def test_queue_length(machine):
    """Whatever else the machine runs can only make the queue longer."""
    maps = run(machine, "queue_length", "crowd", bystander=False).maps
    crowded = sum(bucket["count"] for bucket in maps["waiting"]["buckets"] if bucket["min"] >= 2)
    assert crowded >= 10 and rows(maps["samples_by_cpu"])[1]["value"] >= 10
    if machine.is_guest:
        assert max(maps["waiting"]["buckets"], key=lambda bucket: bucket["count"])["min"] == 2


def test_tasks(machine):
    output = run(machine, "tasks", "children")
    ids = output.facts
    assert pick(output.fields("started"), "child", "thread") == [
        (ids["exiting"], False), (ids["thread"], True), (ids["killed"], False)]
    ended = [event for event in output.events if event["event"] == "tasks:ended"]
    assert [(event["pid"], event["fields"]["status"], event["fields"]["signal"]) for event in ended] == [
        (ids["exiting"], 3, 0), (ids["killed"], 0, "SIGKILL"), (ids["parent"], 0, 0)]
    assert {event["fields"]["command"] for event in ended} == {"toolbox_tasks"}
    assert 50 * MILLISECOND <= ended[0]["fields"]["lived"] < ended[2]["fields"]["lived"]
    assert (output.maps["new_processes"]["value"], output.maps["new_threads"]["value"]) == (2, 1)


def test_interrupts(guest):
    """The kernel's own counts, taken around the disk's work and around the whole run, enclose the script's."""
    (guest.folder / "count.sh").write_text("awk '/virtio/ { n += $2 + $3 } END { print n }' /proc/interrupts >>counts")
    (guest.folder / "job.sh").write_text("sh count.sh; toolbox disk /dev/vda; toolbox connects; sh count.sh")
    output = guest.sh("sh count.sh; probelet run interrupts --format json -- sh job.sh; sh count.sh").json()
    before_run, before_job, after_job, after_run = map(int, (guest.folder / "counts").read_text().split())
    counted = sum(row["count"] for name, row in rows(output.maps["hard"]).items() if "virtio" in name)
    assert 0 < after_job - before_job <= counted <= after_run - before_run
    assert rows(output.maps["soft"])["NET_RX"]["count"] >= 3 and after_notice(output) == []


def test_signals(guest):
    output = run(guest, "signals", "signals")
    pid = output.facts["pid"]
    assert pick(output.fields("sent"), "signal", "to", "command", "by_kernel") == [
        ("SIGUSR1", pid, "toolbox_tasks", False), ("SIGUSR2", pid, "toolbox_tasks", False),
        ("SIGALRM", pid, "toolbox_tasks", True)]
    assert output.fields("failed") == [{"signal": "SIGTERM", "to": 0x7fffffff, "error": errno.ESRCH}]


def test_capabilities(machine):
    output = run(machine, "capabilities", "chroots")
    checks = rows(output.maps["checks"])
    assert "optional probe" not in output.stderr
    assert {key: row["value"] for key, row in checks.items() if key[1] == "CAP_SYS_CHROOT"} == {
        ("toolbox_tasks", "CAP_SYS_CHROOT", True): 2, ("toolbox_tasks", "CAP_SYS_CHROOT", False): 3}


def test_futex_waits(machine):
    output = run(machine, "futex_waits", "hold_mutex")
    row, = [row for row in output.maps["waits"]["entries"] if "take_mutex" in symbols(row["key"]["stack"])]
    assert (row["key"]["lock"], row["count"]) == (output.facts["mutex"], 1) and row["sum"] >= 50 * MILLISECOND


def frames_of(row):
    return " ".join(map(str, symbols(row["key"])))


def test_kernel_locks(machine):
    table = run(machine, "kernel_locks", "share_terminal", may_lose=True).maps["waits"]
    # A wait for a spin lock inside the mutex has more frames before these.
    row, = [row for row in table["entries"]
            if re.match(r"(__traceiter\S* )?\S*mutex_lock\S* (\S*mutex_lock\S* )*n_tty_read", frames_of(row))]
    assert row["count"] == 1 and row["sum"] >= 50 * MILLISECOND
