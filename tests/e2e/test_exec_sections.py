"""perf's exec= sections and their DWARF prologue. The workload is tests/workloads/user_calls.c."""
import shutil
from collections import defaultdict

import pytest

from rig import ROOT

SOURCE = ROOT / "tests/workloads/user_calls.c"
LINES = SOURCE.read_text().splitlines()
LINE = next(number for number, text in enumerate(LINES, 1) if "the probed line" in text)
VISIT = next(number for number, text in enumerate(LINES, 1) if "int visit(" in text)
INLINED = [value for i in range(10) for value in (3 * i, 100 + i)]

# Each section, and the (err, a1, a2, a3) of each call. The rest of a row is zeros.
SECTIONS = {
    "signs=eight a c d": [(0, -i, 200, -300) for i in range(3)],
    "stack=eight g h e[1]": [(0, -7, -8 - i, ord("e")) for i in range(3)],
    "bits=visit node->low node->high node->inner.depth": [(0, -3, 4000, -7)] * 2 + [(0,)],
    "chain=visit round node->next->weight last=node->next->slots[2]": [
        (0, 10, -5000000000, -3), (0, 11, -5000000000, -3), (1,)],
    "cast=eight d:u16 b:u32 c:s8": [(0, 65236, 0, -56)] * 3,
    "global=has_cold_part generation table[2]": [(0, 41, -3)] * 3,
    "out=visit%return $retval": [(0, -10), (0, -11), (0, -12)],
    "clone=scaled $params": [(0, 7, 10 + i) for i in range(3)],
    f"line=user_calls.c:{LINE} doubled round": [(0, 2 * i, i) for i in (10, 11, 12)],
    f"relative=visit@workloads/user_calls.c:{LINE - VISIT} doubled": [(0, 20), (0, 22), (0, 24)],
    "copies=partly_inlined value": [(0, value) for value in INLINED],
    "inlines=no;whole=partly_inlined value": [(0, value) for value in INLINED[1::2]],
}


def source_of(sections):
    """Each program reports its call, and has perf record it unless the first argument is odd."""
    return "#include <probelet.h>\nEVENT(call) { int section; long values[4]; };\n" + "".join(f"""
        SEC("exec=./app;{section}") int probe_{i}(void *ctx, int err, long a1, long a2, long a3)
        {{
            emit(call, .section = {i}, .values = {{ err, a1, a2, a3 }});
            return !(a1 & 1);
        }}""" for i, section in enumerate(sections))


def check_calls(output, sections):
    calls = defaultdict(list)
    for fields in output.fields("call"):
        calls[list(sections)[fields["section"]]].append(tuple(fields["values"]))
    assert calls == {section: [(*row, 0, 0, 0)[:4] for row in rows] for section, rows in sections.items()}


def recorded(output, name):
    return [{key: value for key, value in fields.items() if not key.startswith("__probe")}
            for fields in output.fields(f"perf_bpf_probe:{name}")]


@pytest.fixture
def app(tmp_path, workload):
    return shutil.copy(workload("user_calls"), tmp_path / "app")


def test_the_prologue_passes_arguments_and_the_result_selects_hits(machine, compiled, app):
    output = machine.json("run", compiled(source_of(SECTIONS)), "--", "./app")
    check_calls(output, SECTIONS)
    assert recorded(output, "signs") == [{"a": 0, "c": 200, "d": -300}, {"a": -2, "c": 200, "d": -300}]
    assert recorded(output, "chain") == [{"round": 10, "weight": -5000000000, "last": -3},
                                         {"round": 0, "weight": 0, "last": 0}]
    assert recorded(output, "out__return") == [{"arg1": -10}, {"arg1": -12}]
    assert recorded(output, "copies") == [{"value": value} for value in INLINED if value % 2 == 0]
    assert recorded(output, "global") == []


@pytest.mark.parametrize("flags", ["gcc -O0 -g", "gcc -O1 -gdwarf-4", "clang -O0 -g", "clang -O2 -g"])
def test_other_compilers_give_the_same(host, compiled, flags):
    host.sh(f"{flags} {SOURCE} -o app")
    # Clang's optimiser keeps no trace of the local variable.
    sections = {key: rows for key, rows in SECTIONS.items() if flags != "clang -O2 -g" or "doubled" not in key}
    check_calls(host.json("run", compiled(source_of(sections)), "--", "./app"), sections)


def test_offsets_addresses_and_globs_as_stock_perf_reads_them(host, compiled, workload, tmp_path):
    shutil.copy(workload("user_calls_plain"), tmp_path / "app")
    listing = host.run("objdump", "--disassemble=has_cold_part", "--no-show-raw-insn", "app").lines
    start, second = [int(line.split(":")[0], 16) for line in listing if ":\t" in line][:2]
    program = compiled("".join(f'SEC("exec=./app;{section}") int probe_{i}(void *ctx) {{ return 1; }}\n' for i, section
                               in enumerate([f"plus=has_cold_part+{second - start}", f"at={start:#x}", "glob=[ev]i*"])))
    host.probelet("record", "-e", program, "--", "./app")
    lines = [line.split() for line in host.run("perf", "script", "-i", "perf.data", "-F", "trace:event,trace").lines]
    assert [line[0] for line in lines] == [f"perf_bpf_probe:{name}:" for name in ("glob", "glob_1", "at", "plus")] * 3
    assert f"{start:x}" in lines[2][1] and f"{second:x}" in lines[3][1]


@pytest.mark.parametrize("section, message", [
    ("x=visit rond", "in visit, 'rond' is not a variable that can be seen; did you mean 'round'?"),
    ("x=visit node->wieght", "has no member 'wieght'; did you mean 'weight'"),
    ("x=visit node->slots[4]", "has no element 4"),
    ("x=visit node->inner", "is not an integer or a pointer"),
    ("x=visit scale", "'scale'"),
    ("x=visit%return round", "only $retval is left"),
    ("x=visit $retval", "%return"),
    ("x=eight $params", "at most three"),
    (f"x=user_calls.c:{LINE - 2}", f"the next line that has is {LINE - 1}"),
    ("x=calls.c:50", "has no code from calls.c"),
    ("x=visit@other.c", "has no function 'visit' from other.c"),
])
def test_a_section_that_cannot_work_is_refused(host, script, app, section, message):
    result = host.probelet("run", script(source_of([section])), "--", "./app", check=False)
    assert result.status != 0 and message in result.stderr


def test_variables_need_debug_information(host, script, app):
    host.run("strip", "--strip-debug", app)
    result = host.probelet("run", script(source_of(["x=visit round"])), "--", "./app", check=False)
    assert result.status == 1 and "has no debug information for visit" in result.stderr
