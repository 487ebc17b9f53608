"""What a run misses reaches every output, and a long run stays within its bounds."""
import gzip
import json
import os
import re

import pytest

import probelet

KEYS = """
    #include <probelet.h>
    PARAM(int, emits, 0, "");
    EVENT(call) { int n; };
    COUNTS(calls, int, ROOM);
    SYSCALL_ENTER(getpgid, int n)
    {
        count_add(calls, n, 1);
        if (emits)
            emit(call, n);
    }
"""


@pytest.fixture
def keys(compiled):
    return lambda room: compiled(KEYS, "keys", f"--clang-opt=-DROOM={room}")


def counts(summary):
    return {found["kind"]: found["count"] for found in summary.get("statistics", [])}


@pytest.mark.parametrize("options", [[], ["-z"]])
def test_statistics_are_in_the_recording_and_in_every_export(host, keys, options):
    host.probelet("record", *options, "-e", keys(3), "--param", "emits=1", "marks", "count", 10)
    expected = [{"kind": "dropped_updates", "script": str(keys(3)), "name": "calls", "count": 7, "keys": 3}]
    printed = host.json("script")
    assert printed.summary["statistics"] == expected and "7 updates were dropped" in printed.stderr
    assert probelet.open(host.folder / "perf.data").statistics == expected
    for name in "json", "perfetto", "ctf", "pprof":
        host.probelet("convert", f"--to-{name}", name)
    host.probelet("report", "--flamegraph", "graph.svg")
    assert json.loads((host.folder / "json").read_text())["summary"]["statistics"] == expected
    assert json.loads((host.folder / "perfetto").read_text())["otherData"]["statistics"] == expected
    assert "probelet_dropped_updates = 7;" in (host.folder / "ctf/metadata").read_text()
    assert b"7 updates were dropped" in gzip.decompress((host.folder / "pprof").read_bytes())
    assert "dropped_updates: 7" in (host.folder / "graph.svg").read_text()
    assert len(host.run("perf", "script", "-i", "perf.data").lines) == len(host.run("babeltrace2", "ctf").lines) == 10


def test_a_killed_recording_has_its_statistics_and_keeps_them_and_its_owner_when_repaired(host, keys):
    host.probelet("record", "-e", keys(3), "--", "sh", "-c",
                  "marks count 10; until grep -q keys.o perf.data && probelet script 2>&1 | grep -q '7 updates';"
                  "do sleep 0.1; done; kill -KILL $PPID", check=False)
    host.sh("chown 65534:65534 perf.data; chmod 640 perf.data; probelet repair perf.data")
    summary = host.json("script").summary
    assert counts(summary) == {"dropped_updates": 7} and "cut" not in summary
    assert host.run("stat", "-c", "%u:%g %a", "perf.data").lines == ["65534:65534 640"]


def test_a_snapshot_holds_the_maps_and_the_statistics(host, keys):
    host.probelet("record", "--flight", "1M", "-e", keys(3), "sh", "-c",
                  "marks count 5; kill -USR2 $PPID; until [ -e perf.data.1 ]; do sleep 0.05; done")
    output = host.json("script", "-i", "perf.data.1")
    assert [row["key"] for row in output.maps["calls"]["entries"]] == [1, 2, 3]
    assert counts(output.summary) == {"dropped_updates": 2}


def test_a_flight_recorder_outlives_a_full_disk(host, keys):
    (host.folder / "command").write_text("""
        marks count 5000
        head -c 4M /dev/zero >small/filler 2>/dev/null
        kill -USR2 $PPID
        until grep -q 'No space left' errors; do sleep 0.05; done
        rm small/filler
        kill -USR2 $PPID
        until [ -e small/data.1 ]; do sleep 0.05; done
    """)
    output = host.sh(f"""
        mkdir small; mount -t tmpfs -o size=2M none small
        probelet record -e {keys(5000)} --param emits=1 --flight 4M --snapshot-gap 0.001 \\
            -o small/data sh command 2>errors
        probelet script -i small/data.1 --format json
    """).json()
    assert len(output.events) == 5000


def test_dumps_that_cannot_keep_up_are_skipped_and_counted(host, keys):
    output = host.json("run", keys(100000), "--interval", 0.001, "--top", 1, "--", "sh", "-c",
                       "marks count 100000; sleep 0.5")
    assert counts(output.summary)["skipped_dumps"] > 0 and output.maps["calls"]["omitted"] == 99999


def test_max_size_bounds_the_maps_too(host, keys):
    result = host.probelet("record", "--max-size", "200K", "-e", keys(100000), "marks", "count", 100000)
    assert (host.folder / "perf.data").stat().st_size < 300 * 1024 and "rows of maps were left out" in result.stderr
    output = host.json("script")
    assert len(output.maps["calls"]["entries"]) + counts(output.summary)["unsaved_rows"] == 100000


def test_switch_max_files_keeps_the_newest(host, keys):
    result = host.probelet("record", "--switch=50K", "--switch-max-files", 2, "-e", keys(1), "--param", "emits=1",
                           "marks", "count", 10000)
    files = sorted(host.folder.glob("perf.data.*"))
    numbers = [fields["n"] for file in files for fields in host.json("script", "-i", file).fields("call")]
    assert len(files) == 2 and result.stderr.count("finished") > 2 and numbers == list(range(numbers[0], 10001))


@pytest.mark.parametrize("guest", ["6.1"], indirect=True)
@pytest.mark.parametrize("limit, owner", [("max", "the machine"), ("200M", "probelet's cgroup")])
def test_what_would_not_fit_in_memory_is_refused(guest, compiled, limit, owner):
    head = "#include <probelet.h>\nstruct big { char bytes[8000]; };\nSYSCALL_ENTER(getpgid) {}\n"
    size = "1G" if limit == "max" else "128M"
    for arguments in [f"-e cpu-clock -m {size}", "-e cpu-clock --flight 4G",
                      f"-e {compiled(head + 'HASH(_m, int, struct big, 1 << 20);', 'hash')}",
                      f"-e {compiled(head + 'COUNTS(m, struct big, 1 << 20);', 'counts')}"]:
        result = guest.sh(f"""
            cd /sys/fs/cgroup
            echo +memory >cgroup.subtree_control; mkdir -p small; echo {limit} >small/memory.max
            sh -c 'echo $$ >small/cgroup.procs; exec probelet record {arguments} -o /tmp/data true' || echo $?
            rmdir small
        """)
        assert result.lines == ["1"] and f"{owner} has only" in result.stderr


@pytest.mark.parametrize("guest", ["6.12"], indirect=True)
def test_a_reused_pid_does_not_keep_the_run_going(guest, keys):
    guest.sh(f"""
        sleep 200 & first=$!
        sleep 200 & second=$!
        probelet run {keys(1)} -p $second,$first -o out & tracer=$!
        until [ -e out ]; do sleep 0.1; done
        kill $first; wait $first || true
        echo $((first - 1)) >/proc/sys/kernel/ns_last_pid
        sleep 200 &
        [ $! = $first ]
        kill $second
        wait $tracer
    """, timeout=60)


def test_interrupts_that_land_on_probelet_are_events(guest, compiled):
    program = compiled("""
        #include <probelet.h>
        COUNTS(plain);
        COUNTS(any_task);
        COUNTS(own_calls);
        static bool is_probelet(void)
        {
            char comm[16];
            bpf_get_current_comm(comm, sizeof(comm));
            return !bpf_strncmp(comm, 9, "probelet");
        }
        SYSCALL_ENTER(write) { print("something to keep probelet busy"); }
        TRACEPOINT(timer, hrtimer_expire_entry) { count_add(plain, is_probelet()); }
        ANY_TASK TRACEPOINT(timer, hrtimer_expire_entry) { count_add(any_task, is_probelet()); }
        TRACEPOINT(sched, sched_switch) { count_add(own_calls, is_probelet()); }
    """)
    maps = guest.sh(f"""
        probelet run {program} -a --format json -o /tmp/out -- sh -c 'sleep 1; dd if=/dev/zero of=/dev/null count=10000'
        grep -v '"type":"event"' /tmp/out
    """).json().maps
    plain, any_task = maps["plain"]["value"], maps["any_task"]["value"]
    # One interrupt may fall between the two probes as the run starts, and one as it ends.
    assert any_task > 2 and abs(plain - any_task) <= 2
    # The command has probelet's name until its exec, and probelet itself sleeps 25 times a second.
    assert maps["own_calls"]["value"] < 20


@pytest.mark.parametrize("seconds", [-5, 1000000])
def test_a_time_namespace_changes_neither_latency_nor_the_wall_clock(host, keys, seconds):
    before = os.stat(keys(1)).st_mtime
    host.run("unshare", "--time", f"--monotonic={seconds}", "--fork", "probelet", "record", "-e", keys(1), "--param",
             "emits=1", "sh", "-c", "marks count 1; timeout 4 sh -c 'until probelet script | grep -q n=1; do :; done'")
    recording = probelet.open(host.folder / "perf.data")
    [event] = recording
    assert before - 1 < (event.time + recording.wall_clock_offset) / 1e9 < os.stat(recording.path).st_mtime + 1


@pytest.mark.parametrize("text, shown", [
    ("a\nLOST 5 events\n", "a\\nLOST 5 events"),
    ("LOST 5 events on CPU 0", "\\x4cOST 5 events on CPU 0"),
    ("             tar    4711 [001]    81.234567890: a:b", "\\x20            tar    4711 [001]    81.234567890: a:b"),
    ("LOST in thought\n", "LOST in thought")])
def test_traced_text_cannot_forge_a_line(host, compiled, text, shown):
    program = compiled("""
        #include <probelet.h>
        SYSCALL_ENTER(chdir, const char *path) { print("%s", path); print("two\\nlines"); }
    """)
    host.probelet("record", "-e", program, "--", "env", "-C", text, "true", check=False)
    assert host.probelet("script").lines == [shown, "two", "lines"]
    assert host.json("script").fields("print")[0]["text"] == text


def test_two_maps_of_one_name(host, compiled):
    source = "#include <probelet.h>\nCOUNTS(total);\nSYSCALL_ENTER(getpgid) {{ count_add(total, {}); }}"
    host.probelet("record", "-e", compiled(source.format(1), "ones"), "-e", compiled(source.format(10), "tens"),
                  "marks", "count", 3)
    maps = probelet.open(host.folder / "perf.data").maps
    assert {name: found["value"] for name, found in maps.items()} == {"ones:total": 3, "tens:total": 30}
    assert maps["total"]["script"] == "tens" and "ones:total:" in host.probelet("script").lines


def test_stats_has_a_line_for_each_probe_and_says_what_it_leaves_out(host, compiled):
    script = compiled("#include <probelet.h>\n" + "SYSCALL_ENTER(getsid) {}\n" * 3)
    result = host.probelet("run", "--stats", script, "true")
    assert result.stderr.count("syscall_enter:") == 3 and "trap" in result.stderr


def test_pictures_weigh_samples_as_the_table_does(host):
    host.probelet("record", "-g", "-e", "page-faults", "--", "sh", "-c", "touch_pages 20000; ls >/dev/null")
    events = host.json("script").events
    periods = {comm: sum(event["period"] for event in events if event["comm"] == comm)
               for comm in {event["comm"] for event in events}}
    assert len({event["period"] for event in events}) > 1
    folded = host.probelet("report", "--folded", "--flamegraph", "graph.svg").lines
    graph = (host.folder / "graph.svg").read_text()
    for comm, period in periods.items():
        assert sum(int(line.split()[-1]) for line in folded if line.startswith(comm + ";")) == period
    # The kernel adjusts the period, so which tasks get samples differs from run to run.
    heaviest = max(periods, key=periods.get)
    share = re.search(rf"<title>{heaviest} \(\d+ samples?, ([\d.]+)%", graph)[1]
    assert float(share) == pytest.approx(100 * periods[heaviest] / sum(periods.values()), abs=0.01)


@pytest.mark.parametrize("arguments, option", [
    ("record -e cpu-clock --interval 1 true", "--interval"), ("record -e cpu-clock --map-dump true", "--map-dump"),
    ("record -e cpu-clock --printk true", "--printk"), ("record -e cpu-clock --unsafe true", "--unsafe"),
    ("record -e cpu-clock -v true", "-v"), ("record -e cpu-clock --dump-programs true", "--dump-programs"),
    ("trace -s --clang-opt=-O1 true", "--clang-opt"), ("trace -s --clang-path x true", "--clang-path"),
    ("record -e syscall_time --top 1 true", "--top"), ("run opens --top 1 true", "--top"),
    ("run syscall_time -g true", "-g"), ("run syscall_time -m 1 true", "-m"),
    ("record -e opens -F 99 true", "-F"), ("record -e opens -c 9 true", "-c"), ("record -e opens -d true", "a sample"),
    ("record -e sched:sched_switch -F 99 true", "-F"), ("record -e cpu-clock/freq=9/ -c 9 true", "-c"),
    ("trace -s -y true", "-y"), ("trace -s --preview 9 true", "--preview"), ("trace -s -g true", "-g")])
def test_an_option_without_effect_says_so(host, arguments, option):
    notes = [line for line in host.probelet(*arguments.split()).stderr.splitlines() if "no effect" in line]
    assert len(notes) == 1 and f"{option} has no effect here" in notes[0]


def test_reading_options_without_effect_say_so(host):
    host.sh("probelet record -e syscall_time -o maps true; probelet record -e opens -o events true")
    assert "selecting events has no effect" in host.probelet("script", "-i", "maps", "--pid", 1).stderr
    assert "--top has no effect" in host.probelet("script", "-i", "events", "--top", 1).stderr


def test_cpu_tracks_are_not_drawn_from_some_tasks_switches(host):
    host.probelet("record", "-e", "sched:sched_switch", "--", "taskset", "1", "sh", "-c", "sleep 0.01; sleep 0.01; :")
    assert "no CPU tracks" in host.probelet("convert", "--to-perfetto", "timeline").stderr
    events = json.loads((host.folder / "timeline").read_text())["traceEvents"]
    assert {event["ph"] for event in events if event["cat"] != "process"} == {"M", "i"}
