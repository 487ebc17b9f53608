"""Maps while a run goes on: their times, --delta, --tod, run.maps in Python; and parameters as options."""
import datetime
import json
import re
import subprocess
import sys
import time

import pytest

from rig import ROOT

# Makes one getpriority() call for each pair of numbers that it reads.
CALLER = r"""
    #include <stdio.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    __attribute__((noipa)) void call(int key, int value) { syscall(SYS_getpriority, key, value); }
    int main(void)
    {
        for (int key, value; scanf("%d %d", &key, &value) == 2;)
            call(key, value);
    }
"""
MAPS = """
    HASH(last, int, int, 16);
    SYSCALL_ENTER(getpriority, int key, int value)
    {
        sum_by(value, key);
        stats_by(value, key);
        hist_by(value);
        map_put(last, key, value);
    }
"""
STEPS = ["1 5 1 9 2 100", "1 7 1 6 3 50 2 -100", "1 1 1 8"]


@pytest.fixture
def caller(host):
    (host.folder / "caller.c").write_text(CALLER)
    host.run("cc", "-O2", "caller.c", "-o", "caller")
    return str(host.folder / "caller")


def by_key(record):
    return {entry["key"]: entry["value"] for entry in record["entries"]}


def dumps_of(output, name):
    return [record for record in output.of_type("map") if record["name"] == name]


@pytest.fixture
def stepped(host, caller):
    """Records STEPS, with dumps between them."""
    steps = "".join(f"sleep 0.2; echo {step} | {caller}\n" for step in STEPS)
    host.probelet("record", "-e", MAPS, "--interval", 0.05, "--", "sh", "-c", steps)


def test_the_changes_add_up_to_the_totals(host, stepped):
    totals, deltas = host.json("script"), host.json("script", "--delta")
    assert by_key(totals.maps["sum_value_by_key"]) == {1: 36, 3: 50}
    sums = {}
    for dump in dumps_of(deltas, "sum_value_by_key"):
        for key, value in by_key(dump).items():
            sums[key] = sums.get(key, 0) + value
    assert {2: 0, **sums} == {1: 36, 2: 0, 3: 50}
    assert sum(bucket["count"] for dump in dumps_of(deltas, "hist_value") for bucket in dump["buckets"]) == 9
    times = [dump["time"] for dump in dumps_of(totals, "hist_value")]
    start, = {dump["time"] - dump["elapsed"] for dump in totals.of_type("map")}
    spans = [(dump["since"], dump["time"]) for dump in dumps_of(deltas, "hist_value")]
    assert spans == list(zip([start] + times, times))


def test_each_kind_of_map_gives_its_change(host, caller):
    """Each step waits for a dump that has the last one's calls, so no dump has parts of two."""
    process = subprocess.Popen([host.program, "run", "-e", MAPS, "--format", "json", "--interval", "0.05", "--delta",
                                "--timeout", "60", "--", caller], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                               text=True, env={"PATH": "/usr/bin", "HOME": str(host.folder)})

    def call(key, value):
        """The first change of each map after one call."""
        print(key, value, file=process.stdin, flush=True)
        found = {}
        while len(found) < 4:
            record = json.loads(process.stdout.readline())
            if rows := record.get("entries") or record.get("buckets"):
                found[record["name"]] = rows
        return found

    with process:
        call(1, 5)
        assert call(1, 9) == {
            "sum_value_by_key": [{"key": 1, "value": 9}], "last": [{"key": 1, "value": 9}],
            "stats_value_by_key": [{"key": 1, "count": 1, "sum": 9, "min": 9, "avg": 9, "max": 9}],
            "hist_value": [{"min": 8, "max": 15, "count": 1}]}
        assert call(1, -14)["sum_value_by_key"] == [{"key": 1, "value": -14}]
        process.stdin.close()
        process.stdout.read()


def test_an_extreme_that_has_not_moved_is_not_given_as_new(host, caller):
    """A call adds two values to the statistic in one go, on the one CPU that also reads it."""
    text = """
        STATS(pairs);
        SYSCALL_ENTER(getpriority, int key, int value) { stats_add(pairs, key); stats_add(pairs, value); }
    """
    output = host.sh(f"""
        mkfifo lines
        taskset -c 0 probelet run -e '{text}' --format json --interval 0.05 --delta -- {caller} <lines >out &
        exec 3>lines
        for line in '10 20' '12 30'; do
            echo $line >&3
            until grep -q "max.:${{line#* }}" out; do sleep 0.02; done
        done
        exec 3>&-
        wait
        cat out
    """).json()
    assert [[dump[name] for name in ("count", "sum", "min", "max")] for dump in dumps_of(output, "pairs")
            if dump["count"]] == [[2, 30, 10, 20], [2, 42, None, 30]]


def test_text_has_one_heading_for_each_dump(host, stepped):
    dumps = dumps_of(host.json("script"), "last")
    assert re.findall(r"^# at ([\d.]+), after [\d.]+m?s$", host.probelet("script").stdout, re.MULTILINE) == \
        [f"{dump['time'] // 10**9}.{dump['time'] // 10**6 % 1000:03}" for dump in dumps]
    text = host.probelet("script", "--delta").stdout
    assert text.count(": changes in the last ") == len(dumps)
    assert "\nlast: unchanged\n" in text


def test_a_run_without_intervals_prints_no_times(host):
    text = "SYSCALL_ENTER(getpgid) { count_by(); }"
    assert "#" not in host.probelet("run", "-e", text, "--", "getpgid_loop", 1).stdout
    assert "time" not in host.json("run", "-e", text, "--", "getpgid_loop", 1).of_type("map")[0]
    refused = host.probelet("run", "-e", text, "--delta", "--", "true", check=False)
    assert refused.status == 2 and "add --interval" in refused.stderr


def test_the_time_of_day_is_the_wall_clock_in_the_local_zone(host):
    before = time.time_ns()
    host.probelet("trace", "record", "-e", "getpgid", "-e", "SYSCALL_EXIT(getpgid) { show(1); }", "getpgid_loop", 1)
    after = time.time_ns()
    event = host.json("script", "--tod", "-e", "script:*").events[0]
    call, = [line for line in host.json("trace", "-i", "perf.data", "--tod").events if "abi" in line]
    assert before < event["wall_time"] < after
    assert call["wall_time"] - call["time"] == event["wall_time"] - event["time"]

    def local(nanoseconds):
        zone = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
        return f"{datetime.datetime.fromtimestamp(nanoseconds // 10**9, zone):%H:%M:%S}.{nanoseconds % 10**9:09}"

    east = {"TZ": "XXX-5:30"}
    assert f"] {local(event['wall_time'])}: script:" in host.probelet("script", "--tod", env=east).stdout
    assert host.probelet("trace", "-i", "perf.data", "--tod", env=east).stdout.startswith(
        local(call["wall_time"])[:-3] + " (")


def test_the_time_of_day_needs_a_recording_that_has_it(host):
    host.run("perf", "record", "-e", "cpu-clock", "true")
    assert "--tod needs the wall-clock time" in host.probelet("script", "--tod", check=False).stderr


PARAMETERS = """
    PARAM(int, min_count, 1, ""); PARAM(bool, failed, false, ""); PARAM(char[8], word, "", ""); PARAM(int, time, 0, "");
    BEGIN() { print("%d %d %s %d", min_count, failed, word, time); stop(); }
"""


@pytest.mark.parametrize("options, printed", [
    ("--min_count 7", "7 0  0"), ("--min-count -7 --failed", "-7 1  0"), ("--failed --word=-x", "1 1 -x 0"),
    ("--failed false --word a=b", "1 0 a=b 0")])
def test_a_parameter_works_as_an_option(host, options, printed):
    assert host.probelet("run", *options.split(), "-e", PARAMETERS, "--", "true").lines == [printed]
    host.probelet("record", "-e", PARAMETERS, *options.split(), "--", "true")
    assert host.probelet("script").lines == [printed]


@pytest.mark.parametrize("options, message", [
    ("--tiemout 5", "option '--tiemout'; did you mean '--timeout'"),
    ("--min-cont 5", "parameters are min_count, failed, word and time"), ("--word", "--word needs a value")])
def test_an_option_that_is_no_parameter_is_refused(host, options, message):
    result = host.probelet("run", "-e", PARAMETERS, *options.split(), "--", "touch", "ran", check=False)
    assert result.status == 2 and message in result.stderr
    assert not (host.folder / "ran").exists()


def test_released_abbreviations_keep_their_meaning(host):
    result = host.probelet("run", "-e", PARAMETERS, "--time", 50, "--to", 1, "--", "true")
    assert result.lines == ["1 0  0"]
    assert "--time is short for --timeout" in result.stderr and "--top has no effect" in result.stderr
    assert host.json("trace", "--du", 100000, "--d", 100000, "true").events == []


def in_python(host, text):
    return host.run(sys.executable, "-c", "import probelet, subprocess, threading\n" + text,
                    env={"PYTHONPATH": ROOT / "python"})


@pytest.mark.parametrize("reader", ["", "thread.start()"], ids=["alone", "beside_a_loop"])
def test_python_has_the_maps_during_the_run(host, caller, reader):
    in_python(host, f"""if True:
        child = subprocess.Popen([{caller!r}], stdin=subprocess.PIPE, text=True)
        source = "SYSCALL_ENTER(getpriority, int key, int n) {{ show(n); sum_by(n, user_stack()); }}"
        with probelet.run(source=source, pid=child.pid) as run:
            seen = []
            thread = threading.Thread(target=lambda: seen.extend(event.n for event in run))
            {reader}
            assert run.maps["sum_n_by_user_stack"]["entries"] == []
            for total in 5, 10, 15:
                print(1, 5, file=child.stdin, flush=True)
                entries = []
                while sum(entry["value"] for entry in entries) != total:
                    entries = run.maps["sum_n_by_user_stack"]["entries"]
                assert "main" in [frame["symbol"] for frame in entries[0]["key"]]
                assert run.exit_status is None
            child.stdin.close()
            thread.join() if thread.ident else thread.run()
        assert seen == [5, 5, 5] and run.summary.events == 3
        assert run.maps["sum_n_by_user_stack"]["entries"][0]["value"] == 15
    """)


def test_python_counts_the_events_that_reading_only_the_maps_loses(host):
    result = in_python(host, """if True:
        run = probelet.run(source="SYSCALL_ENTER(getpgid) { show(1); count_by(); }", command=["getpgid_loop", "100500"],
                           buffer_size=32 << 20)
        while run.exit_status is None:
            count, = run.maps.values()
        print(count["value"], len(list(run)), run.summary.events, run.summary.lost)
    """)
    assert result.lines == ["100500 100000 100000 500"] and "events are being lost" in result.stderr
