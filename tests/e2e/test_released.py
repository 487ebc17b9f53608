"""What was written for release 0.1, or built by it, still works. tests/released/README.md describes the files."""
import errno
import json

import pytest

from rig import BUILD, ROOT

RELEASED = ROOT / "tests/released"
MARK = 7000000
FAULT = 0x12340000
APP = f"""
    #include <signal.h>
    #include <sys/mman.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    __attribute__((noipa)) long step(long number)
    {{
        char text[] = "hello";

        syscall(SYS_getpgid, {MARK} + number, text, step);
        return 10 * number;
    }}
    int main(int argc, char **argv)
    {{
        if (argc > 1) {{
            *(char *)mmap((void *){FAULT}, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) = 1;
            return kill({MARK}, 0) + 1;
        }}
        for (long number = 1; number <= 3; number++)
            step(number);
        prctl(PR_SET_NAME, "#A");
        return pause();
    }}
"""

pytestmark = pytest.mark.arch("x86_64")


@pytest.fixture
def app(host, script):
    host.run("cc", "-g", "-fno-omit-frame-pointer", script(APP, "app"), "-o", "app")


@pytest.fixture(params=["object", "source"])
def released(request, compiled):
    """released(name) is the object that the release built, or its source as today's probelet builds it."""
    return lambda name: RELEASED / f"{name}.o" if request.param == "object" else compiled(RELEASED / f"{name}.c")


def test_every_call_of_the_script_interface(machine, app, released):
    output = machine.json("run", released("interface"), "--", "./app")
    pid = output.events[0]["pid"]
    expected = []
    for number in 1, 2, 3:
        expected += [
            ("span_begin", {"name": "step"}),
            ("seen", {"by": "uprobe", "value": number}),
            ("entered", {"number": number, "pid": pid, "tid": pid, "is_target": True, "is_init_target": False,
                         "call": "getpgid"}),
            ("texts", {"from_user": "hello", "from_kernel": "app", "data": [0, number]}),
            ("hints", {"hex": 255, "error": -2, "four": "127.0.0.1", "six": "::1", "port": 80, "symbol": "step",
                       "duration": 1500, "size": 2048}),
            ("print", {"text": f"hello {number} 000a"}),
            ("counter", {"name": "square", "value": number * number}),
            ("left", {"result": -errno.ESRCH, "was_timed": True, "is_timed_twice": False}),
            ("seen", {"by": "return", "value": 10 * number}),
            ("span_end", {"name": "step"}),
        ]
    expected += [("seen", {"by": "record", "value": ord("A")}), ("seen", {"by": "raw", "value": 34})]
    assert [(event["event"].removeprefix("interface:"), event["fields"]) for event in output.events
            if event["event"] != "interface:stacks"] == expected

    assert len(output.fields("stacks")) == 3
    for stacks in output.fields("stacks"):
        kernel, user, whole = ([frame["symbol"] for frame in stacks[part]] for part in ("kernel", "user", "whole"))
        assert "do_syscall_64" in kernel and user[0] == "syscall"
        assert "do_syscall_64" in whole and whole[-len(user):] == user

    def rows(buckets):
        return [list(bucket.values()) for bucket in buckets]

    maps = output.maps
    assert sorted(rows(maps["squares"]["entries"])) == [[1, 1], [2, 4], [3, 9]]
    assert rows(maps["powers"]["buckets"]) == [[1, 1, 1], [4, 7, 1], [8, 15, 1]]
    assert {row["key"]: rows(row["buckets"]) for row in maps["steps"]["entries"]} == \
        {True: [[0, 1, 1], [2, 3, 1]], False: [[2, 3, 1]]}
    assert maps["by_name"]["entries"] == [{"key": "all", "value": 6}]
    assert [maps["numbers"][name] for name in ("count", "sum", "min", "avg", "max")] == [3, -6, -3, -2, -1]


def test_a_snapshot_and_parameters(host, app, released):
    host.probelet("record", "--flight", "1M", "-e", f"{released('interface')}/saves=true,last=2/", "--", "./app")
    assert [path.name for path in host.folder.glob("perf.data*")] == ["perf.data.1"]
    assert {"by": "return", "value": 20} in host.json("script", "perf.data.1").fields("seen")


def test_kernel_probes(guest, app, released):
    output = guest.json("run", released("kernel"), "--", "./app", "fault")
    assert output.fields() == [{"pid": MARK}, {"exists": False}]


def test_a_sample_filter(host, app, released):
    host.probelet("record", "-g", "-e", "page-faults:u", "-c", 1, "-d", "--filter",
                  f"{released('filter')}/address={FAULT}/", "--", "./app", "fault")
    output = host.json("script")
    assert [int(event["addr"], 16) for event in output.events if "addr" in event] == [FAULT]
    assert output.fields("judged") == [{"has_registers": True, "has_user_registers": True, "has_stack": True,
                                        "has_raw": False, "chain_starts_at_ip": True}]


def test_a_filter_on_branches_gets_as_far_as_the_event(host, released):
    """Scripts are loaded before events are opened, and no software event has a branch stack."""
    result = host.probelet("record", "-e", "page-faults", "--filter", released("branches"), "--", "true", check=False)
    assert result.status == 1 and "its PMU cannot take such samples" in result.stderr


def test_a_caller_of_the_c_library(host):
    recording = ROOT / "tests/recordings/version_1.data"
    host.run("cc", "-std=c99", "-Wall", "-Werror", RELEASED / "caller.c", "-o", "caller", f"-I{RELEASED}",
             f"-L{BUILD}/src/api", f"-Wl,-rpath,{BUILD}/src/api", "-lprobelet")
    command = "printf ab >/dev/null; printf abcd >/dev/null; exit 7"
    head, as_json, *lines, sizes, summary = host.run("./caller", recording, "writes", "sh", "-c", command).lines
    call = next(event for event in host.json("script", recording).events if event["event"] == "version_1:call")
    assert json.loads(as_json) == call
    assert head == f"{call['time']} {call['cpu']} {call['pid']} {call['tid']} getpgid_loop 10"
    assert lines == [
        "parity: kind 2, 0, 0, EVEN, ",
        "bits: kind 1, -3, 0, -, ",
        "inner.wide[1]: kind 2, 1, 0, -, ",
        f"text: kind 4, 0, 0, -, {'café'.encode().hex()}",
        "data: kind 5, 0, 0, -, 00ff",
        "none: kind 0, 0, 0, -, ",
        "step 0: 15 0 1 0, status 0, no error, warning",  # the recorded program is gone
        "step 0: 0 0 0 0, status 0, no error, no warning",
        "step -1: 0 0 0 0, status 0, error, no warning",
        "step 0: 1 0 0 0, status 7, no error, no warning",
    ]
    assert json.loads(sizes)["buckets"] == [{"min": 2, "max": 3, "count": 1}, {"min": 4, "max": 7, "count": 1}]
    assert json.loads(summary) == {"type": "summary", "events": 1, "lost": 0, "filtered": 0}
