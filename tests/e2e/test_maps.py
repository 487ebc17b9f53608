"""Aggregation in the kernel."""
import re

HEADER = "#include <probelet.h>\n"


def counts_of(histogram):
    return {(bucket["min"], bucket["max"]): bucket["count"] for bucket in histogram["buckets"]}


def entries_of(table):
    return [(entry["key"], entry["value"]) for entry in table["entries"]]


def test_two_cpus_fill_what_the_workload_counted(machine, compiled):
    tables = compiled(HEADER + """
        HIST(lengths);
        HIST(keyed, u8);
        COUNTS(total);
        COUNTS(by_parity, u32);
        STATS(low_bits, u8);
        SYSCALL_ENTER(getpgid, int pid, u64 value)
        {
            hist_add(lengths, value);
            hist_add(keyed, 7, value);
            count_add(total, 1);
            count_add(by_parity, value & 1, 1);
            stats_add(low_bits, 0, value & 3);
        }
    """)
    calls = 20000 if machine.is_guest else 500000
    output = machine.json("run", tables, "--", "values", "random", calls)
    expected = {(2**int(length) // 2, 2**int(length) - 1): int(count)
                for length, count in re.findall(r"length (\d+) ([1-9]\d*)", output.stderr)}
    assert len(expected) == 65
    assert counts_of(output.maps["lengths"]) == expected
    assert [(entry["key"], counts_of(entry)) for entry in output.maps["keyed"]["entries"]] == [(7, expected)]
    assert output.maps["total"]["value"] == sum(count for _, count in entries_of(output.maps["by_parity"])) == 2 * calls
    (stats,) = output.maps["low_bits"]["entries"]
    assert (stats["count"], stats["min"], stats["max"]) == (2 * calls, 0, 3)


def test_signs_and_extremes(machine, compiled):
    tables = compiled(HEADER + """
        HIST(with_sign);
        HIST(without);
        LINEAR_HIST(linear, -10, 25, 10);
        STATS(extremes);
        STATS(too_large);
        SYSCALL_ENTER(getpgid, int pid, s64 value)
        {
            hist_add(with_sign, value);
            hist_add(without, (u64)value);
            hist_add(linear, value);
            stats_add(extremes, value);
            stats_add(too_large, (u64)value);
        }
    """)
    top = 2**63 - 1
    values = [-top - 1, -11, -10, -1, 0, 9, 24, 25, top, top, top]
    output = machine.json("run", tables, "--", "values", "numbers", *values)
    positive = {(0, 0): 1, (8, 15): 1, (16, 31): 2, (2**62, top): 3}
    assert counts_of(output.maps["with_sign"]) == {(None, -1): 4} | positive
    assert counts_of(output.maps["without"]) == positive | {(2**63, 2**64 - 1): 4}
    assert counts_of(output.maps["linear"]) == {(None, -11): 2, (-10, -1): 2, (0, 9): 2, (20, 24): 1, (25, None): 4}
    stats = output.maps["extremes"]
    assert (stats["count"], stats["sum"], stats["min"], stats["max"]) == (11, sum(values), -top - 1, top)
    assert (output.maps["too_large"]["count"], output.maps["too_large"]["dropped"]) == (7, 4)


def test_keys_ignore_padding_and_what_follows_a_string(machine, compiled):
    tables = compiled(HEADER + """
        struct key { u8 kind; u64 number; char name[4]; u8 last; };
        COUNTS(by_struct, struct key);
        COUNTS(by_text, char[8]);
        u8 noise;
        SYSCALL_ENTER(getpgid, int pid, const char *text)
        {
            struct key key;
            char name[8];

            for (int i = 0; i < sizeof(key); i++)
                ((volatile u8 *)&key)[i] = ++noise | 1;
            __builtin_memset(name, noise, sizeof(name));
            if (bpf_probe_read_user_str(name, sizeof(name), text) < 0)
                return count_add(by_text, "none", -1);
            key.kind = key.number = key.last = 1;
            __builtin_memcpy(key.name, name, 4);
            count_add(by_struct, key, 1);
            count_add(by_text, name, 1);
        }
    """)
    maps = machine.json("run", tables, "--", "values", "texts", "a", "long", "a", "longer", "a").maps
    assert entries_of(maps["by_text"]) == [("a", 3), ("long", 1), ("longer", 1), ("none", -1)]
    rest = {"kind": 1, "number": 1, "last": 1}
    assert entries_of(maps["by_struct"]) == [(rest | {"name": "a"}, 3), (rest | {"name": "long"}, 2)]


def test_a_full_map_is_named_and_counted(machine, compiled):
    tables = compiled(HEADER + """
        COUNTS(counted, int);
        HASH(plain, int, int, 4096);
        HASH(_hidden, int, int, 10);
        SYSCALL_ENTER(getpgid, int mark)
        {
            int key = mark;

            count_add(counted, mark, 1);
            bpf_map_update_elem(&plain, &key, &key, BPF_ANY);
            bpf_map_update_elem(&_hidden, &key, &key, BPF_ANY);
        }
    """)
    output = machine.json("run", tables, "--", "marks", "count", 5000)
    assert sorted(output.maps) == ["counted", "plain"]
    for name in output.maps:
        assert (len(output.maps[name]["entries"]), output.maps[name]["dropped"]) == (4096, 904)
        assert f"'{name}': 904 updates were dropped" in output.stderr
    assert "'_hidden': 4990 updates were dropped" in output.stderr


def number_of(stack):
    return int("".join("01"[frame["symbol"] == "right"] for frame in stack if frame["symbol"] in ("left", "right")), 2)


STACKS = HEADER + """
    COUNTS(all, as_stack);
    COUNTS(few, as_stack, 16);
    SYSCALL_ENTER(getpgid, int pid, u64 value)
    {
        as_stack stack = user_stack();

        count_add(all, stack, value + 1);
        count_add(few, stack, value + 1);
    }
"""


def test_no_stack_is_mistaken_for_another(machine, compiled):
    output = machine.json("run", compiled(STACKS), "--", "values", "stacks", 1000)
    for name, kept in [("all", 1000), ("few", 16)]:
        rows = [(number_of(stack) + 1, count) for stack, count in entries_of(output.maps[name])]
        assert rows == [(n, n) for n in range(kept, 0, -1)]
    assert "'few': 984 updates were dropped" in output.stderr


def test_a_stack_that_finds_no_room_is_said_to_be_missing(host, compiled):
    output = host.json("run", "-m", 1, compiled(STACKS), "--",
                       "sh", "-c", "kill -STOP $PPID; values stacks 1000; kill -CONT $PPID")
    rows = entries_of(output.maps["all"])
    stored = [(number_of(stack) + 1, count) for stack, count in rows if stack]
    assert all(number == count for number, count in stored)
    assert sum(count for _, count in rows) == 500500
    assert f"{1000 - len(stored)} stacks could not be stored" in output.stderr


def test_a_timer_pairs_nested_calls_of_each_thread(machine, compiled):
    timed = compiled(HEADER + """
        TIMER(call);
        EVENT(took) { s64 time; };
        EVENT(started) {};
        SYSCALL_ENTER(getpgid, int pid, int starts)
        {
            if (starts) {
                emit(started);
                timer_start(call);
                emit(started);
            } else {
                emit(started);
                emit(took, .time = timer_stop(call));
            }
        }
    """)
    events = machine.json("run", timed, "--", "sh", "-c", "values numbers 1; values numbers 0 1 1 0 0 0").events[2:]
    times = [event["time"] for event in events]
    took = [event["fields"]["time"] for event in events if event["event"] == "test:took"]
    assert took[0] == took[3] == -1
    for duration, start, stop in [(took[1], 4, 6), (took[2], 2, 8)]:
        assert times[stop] - times[start + 1] <= duration <= times[stop + 1] - times[start]


def test_a_recording_keeps_its_maps(host, compiled):
    built = compiled(HEADER + """
        HIST(sizes);
        COUNTS(by_value, int);
        SYSCALL_ENTER(getpgid, int pid, int value) { hist_add(sizes, value); count_add(by_value, value, 1); }
    """)
    command = ["--", "values", "numbers", 5, 5, 5, 900, 900, 1]
    live = host.probelet("run", built, *command).stdout
    host.probelet("record", "-e", built, *command)
    assert host.probelet("script").stdout == live and "by_value" in live
    assert entries_of(host.json("script", "--top", 2).maps["by_value"]) == [(5, 3), (900, 2)]
    assert host.run("perf", "script", "-i", "perf.data").stdout == ""


def test_maps_print_at_each_interval(host, script):
    counter = script(HEADER + "COUNTS(ticks); int n; INTERVAL(50) { count_add(ticks, 1); if (++n == 6) stop(); }")
    records = host.json("run", "--interval", "0.1", counter, "--", "sleep", 100).records
    totals = [record["value"] for record in records if record["type"] == "map"]
    assert len(totals) > 1 and totals == sorted(totals) and totals[-1] == 6


def test_the_summary_has_what_the_notes_count(host, compiled):
    small = compiled("""
        #include <probelet.h>
        COUNTS(by_pid, int, 2);
        SYSCALL_ENTER(getpgid, int pid) { count_add(by_pid, pid, 1); }
    """)
    assert "statistics" not in host.json("run", small, "--", "marks", "count", 2).summary

    output = host.json("run", small, "--stats", "--", "marks", "count", 7)
    cost, dropped = output.summary["statistics"]
    assert dropped == {"kind": "dropped_updates", "script": str(small), "name": "by_pid", "count": 5, "keys": 2}
    assert "'by_pid': 5 updates were dropped, because it is full at 2 keys" in output.stderr
    nanoseconds = cost.pop("nanoseconds")
    assert cost == {"kind": "hits", "script": str(small), "name": "syscall_enter:getpgid", "count": 7}
    assert f"syscall_enter:getpgid: 7 hits, {nanoseconds // 7} ns a hit" in output.stderr
