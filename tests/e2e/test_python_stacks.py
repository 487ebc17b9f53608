"""Python's frames among the native ones, beside the interpreter's own tracebacks."""
import json
import os
import shutil

import pytest

from rig import ROOT

pytestmark = pytest.mark.arch("x86_64")
OPENS = ROOT / "tests/programs/opens.py"
# ./dev adds other versions where it can get them.
PYTHONS = ["/usr/bin/python3", *os.environ.get("PROBELET_PYTHONS", "").split()]
ON_OPEN = """
    #include <probelet.h>
    EVENT(open) { char path[32]; as_stack stack; };
    SYSCALL_ENTER(openat, int folder, const char *path)
    {
        struct open event = {};
        bpf_probe_read_user_str(event.path, sizeof(event.path), path);
        if (event.path[1] == 'a' && event.path[2] == 'b') {
            event.stack = user_stack();
            submit(open, &event);
        }
    }
"""
# The interpreter's frames can be read only once probelet has seen it start, which a busy machine may delay.
AFTER_START = """
import glob, runpy, sys, time
while not any(b"libc.so" in open(name, "rb").read() for name in glob.glob("perf.data*")):
    time.sleep(0.01)
sys.argv.pop(0)
runpy.run_path(sys.argv[0])
"""


def in_python(stack):
    return [[frame["symbol"], frame["file"], frame["line"]] for frame in stack if frame.get("language") == "python"]


def record_opens(machine, program, python, threads, calls, *options):
    result = machine.probelet("record", "-g", "-e", program, *options, "--", python, "-c", AFTER_START, OPENS, threads,
                              calls, timeout=300)
    return json.loads(result.stdout)


@pytest.mark.parametrize("python", PYTHONS)
def test_the_frames_equal_the_interpreters_tracebacks(host, compiled, python):
    expected = record_opens(host, compiled(ON_OPEN), python, 4, 250)
    events = host.json("script").events
    assert len(expected) == 1000
    assert {event["fields"]["path"]: in_python(event["stack"]) for event in events} == expected
    assert {event["fields"]["path"]: in_python(event["fields"]["stack"]) for event in events} == expected
    assert not any(frame.get("truncated") for event in events for frame in event["stack"])


def test_older_kernels_read_them_too(guest, compiled):
    expected = record_opens(guest, compiled(ON_OPEN), PYTHONS[0], 2, 6)
    assert {event["fields"]["path"]: in_python(event["stack"]) for event in guest.json("script").events} == expected


def test_they_stand_among_the_native_frames_in_every_output(host, compiled):
    record_opens(host, compiled(ON_OPEN), PYTHONS[0], 1, 3)
    stack = host.json("script").events[2]["stack"]
    names = [frame["symbol"] for frame in stack]
    key, caller = names.index("through_c.<locals>.<lambda>"), names.index("through_c")
    assert names[key - 1:key + 2] == ["visit", "through_c.<locals>.<lambda>", "_PyEval_EvalFrameDefault"]
    assert caller > key + 2 and names[-1] == "_start"

    line = stack[caller]["line"]
    assert f"through_c (python) {OPENS}:{line}\n" in host.probelet("script").stdout
    assert ";run;through_c;" in host.probelet("report", "--folded").stdout
    rows = host.json("report", "--children", "--sort", "symbol,line").records
    assert any(row.items() >= {"symbol": "through_c", "language": "python", "line": line}.items() for row in rows)
    for option in "--to-json", "--to-perfetto":
        assert f'"line":{line},"language":"python"' in host.probelet("convert", option, "-").stdout
    shown = host.run("/usr/bin/python3", "-c", """if True:
        import probelet
        frame = next(frame for frame in list(probelet.open("perf.data"))[2].common_stack if frame.symbol == "through_c")
        ip, symbol, dso = frame
        print(frame.file, frame.line, frame.language)
    """, env={"PYTHONPATH": ROOT / "python"})
    assert shown.stdout == f"{OPENS} {line} python\n"


def test_every_file_of_a_switched_recording_names_them(host, compiled):
    expected = record_opens(host, compiled(ON_OPEN), PYTHONS[0], 1, 600, "--switch-output=100K")
    files = sorted(host.folder.glob("perf.data.*"))
    found = {event["fields"]["path"]: in_python(event["stack"])
             for file in files for event in host.json("script", "-i", file).events}
    assert len(files) > 2 and found == expected


def test_samples_in_a_forked_child_have_them(host):
    (host.folder / "spin.py").write_text("""if True:
        import os, time
        def spin():
            end = time.process_time() + 0.3
            while time.process_time() < end: sum(range(1000))
        if os.fork(): os.wait()
        else: spin()
    """)
    host.probelet("record", "-g", "-F", 999, "--", PYTHONS[0], "-c", AFTER_START, "spin.py")
    events = host.json("script").events
    child = [[frame[0] for frame in in_python(event["stack"])] for event in events if event["pid"] != events[0]["pid"]]
    assert sum(stack[:2] == ["spin", "<module>"] for stack in child) > max(len(child) / 2, 50)


def test_an_unknown_version_gives_native_frames_and_one_note(host, compiled):
    python = shutil.copy(os.path.realpath(PYTHONS[0]), host.folder / "python3")
    symbol = next(line.split() for line in host.run("nm", "-D", python).lines if line.endswith(" Py_Version"))
    segments = [line.split() for line in host.run("readelf", "-lW", python).lines if line.strip().startswith("LOAD")]
    offset, address = max((int(words[1], 16), int(words[2], 16)) for words in segments
                          if int(words[2], 16) <= int(symbol[0], 16))
    with open(python, "r+b") as file:
        file.seek(int(symbol[0], 16) - address + offset + 2)
        file.write(bytes([99]))
    host.run("objcopy", "--remove-section", ".note.gnu.build-id", python)
    result = host.probelet("record", "-g", "-e", compiled(ON_OPEN), "--", "sh", "-c", f"{python} {OPENS} 1 2; " * 2)
    assert result.stderr.count("is Python 3.99, so its stacks have only native frames") == 1
    stacks = [event["stack"] for event in host.json("script").events]
    assert len(stacks) == 4 and all(not in_python(stack) and stack[-1]["symbol"] == "_start" for stack in stacks)
