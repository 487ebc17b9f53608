"""The events that need no script: uprobe:, uretprobe: and usdt:. test_arguments.py has the languages."""
import json
import re

import pytest

from rig import ROOT

UNREADABLE = "(unreadable)"
GATEWAY = {"name": "gateway", "port": 8080}
PLAIN = {"method": "GET", "path": "/index", "peer": GATEWAY, "next": None, "tag": 0, "is_urgent": 0, "level": 0}


def probed_line():
    lines = (ROOT / "tests/workloads/requests.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if "the probed line" in line)


@pytest.fixture
def server(workload):
    return workload("requests")


def test_structs_are_followed_and_what_is_missing_is_marked(machine, server):
    machine.probelet("record", "-e", f"uprobe:{server}:handle", "-e", f"uretprobe:{server}:handle",
                     "-e", f"usdt:{server}:server:done", "--", server)
    output = machine.json("script")
    loop, far, again, wild, null = output.fields("uprobe:handle")
    # Past two pointers, the cycle ends in addresses.
    inner = loop["req"].pop("next")
    assert (inner["id"], inner["path"], type(inner["next"]), type(inner["peer"])) == (1, "/index", int, int)
    assert loop["req"] | {"next": None} == PLAIN | {"id": 1, "level": -200}
    assert far == {"size": 20, "req": PLAIN | {"id": 2, "method": "POST", "path": "/far", "is_urgent": 1,
                                               "peer": {"name": "admin", "port": 22}}}
    assert again == {"req": PLAIN | {"id": 3}, "size": 30}
    assert wild == {"req": PLAIN | {"id": 4, "path": UNREADABLE, "peer": UNREADABLE}, "size": 40}
    assert null == {"req": None, "size": 50}
    assert output.fields("uretprobe:handle") == [{"result": -20 * i} for i in range(1, 6)]
    assert output.events[-1]["fields"] == {"arg0": 5, "arg1": -300}
    assert output.summary["lost"] == 0


@pytest.mark.parametrize("expression, sizes", [
    ("req.peer.port == 8080", [10, 30]), ("req.peer.port != 8080", [20]), ('req.path == "/f*"', [20]),
    ("req == null", [50]), ("req.next != null", [10]), ("req.method == POST || size > 45", [20, 50]),
    ("req.level < -100", [10]), ("req.next.peer != NULL", [10]), ("req.next.next == null", [])])
def test_filters_reach_the_members_in_the_kernel(host, server, expression, sizes):
    output = host.json("run", "-e", f"uprobe:{server}:handle", "--filter", expression, "--", server)
    assert [fields["size"] for fields in output.fields()] == sizes
    assert output.summary["filtered"] == 5 - len(sizes)
    assert output.stderr == ""


def test_run_takes_several_probes(host, server):
    output = host.json("run", "-e", f"uprobe:{server}:handle/depth=0/", "-e", f"uretprobe:{server}:handle",
                       "--filter", "size == 20 || result == -40", "--", server)
    assert [event["event"] for event in output.events] == ["uprobe:handle", "uretprobe:handle"]


def test_terms_bound_what_is_read(host, server):
    def first(terms):
        return host.json("run", "-e", f"uprobe:{server}:handle/{terms}/", "--", server).events[0]

    assert isinstance(first("depth=0")["fields"]["req"], int)
    assert first("depth=4")["fields"]["req"]["next"]["next"]["peer"] == GATEWAY
    assert first("text=3")["fields"]["req"]["path"] == "/in..."
    assert first("name=served")["event"].endswith("served")
    refused = host.probelet("run", "-e", f"uprobe:{server}:handle/dept=1/", "--", server, check=False)
    assert refused.status == 2 and "did you mean 'depth'" in refused.stderr


def test_perf_ctf_and_pandas_have_the_fields_by_name(host, server):
    host.probelet("record", "-e", f"uprobe:{server}:handle/depth=2/", "--", server)
    lines = host.run("perf", "script", "-i", "perf.data").lines
    assert len(lines) == 5
    assert re.search(r'req\.path="?/far"? .*req\.peer\.port=22 .*size=20$', lines[1])
    host.probelet("convert", "--to-ctf", "ctf")
    assert re.search(r'"/far".*port = 22\b', host.run("babeltrace2", "ctf").lines[1])
    frame = host.run("/usr/bin/python3", "-c",
                     "import probelet; print(probelet.open('perf.data').to_pandas('uprobe:handle').to_json())",
                     env={"PYTHONPATH": ROOT / "python"})
    columns = {name: list(rows.values()) for name, rows in json.loads(frame.stdout).items()}
    assert columns["req.peer.port"] == [8080, 22, 8080, None, None]
    assert columns["req.path"] == ["/index", "/far", "/index", None, None]


def test_a_line_has_its_local_variables(host, server):
    output = host.json("run", "-e", f"uprobe:{server}:requests.c:{probed_line()}/depth=0/", "--", server)
    assert {event["event"] for event in output.events} == {f"uprobe:handle_L{probed_line()}"}
    assert [fields["doubled"] for fields in output.fields()] == [20, 40, 60, 80, 100]


def test_without_dwarf_there_are_registers_and_a_note(host, workload):
    bare = workload("requests_bare")
    output = host.json("run", "-e", f"uprobe:{bare}:handle", "--", bare)
    assert [fields["arg1"] for fields in output.fields()] == [10, 20, 30, 40, 50]
    assert "build it with -g" in output.stderr


def test_huge_lengths_are_bounded(host):
    (host.folder / "huge.cc").write_text("""
        #include <string>
        #include <string_view>
        #include <vector>
        void take(std::string_view text, std::string_view wild, const std::vector<int> &many) {}
        int main() {
            std::string text(100000, 'x');
            take({ text.data(), 1UL << 60 }, { (char *)8, 1UL << 60 }, std::vector<int>(1000000, 7));
        }""")
    host.run("g++", "-std=c++17", "-g", "huge.cc", "-o", "huge")
    assert host.json("run", "-e", "uprobe:./huge:take", "--", "./huge").fields() == [
        {"text": "x" * 1024 + "...", "wild": UNREADABLE, "many": {"length": 1000000, "elements": [7] * 8}}]
    probe = 'UPROBE("./huge", take) { show(args->text, args->wild); }'
    assert host.json("run", "-e", probe, "--", "./huge").fields() == [
        {"text": "x" * 4092 + "...", "wild": UNREADABLE}]
