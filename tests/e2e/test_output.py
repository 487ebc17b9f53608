"""Typed events from real scripts, as text, as JSON and in stock perf."""
import re
import struct
import textwrap

import pytest

from rig import ROOT

AWKWARD = """
    #include <probelet.h>
    enum colour { RED, GREEN = 5, DARK = -7 };
    struct __attribute__((packed)) tight { char tag; u64 big; s16 small; };
    EVENT(awkward) {
        u8 before_hole;
        u64 max;
        s64 min;
        s8 tiny;
        struct tight tight;
        int low : 3;
        unsigned high : 29;
        s64 spanning : 40;
        bool flag;
        enum colour named, negative, nameless;
        union { u32 word; u16 halves[2]; };
        struct { s16 grid[2][2]; } nested[2];
        unsigned __int128 huge;
        __int128 deep;
        char full[4];
        STRING(path, 64);
        void *pointer;
        double ratio;
    };
    SYSCALL_ENTER(getpgid)
    {
        struct awkward *e = scratch(awkward);

        if (!e)
            return;
        e->before_hole = 255;
        e->max = ~0ULL;
        e->min = 1ULL << 63;
        e->tiny = -128;
        e->tight = (struct tight){ 'A', 0x0102030405060708, -2 };
        e->low = -4;
        e->high = (1 << 29) - 1;
        e->spanning = -(1LL << 39);
        e->flag = true;
        e->named = GREEN;
        e->negative = DARK;
        e->nameless = 3;
        e->word = 0x00020001;
        e->nested[1].grid[1][0] = -9;
        e->huge = ~(unsigned __int128)0;
        e->deep = -((__int128)1 << 100);
        __builtin_memcpy(e->full, "abcd", 4);
        __builtin_memcpy(e->path, "/a b", 5);
        e->pointer = (void *)0xf00;
        e->ratio = 0.1;
        submit(awkward, e);
    }
"""


def after_name(lines, name):
    return [line.partition(f" {name}: ")[2] for line in lines if f" {name}: " in line]


def test_every_c_type(host, compiled):
    awkward = compiled(AWKWARD)
    host.probelet("record", "-e", awkward, "--", "getpgid_loop", 1)
    assert host.json("script").fields() == host.json("run", awkward, "--", "getpgid_loop", 1).fields() == [{
        "before_hole": 255, "max": 2**64 - 1, "min": -2**63, "tiny": -128,
        "tight": {"tag": 65, "big": 0x0102030405060708, "small": -2}, "low": -4, "high": 2**29 - 1, "spanning": -2**39,
        "flag": True, "named": "GREEN", "negative": "DARK", "nameless": 3, "word": 0x20001, "halves": [1, 2],
        "nested": [{"grid": [[0, 0], [0, 0]]}, {"grid": [[0, 0], [-9, 0]]}], "huge": 2**128 - 1, "deep": -2**100,
        "full": "abcd", "path": "/a b", "pointer": 0xf00, "ratio": 0.1}]
    assert after_name(host.probelet("script").lines, "test:awkward") == [
        f"before_hole=255 max={2**64 - 1} min={-2**63} tiny=-128 tight={{tag=65, big={0x0102030405060708}, small=-2}} "
        f"low=-4 high={2**29 - 1} spanning={-2**39} flag=true named=GREEN negative=DARK nameless=3 word=131073 "
        f"halves=[1, 2] nested=[{{grid=[[0, 0], [0, 0]]}}, {{grid=[[0, 0], [-9, 0]]}}] huge={2**128 - 1} "
        f'deep={-2**100} full="abcd" path="/a b" pointer=0xf00 ratio=0.1']
    perf = host.run("perf", "script", "-i", "perf.data")
    assert perf.stderr == "" and after_name(perf.lines, "test:awkward") == [
        f"before_hole=255 max={2**64 - 1} min={-2**63} tiny=-128 tight.tag=65 tight.big={0x0102030405060708} "
        f"tight.small=-2 low=-4 high={2**29 - 1} spanning={-2**39} flag=1 named=5 negative=-7 nameless=3 word=131073 "
        "halves=[1, 2] nested[0].grid[0]=[0, 0] nested[0].grid[1]=[0, 0] nested[1].grid[0]=[0, 0] "
        f"nested[1].grid[1]=[-9, 0] huge={(2**128 - 1).to_bytes(16, 'little').hex(' ')} "
        f"deep={(-2**100).to_bytes(16, 'little', signed=True).hex(' ')} full=abcd path=/a b pointer=0xf00 "
        "ratio=0x3fb999999999999a"]


def test_hints_messages_and_marks(host, compiled):
    hints = compiled(r"""
        #include <probelet.h>
        EVENT(hints) {
            as_hex flags; as_errno error; as_ipv4 v4; as_ipv6 v6; as_port port; as_duration took; as_size size;
            as_syscall call; BYTES(data, 8);
        };
        SYSCALL_ENTER(getpgid)
        {
            span_begin("work");
            emit(hints, .flags = 31, .error = -2, .v4 = 0x0100000a, .v6 = { [15] = 1 }, .port = 0x5000, .took = 1500,
                 .size = 4096, .call = current_syscall(), .data = { 3, { 'a', 0, 255 } });
            print("%d apples\n", 3);
            counter("depth", -4);
            span_end("work");
        }
    """)
    host.probelet("record", "-e", hints, "--", "getpgid_loop", 1)
    assert [re.sub(r".*\d: \S+: ", "", line) for line in host.probelet("script").lines] == [
        'name="work"',
        'flags=0x1f error=-ENOENT v4=10.0.0.1 v6=::1 port=80 took=1.5us size=4KiB call=getpgid data="a\\x00\\xff"',
        "3 apples", 'name="depth" value=-4', 'name="work"']
    assert host.json("script").fields("hints") == [{
        "flags": 31, "error": -2, "v4": "10.0.0.1", "v6": "::1", "port": 80, "took": 1500, "size": 4096,
        "call": "getpgid", "data": [97, 0, 255]}]
    assert re.fullmatch(r"flags=0x1f error=-2 v4=10\.0\.0\.1 v6=::1 port=80 took=1500 size=4096 call=\d+ data=61 00 ff",
                        *after_name(host.run("perf", "script", "-i", "perf.data").lines, "test:hints"))


def recovered(text):
    """As docs/output.md has it."""
    return re.sub(rb"\\x([0-9a-fA-F]{2})", lambda m: bytes([int(m[1], 16)]), text.encode())


@pytest.mark.parametrize("name, shown", [
    (b'\xff"\n\x1b[2J\xc3', r'\xff"\n\x1b[2J\xc3'), (b"\\x41\xc3\xa9\xe2\x80\xae", r"\\x41é\xe2\x80\xae")])
def test_hostile_names_stay_text(host, compiled, name, shown):
    names = compiled("""
        #include <probelet.h>
        EVENT(named) { char name[16]; };
        SYSCALL_ENTER(getpgid) { struct named e = {}; bpf_get_current_comm(e.name, sizeof(e.name)); submit(named, &e); }
    """)
    host.probelet("record", "-e", names, "--", "python3", "-Sc",
                  f"import os; open('/proc/self/comm', 'wb', 0).write({name!r}); os.getpgid(0)")
    [event] = host.json("script").events
    assert recovered(event["comm"]) == recovered(event["fields"]["name"]) == name
    [line] = host.probelet("script").raw.decode().splitlines()
    assert line.lstrip().startswith(shown + " ") and line.endswith(' name="%s"' % shown.replace('"', r'\"'))


MAPS = """
    #include <probelet.h>
    struct pair { int odd; char tag[4]; };
    HIST(powers);
    LINEAR_HIST(steps, 2, 7, 2, int);
    COUNTS(total);
    COUNTS(thirds, int);
    STATS(stats, struct pair);
    HASH(pairs, int, struct pair, 4);
    COUNTS(unused, int);
    COUNTS(small, int, 1);
    int next;
    SYSCALL_ENTER(getpgid)
    {
        int n = next++, zero = 0;
        struct pair pair = { n & 1, "a\\n" };

        hist_add(powers, n - 1);
        hist_add(steps, 5, n);
        count_add(total, n);
        count_add(thirds, (unsigned)n % 3, n);
        stats_add(stats, pair, n & 1 ? -n : n);
        bpf_map_update_elem(&pairs, &zero, &pair, 0);
        count_add(small, n, 1);
    }
"""


def buckets(*rows):
    return [dict(zip(["min", "max", "count"], row)) for row in rows]


def test_maps(host, compiled):
    maps = compiled(MAPS)
    live = host.probelet("run", maps, "--", "getpgid_loop", 10).stdout
    host.probelet("record", "-e", maps, "--", "getpgid_loop", 10)
    text = host.probelet("script").stdout
    assert live.endswith(text)
    assert sorted(text.strip().split("\n\n")) == sorted(textwrap.dedent("""
        powers:
          < 0                             1 |##########                              |
          0                               1 |##########                              |
          1                               1 |##########                              |
          2..3                            2 |####################                    |
          4..7                            4 |########################################|
          8..15                           1 |##########                              |
          count 10, p50 <= 3, p90 <= 7, p99 <= 15

        steps[5]:
          < 2                             2 |###########################             |
          2..3                            2 |###########################             |
          4..5                            2 |###########################             |
          6                               1 |##############                          |
          >= 7                            3 |########################################|
          count 10, p50 <= 5, p90 >= 7, p99 >= 7

        total:
                    45

        thirds:
                    18  0
                    15  2
                    12  1

        stats:
                 count           sum           min           avg           max
                     5            20             0             4             8  odd=0 tag="a\\n"
                     5           -25            -9            -5            -1  odd=1 tag="a\\n"

        pairs:
          0: {odd=1, tag="a\\n"}

        unused: empty

        small:
                     1  0
        small: updates dropped, most likely because the map was full: 9
    """).strip().split("\n\n"))
    found = host.json("script", "--top", 1).maps
    assert {name: {key: line[key] for key in line if key not in ("type", "name")} for name, line in found.items()} == {
        "powers": {"kind": "hist",
                   "buckets": buckets((None, -1, 1), (0, 0, 1), (1, 1, 1), (2, 3, 2), (4, 7, 4), (8, 15, 1))},
        "steps": {"kind": "hist", "entries": [
            {"key": 5, "buckets": buckets((None, 1, 2), (2, 3, 2), (4, 5, 2), (6, 6, 1), (7, None, 3))}]},
        "total": {"kind": "counts", "value": 45},
        "thirds": {"kind": "counts", "entries": [{"key": 0, "value": 18}], "omitted": 2},
        "stats": {"kind": "stats", "omitted": 1, "entries": [
            {"key": {"odd": 0, "tag": "a\n"}, "count": 5, "sum": 20, "min": 0, "avg": 4, "max": 8}]},
        "pairs": {"kind": "hash", "entries": [{"key": 0, "value": {"odd": 1, "tag": "a\n"}}]},
        "unused": {"kind": "counts", "entries": []},
        "small": {"kind": "counts", "entries": [{"key": 0, "value": 1}], "dropped": 9}}


@pytest.mark.parametrize("option", ["--flight=64K", "--switch-output=64K"])
def test_a_stack_outlives_the_file_that_defined_it(host, compiled, tmp_path, option):
    stacks = compiled("""
        #include <probelet.h>
        EVENT(call) { as_stack stack; };
        int calls;
        SYSCALL_ENTER(getpgid)
        {
            emit(call, .stack = user_stack());
            if (++calls == 3000 && FLIGHT)
                snapshot();
        }
    """.replace("FLIGHT", str(int("flight" in option))))
    host.probelet("record", "-e", stacks, option, "--", "getpgid_loop", 3000)
    last = max(tmp_path.glob("perf.data.*"))
    found = host.json("script", last).fields("call")
    assert 0 < len(found) < 1500 and all(fields["stack"][0]["symbol"] == "syscall" for fields in found)
    assert re.search(r"test:call: stack=\n\t +[0-9a-f]+ syscall\+0x", host.probelet("script", last).stdout)


def test_a_map_stays_one_line_whatever_interrupts_it(host, tmp_path):
    whole = (ROOT / "tests/recordings/version_1.data").read_bytes()
    start, size = struct.unpack_from("QQ", whole, 40)
    records, at = [], start
    while at < start + size:
        records.append(whole[at:at + struct.unpack_from("H", whole, at + 6)[0]])
        at += len(records[-1])
    last_event = max(index for index, record in enumerate(records) if record[0] == 9)
    event = records.pop(last_event)
    expected, omitted = host.json("script", ROOT / "tests/recordings/version_1.data"), []
    for place in range(last_event, len(records) - 1):
        before = whole[:start] + b"".join([*records[:place], event])
        (tmp_path / "perf.data").write_bytes(before + b"".join(records[place:]) + whole[start + size:])
        output = host.json("script")
        assert (output.events, output.maps) == (expected.events, expected.maps)
        (tmp_path / "perf.data").write_bytes(before)
        omitted += [(name, line["omitted"]) for name, line in host.json("script").maps.items() if "omitted" in line]
    assert omitted == [("by_parity", 1)]


def test_awkward_names_and_sizes_in_stock_perf(host, compiled):
    shapes = compiled("""
        #include <probelet.h>
        EVENT(empty) {};
        EVENT(names) { int common_pid, REC, a_b; struct { int b; } a; };
        EVENT(large) { u32 many[100]; struct { u8 x; } parts[1100]; };
        SYSCALL_ENTER(getpgid)
        {
            struct large *large = scratch(large);

            emit(empty);
            emit(names, 1, 2, 3, { 4 });
            if (large) {
                large->many[63] = 5;
                large->parts[1022].x = 6;
                submit(large, large);
            }
        }
    """, name="my café-2")
    host.probelet("record", "-e", shapes, "--", "getpgid_loop", 1)
    perf = host.run("perf", "script", "-i", "perf.data")
    empty, names, large = perf.lines
    assert perf.stderr == "" and empty.endswith(" my café-2:empty: ")
    assert names.endswith(" my café-2:names: common_pid=1 REC=2 a_b=3 a.b=4")
    assert ", 0, 5, ...] parts[0].x=0 " in large and large.endswith(" parts[1022].x=6 ...")
    assert len(host.json("script").fields("large")[0]["parts"]) == 1100
