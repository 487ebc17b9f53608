"""What record writes, as stock perf and later releases read it."""
import os
import re
import stat

import pytest

from exports import need_perf_with_ctf
from perfdata import keep_as_seed
from rig import ROOT

NUMBERED = """
    #include <probelet.h>
    EVENT(call) { u64 number; };
    HIST(numbers);
    u64 next;
    SYSCALL_ENTER(getpgid)
    {
        hist_add(numbers, next);
        emit(call, .number = next++);
    }
"""
NOBODY = 65534


def perfs_numbers(host, path="perf.data"):
    result = host.run("perf", "script", "-i", path)
    assert result.stderr == "" and "numbers" not in result.stdout
    return [int(number) for number in re.findall(r"getpgid_loop .* test:call: number=(\d+)", result.stdout)]


def numbers(output):
    return [fields["number"] for fields in output.fields("call")]


@pytest.mark.parametrize("options", ["", "-z", "-g", "-o - > perf.data", "-z -o - > perf.data"])
def test_stock_perf_reads_it(host, compiled, options):
    """Perf warns if it meets the filtered count, and would print the map's samples."""
    host.sh(f"probelet record -e {compiled(NUMBERED)} --filter 'number != 7' -e sched:sched_process_exec {options} "
            "-- getpgid_loop 10000")
    expected = [number for number in range(10000) if number != 7]
    output = host.sh("cat perf.data | probelet script -i - --format json").json()
    assert numbers(output) == perfs_numbers(host) == expected
    assert output.summary == {"type": "summary", "events": 10000, "lost": 0, "filtered": 1}
    assert sum(bucket["count"] for bucket in output.maps["numbers"]["buckets"]) == 10000
    assert "Samples: 9K of event 'test:call'" in host.run("perf", "report", "-i", "perf.data", "--stdio").stdout


def test_perfs_other_commands(host, compiled, workload, tmp_path):
    host.probelet("record", "-e", compiled(NUMBERED), "-e", "page-faults/period=1/", "--", "getpgid_loop", 3)
    keep_as_seed(tmp_path / "perf.data", "ours")
    assert stat.S_IMODE((tmp_path / "perf.data").stat().st_mode) == 0o600
    host.sh("""perf data convert -i perf.data --to-json json
               perf inject -i perf.data -o injected.data""")
    assert numbers(host.json("script", "injected.data")) == [0, 1, 2]
    build_id = re.search(r"Build ID: (\w+)", host.run("readelf", "-n", workload("getpgid_loop")).stdout)[1]
    assert f"{build_id} {workload('getpgid_loop')}" in host.run("perf", "buildid-list", "-i", "perf.data").lines


def test_perf_converts_a_recording_to_ctf(host, compiled):
    need_perf_with_ctf(host)
    host.probelet("record", "-e", compiled(NUMBERED), "-e", "page-faults/period=1/", "--", "getpgid_loop", 3)
    host.run("perf", "data", "convert", "-i", "perf.data", "--to-ctf", "ctf", "--tod")
    assert re.findall(r"test:call: .* number = (\d+)", host.run("babeltrace2", "ctf").stdout) == ["0", "1", "2"]


@pytest.mark.parametrize("options", ["", "-z"])
def test_a_killed_writer_leaves_a_file_to_repair(host, compiled, options):
    result = host.sh(f"""probelet record -e {compiled(NUMBERED)} {options} -- sh -c 'getpgid_loop 500
                             until [ "$(probelet script 2>&1 | grep -c test:call)" = 500 ]; do sleep 0.05; done
                             kill -KILL $PPID'""", check=False, timeout=30)
    assert result.status == 137
    output = host.json("script")
    assert numbers(output) == list(range(500)) and output.summary["cut"] and "cut short" in output.stderr
    host.probelet("repair", "perf.data")
    assert perfs_numbers(host) == list(range(500))
    assert host.json("script").events == host.json("script", "perf.data.old").events == output.events


def test_a_full_disk_leaves_a_file_to_repair(host, compiled):
    result = host.run("sh", "-c", f"""mkdir small; mount -t tmpfs -o size=256k none small; cd small
        probelet record -e {compiled(NUMBERED)} -- getpgid_loop 20000; echo status $?
        probelet repair perf.data; echo status $?; ls -A; cp perf.data ..""")
    assert result.lines[-3:] == ["status 1", "status 1", "perf.data"] and result.stderr.count("No space left") == 2
    kept = numbers(host.json("script"))
    assert len(kept) > 3000 and kept == list(range(len(kept)))
    host.probelet("repair", "perf.data")
    assert perfs_numbers(host) == kept


def test_planted_links_are_not_followed(host, tmp_path):
    precious = tmp_path / "precious"
    precious.mkdir()
    (precious / "file").write_text("mine")
    for link, target in ("perf.data", "precious/file"), ("folder", "precious"), ("kept.old", "precious/file"):
        (tmp_path / link).symlink_to(target)
        os.lchown(tmp_path / link, NOBODY, NOBODY)
    for path in "perf.data", "folder/file":
        result = host.probelet("record", "-e", "cpu-clock", "-o", path, "--", "touch", "ran", check=False)
        assert result.status == 1 and "symbolic link that belongs to another user" in result.stderr
    (tmp_path / "kept").write_text("older")
    host.probelet("record", "-e", "cpu-clock", "-o", "kept", "--", "true")
    assert (tmp_path / "kept.old").read_text() == "older" and not (tmp_path / "ran").exists()
    assert [path.read_text() for path in precious.iterdir()] == ["mine"]


def test_the_first_releases_recording_reads_whole(host):
    """tests/recordings/version_1.c made it."""
    output = host.json("script", ROOT / "tests/recordings/version_1.data")
    call = {"parity": "EVEN", "bits": -3, "inner": {"wide": [2**64 - 1, 1], "tag": "abcd"}, "name": "getpgid",
            "took": 1500, "text": "café", "data": [0, 255]}
    pid = output.events[0]["pid"]
    expected = [{"filename": "/tmp/demo/getpgid_loop", "pid": pid, "old_pid": pid}]
    for number in range(3):
        expected += [{"name": "work"}, *[{"number": number, **call}] * (number != 1), {"text": f"call {number}"},
                     {"name": "negated", "value": -number}, {"name": "work"}]
    assert output.fields() == expected
    assert {(event["comm"], event["tid"]) for event in output.events} == {("getpgid_loop", pid)}
    assert output.summary == {"type": "summary", "events": 15, "lost": 0, "filtered": 1}

    maps = output.maps
    assert [list(bucket.values()) for bucket in maps["powers"]["buckets"]] == [[0, 0, 1], [1, 1, 1], [2, 3, 1]]
    assert [list(bucket.values()) for bucket in maps["steps"]["buckets"]] == [[0, 0, 1], [1, 1, 1], [2, None, 1]]
    assert [list(row.values()) for row in maps["by_parity"]["entries"]] == [["EVEN", 2, 2, 0, 1, 2],
                                                                            ["ODD", 1, 1, 1, 1, 1]]
    assert maps["last"]["entries"] == [{"key": 0, "value": -2}]
    [row] = maps["by_stack"]["entries"]
    assert row["value"] == 3 and row["key"][1]["dso"] == "/tmp/demo/getpgid_loop"
