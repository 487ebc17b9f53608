"""The toolbox as a whole, and the scripts that tests/workloads/toolbox.c provokes. test_toolbox_*.py has more."""
import errno
import os
import re

import pytest

from rig import ROOT, JsonOutput
from toolbox import MILLISECOND, count_under, rows, run, symbols, tool, total

EXAMPLES = sorted((ROOT / "examples").glob("*.c"))


def test_new_prints_each_script_and_list_names_it(host):
    assert len(EXAMPLES) >= 12
    listed = host.probelet("list", "--scripts").stdout
    for path in EXAMPLES:
        assert host.probelet("new", path.stem).raw == path.read_bytes()
        assert re.search(rf"^script +{path.stem} +[A-Z]", listed, re.MULTILINE)


@pytest.mark.parametrize("arguments, message", [([], "name one"), (["opens", "execs"], "name one"),
                                                (["open"], "did you mean .*opens")])
def test_new_refuses_anything_but_one_known_name(host, arguments, message):
    result = host.probelet("new", *arguments, check=False)
    assert (result.status, result.stdout) == (2, "")
    assert re.search(message, result.stderr, re.IGNORECASE)


def tools_of(path):
    return [name for line in re.findall(r"^ \* Instead of: (.*)", path.read_text(), re.MULTILINE)
            for name in line.split()]


def test_the_manual_has_each_script_with_its_tools():
    rows = re.findall(r"^\| `(\w+)` \|[^|]+\|([^|]*)\|$", (ROOT / "docs/toolbox.md").read_text(), re.MULTILINE)
    assert sorted((name, re.findall(r"\w+", tools)) for name, tools in rows) == sorted(
        (path.stem, tools_of(path)) for path in EXAMPLES)


def test_each_tool_of_bcc_and_bpftrace_leads_to_its_scripts(host):
    for name in {name for path in EXAMPLES for name in tools_of(path)}:
        result = host.probelet("run", name, "--", "true", check=False)
        assert result.status == 2
        assert sorted(re.findall(r"try '(\w+)': [A-Z]", result.stderr)) == [
            path.stem for path in EXAMPLES if name in tools_of(path)]


@pytest.mark.parametrize("arguments", [["run", "opensnoop.bt"], ["run", "opensnoop-bpfcc"], ["run", "opensnoop.py"],
                                       ["new", "opensnoop.bt"], ["build", "opensnoop"]], ids=" ".join)
def test_a_tool_is_known_by_its_file_name_and_in_other_commands(host, arguments):
    result = host.probelet(*arguments, check=False)
    assert result.status == 2 and "try 'opens': Files opened" in result.stderr


@pytest.mark.parametrize("name", ["snoop", "opensnoop2", "mine.bt", ".bt"])
def test_a_part_of_a_tools_name_is_no_tool(host, name):
    result = host.probelet("run", name, "--", "true", check=False)
    assert result.status == 2 and "BCC" not in result.stderr


def test_new_reports_a_full_disk(host):
    result = host.sh("probelet new opens >/dev/full", check=False)
    assert result.status == 1 and "No space left" in result.stderr


def without_clang(host, *arguments, **options):
    return host.run("env", f"PATH={host.target.workloads}", "HOME=/nonexistent", host.program, *arguments, **options)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_a_carried_script_has_the_parameters_and_probes_of_its_source(host, path):
    carried = without_clang(host, "run", path.stem, "--help")
    compiled = host.probelet("run", path.stem, "--clang-path", "clang", "--help")
    # The kernel's own vmlinux.h gives _Bool another name.
    assert carried.stdout.replace("_Bool", "bool") == compiled.stdout.replace("_Bool", "bool")
    without_clang(host, "build", path.stem, "-o", "carried.o")
    host.probelet("build", path.stem, "--clang-path", "clang", "-o", "compiled.o")
    carried, compiled = (re.findall(r"\] (\S.*?) +PROGBITS .* AX ", host.run("readelf", "-SW", name).stdout)
                         for name in ("carried.o", "compiled.o"))
    assert carried == compiled and carried


def test_run_and_record_need_no_clang_and_no_cache_for_the_toolbox(host):
    job = "--param", "min_count=4096", "--", "toolbox", "writes"
    live = without_clang(host, "run", "writes", "--format", "json", *job).json()
    without_clang(host, "record", "-e", "writes", *job)
    assert [event["count"] for event in live.fields()] == [4096, 5000] and live.stderr == ""
    assert [event["count"] for event in host.json("script").fields()] == [4096, 5000]


def test_a_clang_or_its_options_make_a_toolbox_script_compile_from_its_source(host):
    renamed = host.json("run", "writes", "--clang-opt", "-Dfd=file", "--", "toolbox", "writes")
    assert {tuple(event) for event in renamed.fields()} == {("file", "count")}
    result = without_clang(host, "run", "writes", "--clang-path", "/no/clang", "--", "toolbox", "writes", check=False)
    assert result.status == 1 and "there is no program '/no/clang'" in result.stderr


def test_writes(machine):
    output = run(machine, "writes", "writes", options="--param min_count=4096")
    assert [event["count"] for event in output.fields()] == [4096, 5000]
    assert {bucket["min"]: bucket["count"] for bucket in output.maps["sizes"]["buckets"] if bucket["count"]} == {
        64: 3, 2048: 1, 4096: 2}


def test_opens(machine):
    assert [event for event in run(machine, "opens", "opens").fields() if event["path"].startswith("toolbox-")] == [
        {"path": "toolbox-made", "fd": 3, "error": 0, "flags": os.O_WRONLY | os.O_CREAT | os.O_TRUNC},
        {"path": "toolbox-made", "fd": 3, "error": 0, "flags": os.O_CLOEXEC},
        {"path": "toolbox-made", "fd": 3, "error": 0, "flags": os.O_RDWR},
        {"path": "toolbox-absent", "fd": -1, "error": errno.ENOENT, "flags": os.O_RDONLY}]


def test_opens_that_failed(host):
    events = run(host, "opens", "opens", options="--param failed=true").fields()
    assert events[-1]["path"] == "toolbox-absent" and all(event["error"] for event in events)


def test_execs(machine):
    assert run(machine, "execs", "execs").fields()[-2:] == [
        {"file": "/usr/bin/env", "line": "env true " + "x" * 503 + "..."},
        {"file": "/usr/bin/true", "line": "true " + "x" * 505}]


def test_syscall_time(machine):
    maps = run(machine, "syscall_time", "waits").maps
    calls = {row["key"]: row for row in maps["nanoseconds"]["entries"]}
    assert [calls[name]["count"] for name in ("getpgid", "nanosleep", "getsid")] == [50, 4, 1]
    assert calls["nanosleep"]["min"] >= 20 * MILLISECOND and calls["nanosleep"]["max"] >= 300 * MILLISECOND
    assert total(maps["all_nanoseconds"]) == sum(row["count"] for row in calls.values())


def test_slow_calls(machine):
    events = run(machine, "slow_calls", "waits", options="--param min_ms=20").fields()
    assert min(event["took"] for event in events) >= 20 * MILLISECOND
    assert [symbols(event["stack"])[:3] for event in events if event["call"] == "nanosleep"] == [
        ["nap", "short_wait", "short_waits"]] * 3 + [["nap", "long_wait", "waits"]]


def assert_three_short_waits(histogram):
    assert total(histogram) == 3
    assert all(bucket["max"] >= 20 * MILLISECOND for bucket in histogram["buckets"] if bucket["count"])


def test_function_time(machine, workload):
    options = f"--param file={workload('toolbox')} --param function=short_wait"
    assert_three_short_waits(run(machine, "function_time", "waits", options=options).maps["nanoseconds"])


def test_kernel_time(guest):
    output = run(guest, "kernel_time", "short_waits", options="--param function=hrtimer_nanosleep")
    assert_three_short_waits(output.maps["nanoseconds"])


def test_off_cpu(guest):
    table = run(guest, "off_cpu", "waits").maps["microseconds"]
    # A sleep's timer starts a little before the thread leaves the CPU.
    assert count_under(table, "long_wait") > 150_000 and count_under(table, "short_wait") > 0
    assert count_under(table, "do_nanosleep") > 150_000
    assert len([row for row in table["entries"] if {"long_wait", "do_nanosleep"} <= set(symbols(row["key"]))]) == 1


def test_run_queue(guest):
    """Only in guests, as off_cpu: both need hits in other tasks, and a sandbox's kernel may hide some tasks' hits."""
    output = run(guest, "run_queue", "wakes", options="--param slow_us=16")
    first, last = (int(line.split()[2]) for line in output.stderr.splitlines() if re.fullmatch(r"\d+ \d+ \d+", line))
    # The kernel counts the times that the workload got a CPU. The bystander would add 500.
    assert last - first <= total(output.maps["microseconds"]) < last + 100
    assert len(output.fields()) == sum(
        bucket["count"] for bucket in output.maps["microseconds"]["buckets"] if bucket["min"] >= 16)


def test_disk_time(guest):
    histograms = run(guest, "disk_time", "disk", "/dev/vda").maps["microseconds"]["entries"]
    assert {(row["key"]["disk"], row["key"]["write"]): total(row) for row in histograms} == {
        ("vda", False): 10, ("vda", True): 4}


def test_disk_io(guest):
    events = run(guest, "disk_io", "disk", "/dev/vda").fields()
    assert [(io["command"], io["disk"], io["write"], io["failed"], io["sector"], io["size"]) for io in events] == [
        ("toolbox", "vda", index >= 10, False, index * 2048, 4096) for index in range(14)]
    assert all(0 < io["took"] < 60_000 * MILLISECOND for io in events)


def test_disk_bytes(guest):
    maps = run(guest, "disk_bytes", "disk", "/dev/vda", options="--param stacks=true").maps
    assert {key: (row["count"], row["sum"]) for key, row in rows(maps["bytes"]).items()} == {
        ("toolbox", "vda", False): (10, 10 * 4096), ("toolbox", "vda", True): (4, 4 * 4096)}
    assert rows(maps["sizes"])["toolbox", "vda", True]["buckets"] == [{"min": 4096, "max": 8191, "count": 4}]
    assert count_under(maps["bytes_by_stack"], "disk") == 14 * 4096


def test_connects(guest):
    output = run(guest, "connects", "connects")
    listening, deaf = map(int, re.search(r"ports (\d+) (\d+)", output.stderr).groups())
    assert [(event["command"], event["address"], event["port"], event["connected"]) for event in output.fields()] == [
        ("toolbox", "127.0.0.1", listening, True), ("toolbox", "::1", listening, True),
        ("toolbox", "127.0.0.1", deaf, False)]


def test_faults(machine):
    assert count_under(run(machine, "faults", "faults").maps["faults"], "touch_pages") == 100


def test_leaks(machine):
    table = run(machine, "leaks", "leaks").maps["bytes"]
    assert [count_under(table, function) for function in ("leak_malloc", "leak_others", "leak_nothing")] == [
        5 * 1000, 300 + 20000 + 40 + 640 + 5, 0]


def test_flight(machine, host, tmp_path):
    machine.probelet("record", "--flight", "1M", "-e", tool(machine, "flight"), "--param", "min_ms=1500", "-o",
                     "slow.data", "--", "toolbox", "stalls")
    snapshot, = tmp_path.glob("slow*")
    calls = JsonOutput(host.probelet("script", "-i", snapshot, "--format", "json").raw).fields("call")
    names = [call["name"] for call in calls]
    slow = names.index("nanosleep")
    assert calls[slow]["took"] >= 1500 * MILLISECOND
    assert names[slow - 50:slow] == ["getpgid"] * 50
