"""The flight recorder, and the options that bound a recording."""
import re

from marking import SCRIPT, TRACEPOINT, UNTIL_TRUE, marks_by_perf, marks_of, read, up_to


def recordings(host):
    return sorted(path.name for path in host.folder.glob("perf.data*"))


def test_a_snapshot_holds_its_trigger_and_what_led_up_to_it(host, compiled):
    # The buffer holds everything up to the trigger, so that a slow reader cannot lose it.
    result = host.probelet("record", "--flight", "4M", "-m", "128M", "-e", compiled(SCRIPT),
                           "--param", "snapshot_at=1500000", "marks", "count", 3000000)
    assert recordings(host) == ["perf.data.1"]
    output = read(host, "perf.data.1")
    marks = marks_of(output)
    trigger = marks.index(1500000)
    assert trigger >= 10000
    assert marks[:trigger] == list(range(1500000 - trigger, 1500000))
    assert {event["comm"] for event in output.events} == {"marks"}
    assert marks_by_perf(host, "perf.data.1") == marks
    events, lost = re.search(r"1 saved, 0 suppressed; (\d+) events(?:, (\d+) lost)?", result.stderr).groups(0)
    assert int(events) + int(lost) == 3000000


def test_sigusr2_takes_snapshots_up_to_the_cap(host):
    result = host.probelet("record", "--flight", "1M", "--max-snapshots", 2, "--snapshot-gap", 0.001, "-e", TRACEPOINT,
                           "bash", "-ec", UNTIL_TRUE + """
        marks count 2; sleep 0.1; [ ! -e perf.data.1 ]
        kill -USR2 $PPID; until_true test -e perf.data.1
        marks count 3
        kill -USR2 $PPID; until_true test -e perf.data.2
        kill -USR2 $PPID
    """)
    assert recordings(host) == ["perf.data.1", "perf.data.2"]
    assert marks_by_perf(host, "perf.data.1") == [1, 2]
    assert marks_by_perf(host, "perf.data.2")[-3:] == [1, 2, 3]
    assert "2 saved, 1 suppressed" in result.stderr


def test_snapshot_and_stop_get_through_full_rings(host, compiled):
    record = ["record", "-m", 1, "-e", compiled(SCRIPT)]
    host.probelet(*record, "--flight", "1M", "--param", "snapshot_at=5000", "marks", "frozen", 5000)
    assert marks_of(read(host, "perf.data.1"))[:10] == up_to(10)
    host.probelet(*record, "--param", "stop_at=5000", "sh", "-c", "sleep 200 & exec marks twice 5000")
    assert read(host).summary["lost"] > 4000


def test_a_snapshot_without_flight_is_not_silent(host, compiled):
    result = host.probelet("run", compiled(SCRIPT), "--param", "snapshot_at=1", "marks", "count", 1)
    assert "--flight" in result.stderr


def test_max_size_ends_the_run(host, compiled):
    result = host.probelet("record", "--max-size", "200K", "-e", compiled(SCRIPT), "marks", "count", 10**12)
    assert "--max-size" in result.stderr
    assert "buffer was full" not in result.stderr or read(host).summary["lost"]
    assert 200 * 1024 <= (host.folder / "perf.data").stat().st_size < 300 * 1024
    marks = marks_by_perf(host)
    assert marks == up_to(len(marks)) != []


def test_switch_output_by_size(host, compiled):
    host.probelet("record", "--switch-output=200K", "-e", compiled(SCRIPT), "marks", "count", 12000)
    parts = [read(host, name) for name in recordings(host)]
    assert len(parts) >= 3
    assert sum(map(marks_of, parts), []) == up_to(12000)
    assert {event["comm"] for event in parts[-1].events} == {"marks"}


def test_switch_output_at_snapshot(host, compiled):
    host.probelet("record", "--switch-output", "-e", compiled(SCRIPT), "--param", "snapshot_at=700",
                  "marks", "count", 1000)
    assert [marks_by_perf(host, name) for name in recordings(host)] == [up_to(700), up_to(1000)[700:]]


def test_switch_output_by_signal(host):
    host.probelet("record", "--switch-output", "-e", TRACEPOINT, "bash", "-ec", UNTIL_TRUE + """
        two_files() { set -- perf.data*; [ $# = 2 ]; }
        marks count 2; kill -USR2 $PPID; until_true two_files; marks count 3
    """)
    assert [marks_by_perf(host, name) for name in recordings(host)] == [[1, 2], [1, 2, 3]]
