"""The documents' commands run as they are written, but for made-up pids, long timeouts and paths in /tmp."""
import json
import re
import shutil

import pytest

from rig import ROOT

DOCS = ROOT / "docs"
MAKEFILE = "all:\n\t@head -c 4000000 /dev/zero | sha256sum >/dev/null\n"
STAND_INS = {"sudo ": "", "build/probelet": "probelet", "./probelet": "probelet", "-p 1234": "-p $sleeper",
             "--timeout 10": "--timeout 0.2", "/tmp/": "./", " /usr/include\n": " /usr/include/bpf\n"}


def blocks(path):
    """Each fenced block, as its language and its text."""
    return re.findall(r"^```(\w*)\n(.*?)^```$", path.read_text(), re.MULTILINE | re.DOTALL)


def save_if_a_script(text, folder):
    """A block of C whose first line is a comment with a file's name is that file."""
    if name := re.match(r"/\* (\w+\.c)\b", text):
        (folder / name[1]).write_text(text)


def commands_of(path):
    if path.name == "habits.md":
        # test_lessons.py runs the numbered rows.
        return re.findall(r"^\| (?!\d+\. ).*?\| `(probelet .*?)`", path.read_text(), re.MULTILINE)
    if path.name in ("one-liners.md", "arguments.md"):
        return re.findall(r"^    (sudo .*)", path.read_text(), re.MULTILINE)
    return [command for _, text in blocks(path)
            for command in re.findall(r"^ *(?:\$ )?((?:sudo )?(?:\S*probelet|perf) (?:.*\\\n)*.*)", text, re.MULTILINE)]


def needs_a_guest(command):
    """Whether it traces more than its own processes, or needs kprobes."""
    live = re.search(r"probelet (run|record|trace) (?!-i )", command) and "--help" not in command
    own = re.search(r" -- | -p 1234| (make|ls)\b", command) and not re.search(r" -a\b", command)
    return bool(live and not own) or "kernel_time" in command


def run_as_written(machine, command):
    for made_up, real in STAND_INS.items():
        command = (command.rstrip() + "\n").replace(made_up, real)
    return machine.sh(f"sleep 600 & sleeper=$!\nexec </dev/null 2>&1\n{command}")


def outline(line):
    """A line without what changes from run to run: numbers, units, bars, folders, and whether a call was split."""
    changing = r"\b[\da-f]{12}\b|0x[\da-f]+|[\d.]*\d\s?(?:[mun]?s|KiB)?\b|[|#]|(?<=[(<])/[^)>]*/|(?<=\)) +(= 0|\.\.\.)$"
    return " ".join(re.sub(changing, " ", line).split())


@pytest.fixture
def project(host, tmp_path):
    """What the commands take for granted: something to make, a server, a script, and earlier recordings."""
    (tmp_path / "Makefile").write_text(MAKEFILE)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    shutil.copy(ROOT / "examples/writes.c", tmp_path / "mine.c")
    host.sh(f"""
        cc -g {DOCS}/tutorial/server.c -o server
        probelet record -g -e cpu-clock -e writes make
        cp perf.data old.data && cp perf.data slow.data
    """)


@pytest.mark.parametrize("guest", ["6.12"], indirect=True)
@pytest.mark.parametrize("paths", [[ROOT / "README.md"], [DOCS / "habits.md"], [DOCS / "installing.md"],
                                   [DOCS / "one-liners.md", DOCS / "arguments.md"], [DOCS / "toolbox.md"],
                                   sorted(ROOT.glob("man/*"))],
                         ids=["readme", "habits", "installing", "one-liners", "toolbox", "man"])
def test_the_commands_succeed(host, guest, project, compiled, tmp_path, paths):
    commands = [command for path in paths for command in commands_of(path)]
    assert commands
    for _, text in blocks(paths[0]):
        save_if_a_script(text, tmp_path)

    def as_object(match):
        source = tmp_path / match[2] if match[2].endswith(".c") else ROOT / f"examples/{match[2]}.c"
        return f"{match[1]}{compiled(source).name}"

    for command in commands:
        if needs_a_guest(command):
            # clang is slow there, and a run with no target would not end.
            command = re.sub(r"(probelet run )(\S+)", as_object, command)
            run_as_written(guest, re.sub(r"probelet (run|record|trace)", r"\g<0> --timeout 1", command))
        else:
            run_as_written(host, command)


def test_the_tutorial_goes_as_shown(host, tmp_path):
    shutil.copytree(DOCS / "tutorial", tmp_path / "docs/tutorial")
    steps = 0
    for _, text in blocks(DOCS / "tutorial.md"):
        save_if_a_script(text, tmp_path)
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
            assert not needs_a_guest(command)
            output = run_as_written(host, command)
            missing = set(map(outline, shown.splitlines())) - {"...", *map(outline, output.lines)}
            assert not missing, f"{command} printed:\n{output.stdout[-2000:]}"
            steps += 1
    assert steps >= 10
    slices = [event for event in json.loads((tmp_path / "timeline.json").read_text())["traceEvents"] if "dur" in event]
    assert sorted(event["name"] for event in slices if event["dur"] > 100_000) == ["flock", "request"]


def leads_somewhere(file, anchor):
    if not (anchor and file.exists()):
        return file.exists()
    titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_no_link_is_broken():
    assert [f"{path.name}: {target}#{anchor}" for path in [*ROOT.glob("*.md"), *DOCS.glob("*.md")]
            for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text())
            if not leads_somewhere(path.parent / (target or path.name), anchor)] == []
