"""What list says, against tracefs, readelf and the programs' source."""
import re

import pytest

from languages import built  # noqa: F401
from rig import ROOT


def listed(machine, *arguments):
    return [tuple(line.split(None, 1)) for line in machine.probelet("list", *arguments).lines]


def names(lines):
    return [(kind, text.split()[0]) for kind, text in lines]


def plain(text):
    """GCC says "long int" for long."""
    return re.sub(r"\b(long|short) int\b", r"\1", text)


def outline(machine, *arguments):
    """The one type's heading, and its members with their offsets."""
    (kind, heading), *members = listed(machine, *arguments)
    assert kind == "type" and {kind for kind, _ in members} == {"member"}
    return heading, [(int(text.split()[0]), plain(text.split(None, 1)[1])) for _, text in members]


def test_tracepoints_and_their_fields_are_those_of_tracefs(host):
    formats = host.sh("mount -t tracefs none /mnt && cat /mnt/events/sched/*/format")
    expected = {}
    for text in formats.stdout.split("name: sched_")[1:]:
        fields = re.findall(r"field:[^;]*?(\w+)(?:\[\w*\])?;", text)
        expected["sched:sched_" + text.split()[0]] = [name for name in fields if not name.startswith("common_")]
    found = {text.split()[0]: re.findall(r"(\w+)(?:\[\d+\])?;", text) for _, text in listed(host, "sched:sched_*")}
    assert found == expected and "prev_pid" in found["sched:sched_switch"]


def test_kernel_functions_have_prototypes(guest):
    found = listed(guest, "--functions", "v*fs_*[dn]")
    assert ("kernel", "ssize_t vfs_read(struct file *file, char *buf, size_t count, loff_t *pos)") in found
    assert ("kernel", "int v9fs_file_open(struct inode *inode, struct file *file) [9p]") in found


def test_a_word_is_a_whole_name_or_else_a_part_of_one(host):
    assert listed(host, "sys_write") == [("syscall", "write(fd, buf, count)")]
    assert listed(host, "--syscalls", "etpgi") == [("syscall", "getpgid(pid)"), ("syscall", "setpgid(pid, pgid)")]
    result = host.probelet("list", "no_such_thing_at_all", check=False)
    assert (result.status, result.stdout) == (1, "") and "nothing matches" in result.stderr


def test_everything_is_listed_with_the_toolbox_last(host):
    lines = listed(host)
    assert list(dict.fromkeys(kind for kind, _ in lines)) == ["kernel", "tracepoint", "syscall", "script"]
    assert not [text for kind, text in lines if kind == "kernel" and text.startswith(("__pfx_", "__cfi_", "__SCT__"))]
    assert [text.split()[0] for kind, text in lines if kind == "script"] == sorted(
        path.stem for path in (ROOT / "examples").glob("*.c"))


def test_a_binarys_functions_are_those_of_nm(host, workload):
    program = workload("getpgid_loop")
    symbols = [line.split() for line in host.run("readelf", "-sW", program).lines]
    expected = sorted({words[7] for words in symbols if words[3:4] == ["FUNC"] and words[6] != "UND"})
    assert names(listed(host, program)) == [("function", name) for name in expected] and "main" in expected
    assert listed(host, "--binary", "c", "getpgi?") == listed(host, "libc:getpgi?")
    assert names(listed(host, "libc:getpgi?")) == [("function", "getpgid")]


def test_a_binarys_usdt_probes_are_those_of_readelf(host):
    notes = re.findall(r"Provider: (\S+)\s+Name: (\S+)\n.*\n\s+Arguments:(.*)",
                       host.run("readelf", "-n", "/usr/bin/python3").stdout)
    expected = {(provider, name, str(len(text.split()))) for provider, name, text in notes}
    lines = listed(host, "/usr/bin/python3:python:*")
    assert notes and sorted(re.match(r"(\w+):(\w+) \((\d+)", text).groups() for _, text in lines) == sorted(expected)


DECLARATIONS = [
    "void (*handler)(int, char **)", "const char *const *words", "int (*rows)[3]", "char *(*makers[2])(void)",
    "volatile count_t count", "const short grid[2][3]", "union either *either", "bool flag", "unsigned int bit : 1",
]
SOURCE = """
    #include <stdbool.h>
    #include <stddef.h>
    #include <stdio.h>
    typedef unsigned count_t;
    typedef struct all { %s; struct { char deep; } inner; union { long one, other; }; char rest[]; } *handle;
    void take(%s, ...) {}
    handle none(void) { return 0; }
    static void (*choose(long chooser))(void) { return 0; }
    void chosen(void) __attribute__((ifunc("choose")));
    #define AT(member) printf("%%zu\\n", offsetof(struct all, member))
    int main(void) { AT(handler); AT(count); AT(inner.deep); AT(other); AT(rest); printf("%%zu", sizeof(struct all)); }
""" % ("; ".join(DECLARATIONS), ", ".join(DECLARATIONS[:3]))


@pytest.mark.parametrize("compiler", ["gcc", "clang", "gcc -gdwarf-3 -flto"])
def test_c_is_spelt_as_its_source_has_it(native, compiler):
    (native.folder / "app.c").write_text(SOURCE)
    native.run(*compiler.split(), "-g", "-w", "-rdynamic", "app.c", "-o", "app")
    functions = [text for _, text in listed(native, "-x", "./app")]
    assert {f"take ({', '.join(DECLARATIONS[:3])}, ...)", "none (void) -> handle", "chosen"} <= set(functions)
    *offsets, size = map(int, native.run("./app").stdout.split())
    heading, members = outline(native, "-x", "./app", "struct all")
    assert heading == f"struct all ({size} bytes)" and outline(native, "./app:struct handle") == (heading, members)
    assert [text for _, text in members] == [*DECLARATIONS, "char inner.deep", "long one", "long other", "char rest[]"]
    assert [members[i][0] for i in (0, 4, -4, -2, -1)] == offsets


def test_without_types_there_are_only_names(native):
    (native.folder / "app.c").write_text("int twice(int n) { return 2 * n; } int main(void) {}")
    native.sh("gcc app.c -o bare; gcc -g1 app.c -o lines; clang -gline-tables-only app.c -o clang_lines")
    for program in "./bare", "./lines", "./clang_lines":
        assert listed(native, "-x", program, "twice") == [("function", "twice")]
    for program, reason in ("./bare", "build it with -g"), ("./lines", "defines no struct 'all'"):
        result = native.probelet("list", "-x", program, "struct all", check=False)
        assert (result.status, result.stdout) == (1, "") and reason in result.stderr


CXX = ("shop::f_strings (std::string a, const std::string &b, std::string_view c, const std::string *d) -> size_t",
       "Item", "shop::Item", ["int id", "std::string name", "long price"])
LANGUAGES = {
    "g++-O2": CXX,
    "clang++-O2": CXX,
    "rustc-O2": ("arguments::f_request (req: &arguments::Request, pair: Pair) -> i64",
                 "arguments::Shape", "arguments::Shape", ["Circle.__0: u32", "Label.text: &str"]),
    "go-O2": ("main.f_text (a string, b []int32, c *string) (resultSize int, resultText string)",
              "Request", "main.Request", ["ID int32", "Path string", "Peer *main.Peer", "Tags []string"]),
}


@pytest.mark.parametrize("build", LANGUAGES)
def test_each_language_has_its_own_spelling(native, built, build):  # noqa: F811
    prototype, wanted, name, members = LANGUAGES[build]
    assert listed(native, "-x", built(build), prototype.split()[0]) == [("function", prototype)]
    heading, found = outline(native, "-x", built(build), f"struct {wanted}")
    assert heading.split()[0] == name and [text for _, text in found] == members


def test_a_struct_of_the_kernel_has_its_members(host):
    assert outline(host, "struct list_head") == (
        "struct list_head (16 bytes)", [(0, "struct list_head *next"), (8, "struct list_head *prev")])
    # These are in a struct inside a union, and neither has a name.
    assert outline(host, "struct sk_buff")[1][:2] == [(0, "struct sk_buff *next"), (8, "struct sk_buff *prev")]
