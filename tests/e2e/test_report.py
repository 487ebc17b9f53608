"""probelet report: the table, folded stacks and the flame graph."""
import os
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

SVG = "{http://www.w3.org/2000/svg}"
FAULTS = ["-e", "page-faults", "-c", "1", "-d", "--filter", "addr >= 0x20000000 && addr < 0x30000000"]


def rows(result):
    return [line.split() for line in result.lines if line and not line.startswith("#")]


def kernel_samples(table):
    counts = Counter()
    for row in table:
        if row[3] == "[kernel.kallsyms]":
            counts[row[-1]] += int(row[1])
    return counts


def folded(result):
    """Each stack without libc's frames below main, whose names depend on what is installed."""
    return {re.sub(";.*;main;", ";main;", stack): int(count)
            for stack, count in (line.rsplit(" ", 1) for line in result.lines)}


def frames(path):
    boxes = ElementTree.parse(path).find(f"{SVG}svg")
    return {box.find(f"{SVG}text").text: box for box in boxes}


@pytest.fixture
def faults(host, workload):
    """Three faults from one command, and three from another."""
    host.sh(f"ln -s {workload('stacks')} other")
    host.probelet("record", "--call-graph", "dwarf", *FAULTS, "--", "sh", "-c",
                  f"stacks faults {workload('libstacks.so')}; ./other names")


def test_stock_perf_ranks_the_same_symbols(host):
    host.probelet("record", "-e", "cpu-clock", "-c", "250000", "--", "stacks", "spin", "400")
    ours = rows(host.probelet("report"))
    theirs = rows(host.run("perf", "report", "-i", "perf.data", "--stdio", "-n"))
    assert {row[-1] for row in ours[:3]} == {"heavy", "medium", "light"}
    assert ours[:3] == theirs[:3]
    kernel_ours, kernel_theirs = kernel_samples(ours), kernel_samples(theirs)
    # The two choose differently among a function's aliases.
    shared = kernel_ours.keys() & kernel_theirs.keys()
    assert shared and all(kernel_ours[name] == kernel_theirs[name] for name in shared)


def test_the_table(host, faults):
    assert host.probelet("report").lines == [
        "# 6 samples of page-faults",
        "# Overhead     Samples  Command  File          Symbol",
        "    33.33%           2  stacks   stacks        [.] leaf",
        "    16.67%           1  other    stacks        [.] shop::Basket<int>::add",
        "    16.67%           1  other    stacks        [.] shop::basket::add",
        "    16.67%           1  other    stacks        [.] shop::till::ring",
        "    16.67%           1  stacks   libstacks.so  [.] library_leaf",
    ]
    assert rows(host.probelet("report", "--sort", "file")) == [["83.33%", "5", "stacks"],
                                                               ["16.67%", "1", "libstacks.so"]]
    assert rows(host.probelet("report", "-s", "comm")) == [["50.00%", "3", "other"], ["50.00%", "3", "stacks"]]
    filtered = host.probelet("report", "--sort", "symbol", "--filter", 'comm == "stacks" && addr >= 0x20010000')
    assert rows(filtered) == [["50.00%", "1", "[.]", "leaf"], ["50.00%", "1", "[.]", "library_leaf"]]


def test_folded_stacks_and_the_flame_graph_agree(host, faults):
    stacks = folded(host.probelet("report", "--folded", "--flamegraph", "out.svg"))
    assert sum(stacks.values()) == 6
    assert stacks["stacks;main;middle;leaf"] == stacks["stacks;main;middle;library_entry;library_leaf"] == 1
    assert stacks["other;main;shop::till::ring"] == 1

    boxes = frames(host.folder / "out.svg")
    assert [(boxes[name].get("x"), boxes[name].get("width")) for name in ("all", "middle", "shop::basket::add")] == [
        ("0.0000%", "100.0000%"), ("50.0000%", "50.0000%"), ("16.6667%", "16.6667%")]
    assert int(boxes["library_leaf"].get("y")) < int(boxes["library_entry"].get("y")) < int(boxes["all"].get("y"))
    assert not re.search(r"href|src=|url\(|@import", (host.folder / "out.svg").read_text())


def test_events_are_never_added_up(host):
    host.probelet("record", *FAULTS, "-e", "minor-faults/period=1/", "--", "stacks", "names")
    assert [line.split()[-1] for line in host.probelet("report").lines if " of " in line] == [
        "minor-faults/period=1/", "page-faults"]
    stacks = host.probelet("report", "--folded")
    assert "page-faults;stacks;shop::till::ring 1" in stacks.lines and "record them with -g" in stacks.stderr


def test_names_stay_text(host):
    name = '</text><script>alert("&amp;")</script>]]>;\x1b[2J\udcff\uffff'
    pid = int(host.probelet("record", "-g", *FAULTS, "--", "stacks", "jit", env={"JIT_NAME": name}).stdout)
    try:
        table = host.probelet("report").stdout
        stacks = folded(host.probelet("report", "--folded", "--flamegraph", "out.svg"))
    finally:
        os.remove(f"/tmp/perf-{pid}.map")
    shown = '</text><script>alert("&amp;")</script>]]>;\\x1b[2J\\xff\uffff'
    assert shown in table
    assert stacks == {"stacks;main;run_generated_code;" + shown.replace(";", ":"): 1}
    assert shown.replace("\uffff", "\ufffd") in frames(host.folder / "out.svg")


def test_a_recording_without_samples(host):
    host.probelet("record", *FAULTS, "--", "true")
    table = host.probelet("report")
    assert table.stdout == "" and "no samples" in table.stderr
    assert host.probelet("report", "--folded", "--flamegraph", "out.svg").stdout == ""
    assert frames(host.folder / "out.svg") == {}


@pytest.mark.parametrize("arguments, message", [
    (["--sort", "parent"], "choose from command, file, symbol, line, thread, pid, cpu and state"),
    (["--children", "--folded"], "--children is for the table"),
    (["--children", "--no-children"], "either --children or --no-children"),
    (["--callers", "a", "--callees", "b"], "either --callers or --callees"),
    (["--format", "json", "--folded"], "--format json is for the table"),
    (["--diff", "old.data", "--folded"], "--diff gives a table"),
    (["--sort", "file,dso"], "given twice"),
    (["--sort", "file", "--folded"], "--sort shapes the table"),
    (["--flamegraph", "perf.data"], "would replace perf.data"),
])
def test_usage_errors_destroy_nothing(host, tmp_path, arguments, message):
    (tmp_path / "perf.data").write_text("precious")
    result = host.probelet("report", *arguments, check=False)
    assert result.status == 2 and message in result.stderr
    assert (tmp_path / "perf.data").read_text() == "precious"
