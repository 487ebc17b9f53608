"""The arguments and results that events and scripts show, in each language, against gdb and known values."""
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


def vector(*elements):
    return {"length": len(elements), "elements": list(elements[:8])}


ITEM = {"id": 3, "name": "a name that is too long for the small buffer", "price": 250}
# What gdb shows in another form, such as text and vectors.
VIEWS = {
    "c": {"f_floats": {"a": MARKS[2], "b": 2, "c": MARKS[2], "d": -4, "e": True, "f": "GREEN"}},
    "cc": {"f_strings": {"a": "first", "b": "second", "c": "name", "d": None},
           "f_vectors": {"a": vector(*range(1, 11)), "b": vector("x", "yy"), "c": vector(ITEM), "d": -1},
           "f_owners": {"a": ITEM, "b": None, "c": 12}},
    "rs": {"f_text": {"a": "first", "b": "second", "c": "gateway"},
           "f_lists": {"a": vector(1, -2, 3), "b": vector("x", "yy"), "c": vector(*range(1, 11))}},
    "go": {"f_text": {"a": "first", "b": vector(1, -2, 3), "c": "third"}},
}
RESULTS = {
    "c": {"f_many": 21, "f_floats": MARKS[2], "f_pairs": {"first": 4, "second": -37},
          "f_spilled": {"low": 23, "high": 13}, "f_large": {"values": [10, 3, 4, 5, 6], "tag": ord("x")}},
    "cc": {"f_add": 505, "f_strings": 15, "f_made": "zzzzzz", "f_twice": -1},
    "rs": {"f_numbers": -3, "f_text": 18, "f_lists": "ret", "f_request": -8},
    "go": {"f_numbers": 10, "f_text": {"resultSize": 116, "resultText": "irst"}, "f_spilled": [148, 14]},
}
SCRIPTS = {
    "c": ("f_pairs", "args->a.second, args->b.high, args->result.second", [-2, 40, -37]),
    "cc": ("shop::f_strings", 'args->a, args->b, args->c, !strcmp(args->c, "name"), args->result',
           ["first", "second", "name", 1, 15]),
    "rs": ("arguments::f_request", "args->req->path, args->req->peer->name, args->pair.second, args->result",
           ["/index.html", "gateway", -6, -8]),
    "go": ('"main.(*Request).f_handle"',
           "args->req->Path, args->req->Tags.elements[1], args->peer.Name, args->pair.Second",
           ["/index.html", "yy", "upstream", -6]),
}


@pytest.mark.parametrize("build", BUILDS)
def test_text_vectors_and_results_have_their_values(host, built, build):  # noqa: F811
    program, language = built(build), COMPILERS[build.split("-O")[0]]
    entries, returns = traced(host, program, build), traced(host, program, build, "uretprobe")
    assert {name: entries[name] for name in VIEWS[language]} == VIEWS[language]
    assert {name: returns[name]["result"] for name in RESULTS[language]} == RESULTS[language]
    function, expressions, values = SCRIPTS[language]
    probe = f'UPROBE_TIME("{program}", {function}) {{ show({expressions}); }}'
    fields, = host.json("run", "-e", probe, "--", program).fields()
    assert list(fields.values()) == values


@pytest.mark.parametrize("build", ["go-O0", "go-O2"])
def test_a_line_of_go_has_its_local_variables(host, built, build):  # noqa: F811
    program = built(build)
    line = (ROOT / "tests/programs/arguments.go").read_text().splitlines().index("\treturn total, a[1:]") + 1
    probe = f'UPROBE("{program}", "arguments.go:{line}") {{ show(args->total, args->a); }}'
    assert host.json("run", "-e", probe, "--", program).fields() == [{"total": 116, "a": "first"}]


def test_a_script_cannot_read_a_floating_point_register(host, built):  # noqa: F811
    program = built("gcc-O2")
    probe = f'UPROBE("{program}", f_floats) {{ show(args->a); }}'
    refused = host.probelet("run", "-e", probe, "--", program, check=False)
    assert refused.status == 1 and "'a' is in a floating-point register" in refused.stderr


def shown_by(host, source, build, event):
    """The fields that an event or a script shows for a program of one file."""
    (host.folder / source[0]).write_text(source[1])
    host.run(*build.split(), source[0], "-o", "program")
    return host.json("run", "-e", event, "--", "./program").fields()


@pytest.mark.parametrize("source, build, function, calls", [
    (("a.c", """#include <stdio.h>
        __attribute__((noinline)) static void log(const char *tag, long value) { dprintf(2, tag, value); perror(tag); }
        int main(int count) { log("tag", count + 999); log("tag", count + 999); }"""), "clang -w -g -O2", "log", 2),
    (("a.c", """#include <stdio.h>
        __attribute__((noinline)) static void log(long value, const char *tag) { dprintf(2, tag, value); perror(tag); }
        int main(int count) { log(count + 999, "tag"); log(count + 999, "tag"); }"""), "clang -w -g -O2", "log", 2),
    (("a.rs", """#[inline(never)] fn log(tag: &u64, value: &u64) { eprintln!("{:?}", (tag, value)); }
        fn main() { log(&5, &(std::env::args().count() as u64 + 999)); }"""),
     "rustc -g -O --crate-name program", "program::log", 1)],
    ids=["first", "last", "rust"])
def test_a_constant_that_llvm_has_dropped_is_marked(host, source, build, function, calls):
    assert shown_by(host, source, build, f"uprobe:./program:{function}") == [{"tag": MARKS[0], "value": 1000}] * calls


def test_a_unique_ptr_with_a_deleter(host):
    source = "a.cc", """#include <memory>
        void take(std::unique_ptr<int, void (*)(int *)> &owner) {}
        int main() {
            std::unique_ptr<int, void (*)(int *)> owner(new int(88), [](int *p) { delete p; });
            take(owner);
        }"""
    assert shown_by(host, source, "g++ -g", "uprobe:./program:take") == [{"owner": 88}]


def test_a_function_without_types_gives_its_registers(host):
    source = "a.c", "int twice(int number) { return 2 * number; } int main(void) { return twice(21) - 42; }"
    assert shown_by(host, source, "gcc -g1", "uprobe:./program:twice")[0]["arg0"] & 0xffffffff == 21


def test_an_event_has_the_alias_that_was_asked_for(host):
    source = "a.c", """int inner(int number) { return number; } int outer(int) __attribute__((alias("inner")));
        int main(void) { return outer(0); }"""
    assert shown_by(host, source, "gcc -g", "uprobe:./program:outer") == [{"number": 0}]
    assert host.json("run", "-e", "uprobe:./program:outer", "--", "./program").events[0]["event"] == "uprobe:outer"


def test_go_with_a_stack_that_moves_and_a_float_in_a_struct(host):
    (host.folder / "a.go").write_text("""package main
        type Name string
        type Item struct { Name Name; Price float64 }
        type Total struct { Value int }
        //go:noinline
        func grow(depth int) int { var pad [200]int; if depth == 0 { return 0 }; return grow(depth-1) + pad[depth] }
        //go:noinline
        func (total *Total) Add(item Item) { total.Value = 222 + grow(199) + len(item.Name) + int(item.Price) - 3 }
        func main() { total := Total{111}; total.Add(Item{"tea", 0.5}) }""")
    host.run("go", "build", "-o", "program", "a.go")
    probe = 'UPROBE_TIME("./program", "main.(*Total).*") { show(args->total->Value, args->item.Name); }'
    assert host.json("run", "-e", probe, "--", "./program").fields() == [{"Value": 222, "Name": "tea"}]


@pytest.mark.parametrize("expression, count", [("d.None != null", 1), ("d.Some != null", 0), ("a.Some != null", 1)])
def test_a_filter_selects_a_variant(host, built, expression, count):  # noqa: F811
    program = built("rustc-O0")
    output = host.json("run", "-e", f"uprobe:{program}:arguments::f_choices", "--filter", expression, "--", program)
    assert len(output.events) == count
