"""The arguments and results that uprobe: and uretprobe: events show, in each language, against gdb and known values."""
import json
import re

import pytest

from languages import BUILDS, COMPILERS, built  # noqa: F401
from rig import ROOT

MARKS = ("(optimised out)", "(unreadable)", "(in a floating-point register)")
GLOBS = {"c": "f_*", "cc": "shop::*f_*", "rs": "arguments::f_*", "go": "main.*f_*"}


def short(function):
    return re.search(r"f_[a-z]+", function)[0]


def traced(host, program, build, kind="uprobe"):
    glob = GLOBS[COMPILERS[build.split("-O")[0]]]
    output = host.json("run", "-e", f"{kind}:{program}:{glob}", "--", program)
    assert output.summary["lost"] == 0
    calls = [(short(event["event"]), event["fields"]) for event in output.events]
    assert len(calls) == len(dict(calls)), "each function is called once"
    return dict(calls)


def verdicts(shown, ours):
    """For each part that gdb shows: "same", "marked" or a description of the difference."""
    if shown == "?":
        return []
    if ours in MARKS:
        return ["marked"] if verdicts(shown, shown) else []
    if isinstance(shown, list):
        elements = ours["elements"] if isinstance(ours, dict) else ours
        return [verdict for pair in zip(shown, elements[:len(shown)], strict=True) for verdict in verdicts(*pair)]
    if isinstance(shown, dict) and isinstance(ours, dict):
        return [verdict for name in shown for verdict in verdicts(shown[name], ours.get(name, "no such member"))]
    return ["same" if shown == ours else f"{ours!r} for {shown!r}"]


@pytest.mark.parametrize("build", BUILDS)
def test_the_arguments_are_those_that_gdb_shows(host, built, build):  # noqa: F811
    program = built(build)
    ours = traced(host, program, build)
    prefix = {"cc": "shop::", "rs": "arguments::", "go": "main."}.get(COMPILERS[build.split("-O")[0]], "")
    methods = {"f_add": "Cart::f_add", "f_handle": "(*Request).f_handle", "f_twice": "f_twice<short>"}
    functions = " ".join(f"'{prefix}{methods.get(name, name)}'" for name in ours)
    host.run("gdb", "-batch", "-nx", "-x", ROOT / "tests/e2e/gdb_arguments.py", program, env={"FUNCTIONS": functions})
    shown = json.loads((host.folder / "gdb.json").read_text())
    assert set(map(short, shown)) == set(ours)
    found = {(short(function), name): set(verdicts(value, ours[short(function)][name]))
             for function, arguments in shown.items() for name, value in arguments.items()}
    found = {argument: verdict for argument, verdict in found.items() if verdict}
    print(f"{build}: gdb shows {len(found)} arguments")
    assert len(found) >= 12
    assert {argument: verdict for argument, verdict in found.items() if verdict != {"same"}} == {}
