"""The toolbox's scripts about files find what tests/workloads/toolbox_files.c is known to do."""
import errno
from functools import partial

import toolbox
from toolbox import MILLISECOND, after_notice, pick, rows, total

run = partial(toolbox.run, program="toolbox_files")
ON_DISK = """
    modprobe ext4
    busybox mke2fs -b 4096 /dev/vda 2048 >/dev/null
    mount -t ext4 /dev/vda /mnt
    trap 'cd /; umount /mnt; dd if=/dev/zero of=/dev/vda bs=4096 count=1 conv=fsync status=none' EXIT
    cd /mnt
"""


def of_the_file(table):
    """The count and the sum."""
    return [(row["count"], row["sum"]) for (_, name, _), row in rows(table).items() if name == "toolbox-data"]


def test_file_time(machine):
    output = run(machine, "file_time", "transfers", options="--param min_ms=0")
    assert pick(output.fields()[-4:], "name", "call", "result") == [
        ("toolbox-data", *call) for call in [("write", 3000), ("writev", 500), ("fsync", 0), ("pread64", 2500)]]
    file_system = output.fields()[-1]["file_system"]
    assert file_system == ("rootfs" if machine.is_guest else machine.sh("findmnt -no FSTYPE -T . | tail -1").lines[0])
    histograms = rows(output.maps["hist_took_by_file_system_call"])
    assert [total(histograms[file_system, call]) for call in ("write", "writev", "fsync")] == [1, 1, 1]


def test_file_time_shows_no_quick_call(host):
    assert run(host, "file_time", "transfers", options="--param min_ms=600000").events == []


def test_file_bytes(host):
    maps = run(host, "file_bytes", "transfers").maps
    assert (of_the_file(maps["reads"]), of_the_file(maps["cache_misses"])) == ([(1, 2500)], [])
    assert of_the_file(maps["writes"]) == [(2, 3500)] and len(maps["writes"]["entries"]) == 1


def test_file_bytes_has_the_cache_misses(guest):
    output = run(guest, "file_bytes", "cold_reads", before=ON_DISK)
    assert of_the_file(output.maps["reads"]) == [(6, 600)]
    assert of_the_file(output.maps["cache_misses"]) == [(3, 3 * output.facts["page"])]


def test_stats(machine):
    assert pick(run(machine, "stats", "stats").fields()[-3:], "call", "path", "error") == [
        ("newfstatat", "toolbox-there", 0), ("statx", "toolbox-absent", errno.ENOENT), ("statfs", "toolbox-there", 0)]


def test_stats_that_failed(host):
    events = run(host, "stats", "stats", options="--param failed=true").fields()
    assert events[-1]["path"] == "toolbox-absent" and all(event["error"] for event in events)


def test_syncs(machine):
    assert pick(run(machine, "syncs", "syncs").fields(), "call", "error") == [
        ("fsync", 0), ("fdatasync", 0), ("sync_file_range", 0), ("syncfs", errno.EBADF)]


def test_deletes(guest):
    brief, folder = run(guest, "deletes", "deletes", before=ON_DISK).fields()
    assert brief["name"] == "toolbox-brief" and 50 * MILLISECOND <= brief["lived"] < 60_000 * MILLISECOND
    assert folder == {"name": "toolbox-folder", "lived": 0}


def test_name_misses(guest):
    misses = rows(run(guest, "name_misses", "look_ups").maps["misses"])
    assert {key: row["value"] for key, row in misses.items() if "toolbox-folder" in key} == {
        ("toolbox_files", "toolbox-folder", "first"): 1, ("toolbox_files", "toolbox-folder", "second"): 1}


def test_mounts(machine):
    """Each command of a test has a mount namespace of its own."""
    output = run(machine, "mounts", "mounts")
    assert [(event["event"].split(":")[1], *event["fields"].values()) for event in output.events] == [
        ("mount", "toolbox", "place", "tmpfs", 8, 0), ("mount", "", "place", "", 1 << 18, 0),
        ("umount2", "place", 2, 0), ("umount2", "place", 0, errno.EINVAL),
        ("fsopen", "tmpfs", 0), ("fsconfig", "source", "stepwise", 0), ("move_mount", "", "place", 0),
        ("open_tree", "place", 0), ("umount2", "place", 2, 0)]


def test_writebacks(guest):
    output = run(guest, "writebacks", "dirty_pages", before=ON_DISK, bystander=False)
    device = guest.run("cat", "/sys/block/vda/dev").stdout.strip()
    synced = [event for event in after_notice(output) if event["reason"] == "WB_REASON_SYNC"]
    assert pick(synced, "device", "pages")[-1] == (device, 64)
