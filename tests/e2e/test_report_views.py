"""What probelet report makes of stacks: inclusive time, trees, lines, weights, maps and comparisons."""
from xml.etree import ElementTree

import pytest

SOURCE = """#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
#define FRAME __attribute__((noipa))
static inline void inlined(long size) { syscall(SYS_getpgid, size); }
FRAME void leaf(long size) { inlined(size); }
FRAME void twice(int depth) { if (depth) twice(depth - 1); else leaf(10); }
FRAME void other(void) { leaf(1000); }
int main(int argc, char **argv)
{
    for (int i = atoi(argv[1]); i; i--) twice(1);
    for (int i = atoi(argv[2]); i; i--) other();
}
"""
SCRIPT = """
    #include <probelet.h>
    struct key { int size; as_stack stack; };
    EVENT(call) { int size; };
    COUNTS(sizes, as_stack);
    STATS(spread, struct key);
    COUNTS(plain);
    SYSCALL_ENTER(getpgid, int size)
    {
        emit(call, size);
        count_add(sizes, user_stack(), size);
        stats_add(spread, ((struct key){ size, user_stack() }), size);
    }
"""
pytestmark = pytest.mark.arch("x86_64")


@pytest.fixture
def record(host, compiled):
    (host.folder / "app.c").write_text(SOURCE)
    host.run("gcc", "-O2", "-g", "-fno-optimize-sibling-calls", "app.c", "-o", "app")
    program = compiled(SCRIPT)
    return lambda twice, other, *options: host.probelet("record", "-g", "-e", program, *options, "./app", twice, other)


def words(result):
    return [line.split() for line in result.lines if not line.startswith("#")]


def from_main(result):
    return {line[line.index(";main;") + 1:] for line in result.lines}


def titles(path):
    return [title.text for title in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}title")]


def test_children_count_a_recursive_function_once(host, record):
    record(3, 1)
    rows = {row[-1]: row[:3] for row in words(host.probelet("report", "--children", "--stdio"))}
    assert [rows[name] for name in ("syscall", "leaf", "twice", "other")] == [
        ["100.00%", "100.00%", "4"], ["100.00%", "0.00%", "4"], ["75.00%", "0.00%", "3"], ["25.00%", "0.00%", "1"]]
    assert host.probelet("report", "--no-children").stdout == host.probelet("report").stdout


def test_callers_and_callees(host, record):
    record(3, 1)
    callers = [line for line in host.probelet("report", "--callers", "leaf").lines[2:] if "start" not in line
               and "libc" not in line]
    assert callers == ["   100.00%           4  leaf",
                       "    75.00%           3    twice",
                       "    75.00%           3      twice",
                       "    75.00%           3        main",
                       "    25.00%           1    other",
                       "    25.00%           1      main"]
    rows = host.json("report", "--callees", "twice").records[:-1]
    assert [(row["depth"], row["symbol"], row["overhead"]) for row in rows] == [
        (0, "twice", 75), (1, "twice", 75), (2, "leaf", 75), (3, "syscall", 75)]
    assert host.probelet("report", "--callees", "other", "--folded").lines == ["other;leaf;syscall 1"]
    missing = host.probelet("report", "--callers", "twise", check=False)
    assert missing.status == 2 and "no stack has the function 'twise'; did you mean 'twice'?" in missing.stderr


def test_lines_equal_those_of_addr2line(host, record):
    record(0, 1)
    stack = [frame for frame in host.json("script", "--lines").events[0]["stack"] if frame["dso"].endswith("/app")]
    source = str(host.folder / "app.c")
    assert [(frame["symbol"], frame.get("file"), frame.get("line"), frame.get("inlined")) for frame in stack] == [
        ("inlined", source, 5, True), ("leaf", source, 6, None), ("other", source, 8, None), ("main", source, 12, None),
        ("_start", None, None, None)]
    start = next(line.split()[0] for line in host.run("nm", "app").lines if line.endswith(" leaf"))
    offset = host.probelet("script").stdout.split(" leaf+")[1].split()[0]
    theirs = host.run("addr2line", "-ife", "app", hex(int(start, 16) + int(offset, 16) - 1)).lines
    assert [line.split()[0] for line in theirs] == ["inlined", f"{source}:5", "leaf", f"{source}:6"]
    assert f" inlined (inlined) {source}:5\n" in host.probelet("script", "--lines").stdout
    assert ";other (app.c:8);leaf (app.c:6);inlined (app.c:5);" in host.probelet("report", "--folded", "--lines").stdout


def test_columns_of_tasks_and_lines(host, record):
    record(3, 1)
    event = host.json("script").events[0]
    output = host.json("report", "--sort", "thread,pid")
    assert output.records == [{"type": "row", "event": "test:call", "overhead": 100, "samples": 4, "weight": 4,
                               "thread": "app", "tid": event["tid"], "pid": event["pid"]}, output.summary]
    assert sum(row["samples"] for row in host.json("report", "--sort", "cpu").records[:-1] if row["cpu"] >= 0) == 4
    lines = {row[-1]: row[2] for row in words(host.probelet("report", "--children", "--sort", "line"))}
    assert [lines[f"app.c:{line}"] for line in (5, 11, 12)] == ["4", "3", "1"]


def test_weights_from_a_field_and_from_maps(host, record):
    record(3, 1, "--interval", "0.001")
    by_size = {"main;twice;twice;leaf;syscall 30", "main;other;leaf;syscall 1000"}
    for options in ["--weight", "size"], ["--map", "sizes"], ["--map", "test:spread"]:
        assert from_main(host.probelet("report", "--folded", *options)) == by_size
    counted = host.probelet("report", "--folded", "--map", "spread", "--weight", "count").lines
    assert [(line.split(";")[0], line.split()[-1]) for line in counted] == [("size=10", "3"), ("size=1000", "1")]
    host.probelet("report", "--map", "sizes", "--flamegraph", "out.svg")
    assert "other (1000 sizes, 97.09%)" in titles(host.folder / "out.svg")


@pytest.mark.parametrize("options, message", [
    (["--weight", "sise"], "no event has a number called 'sise'; --weight can take size"),
    (["--map", "absent"], "there is no map 'absent'; --map can take test:sizes and test:spread"),
    (["--map", "plain"], "the map test:plain has no stacks"),
    (["--map", "spread", "--weight", "avg"], "--weight can take count, sum, min and max"),
])
def test_a_wrong_choice_names_the_right_ones(host, record, options, message):
    record(1, 1)
    result = host.probelet("report", "--folded", *options, check=False)
    assert result.status == 2 and message in result.stderr


def test_a_comparison(host, record):
    record(3, 1, "-o", "old.data")
    record(1, 4)
    assert [row[:5] + row[-1:] for row in words(host.probelet("report", "--diff", "old.data", "--children"))[:2]] == [
        ["+55.00%", "25.00%", "80.00%", "1", "4", "other"], ["-55.00%", "75.00%", "20.00%", "3", "1", "twice"]]
    host.probelet("report", "--diff", "old.data", "--flamegraph", "out.svg")
    assert {"other (4 samples, 80.00%, +55.00 points)", "twice (1 sample, 20.00%, -55.00 points)",
            "main (5 samples, 100.00%, +0.00 points)"} <= set(titles(host.folder / "out.svg"))
    host.probelet("record", "-o", "old.data", "true")
    assert "have no event in common" in host.probelet("report", "--diff", "old.data", check=False).stderr


def test_run_draws_where_a_program_waits(host):
    host.probelet("run", "off_cpu", "--flamegraph", "out.svg", "--", "sleep", "0.2")
    waits = [title for title in titles(host.folder / "out.svg") if title.startswith("do_nanosleep (")]
    assert len(waits) == 1 and int(waits[0].split("(")[1].split(" microseconds")[0]) >= 190000
    refused = host.probelet("run", "opens", "--flamegraph", "none.svg", "--", "touch", "ran", check=False)
    assert refused.status == 2 and "no stacks to draw" in refused.stderr and not (host.folder / "ran").exists()


def test_pprof_lists_the_source(host, record):
    record(3, 1)
    host.probelet("convert", "--lines", "--to-pprof", "out.pb.gz")
    environment = {"GOCACHE": host.folder / "cache"}
    listed = host.run("go", "tool", "pprof", "-list", "^main$", "out.pb.gz", env=environment).lines
    assert [line.split()[1:3] for line in listed if "atoi" in line] == [["3", "11:"], ["1", "12:"]]
    raw = host.run("go", "tool", "pprof", "-raw", "out.pb.gz", env=environment).stdout
    build_id = host.run("readelf", "-n", "app").stdout.split("Build ID: ")[1].split()[0]
    assert "PeriodType: test:call count" in raw and f"/app {build_id} " in raw
