"""UPROBE, URETPROBE, USDT and libbpf's sections for them. The workload is tests/workloads/user_calls.c."""
import shutil
from collections import defaultdict

import pytest

from rig import ROOT

SOURCE = ROOT / "tests/workloads/user_calls.c"
HEAD = """
    #include <probelet.h>
    EVENT(hit) { char what[12]; long values[8]; };
    #define HIT(name, ...) emit(hit, .what = #name, .values = { __VA_ARGS__ })
"""
EIGHTS = [(-i, 1 << 40, 200, -300, ord("t"), 6, -7, -8 - i) for i in range(3)]
SALES = [(0, 250, ord("a")), (-1, 251, ord("a")), (-2, 252, ord("a")), (1 << 40, 7, ord("p"))]
INLINED = [value for i in range(10) for value in (3 * i, 100 + i)]

MACROS = HEAD + """
    static char first(const char *text) { char c = 0; bpf_probe_read_user(&c, 1, text); return c; }

    UPROBE("./app", eight, int a, long b, u8 c, short d, const char *e, long f, long g, int h)
    { HIT(eight, a, b, c, d, first(e), f, g, h); }
    URETPROBE("./app", visit, int result) { HIT(visit, result); }
    UPROBE("./app", scaled, int factor, int value) { HIT(scaled, factor, value); }
    UPROBE("./app", partly_inlined, long value) { HIT(inlined, value); }
    UPROBE("./app", has_cold_part, int value) { HIT(cold, value); }
    UPROBE("./app", never_called) { HIT(never); }
    USDT("./app", shop, sale, long price, long count, const char *name) { HIT(sale, price, count, first(name)); }
    USDT("./app", shop, forms, long global, long indexed, long last) { HIT(forms, global, indexed, last); }
    USDT("./app", shop, guarded, int i) { HIT(guarded, i); }
    UPROBE("libuser_calls", in_library, int number) { HIT(library, number); }
"""


def hits(output):
    """The values of each kind of hit, without the zeros that pad them."""
    found = defaultdict(list)
    for fields in output.fields("hit"):
        found[fields["what"]].append(fields["values"])
    widths = {what: max(1, *(i + 1 for row in rows for i, value in enumerate(row) if value), 1)
              for what, rows in found.items()}
    return {what: [tuple(row[:widths[what]]) if widths[what] > 1 else row[0] for row in rows]
            for what, rows in found.items()}


def check_macros(machine, compiled):
    output = machine.json("run", compiled(MACROS), "--", "./app", "libuser_calls.so", env={"LD_LIBRARY_PATH": "."})
    assert hits(output) == {
        "library": [5],
        "eight": EIGHTS,
        "visit": [-10, -11, -12],
        "scaled": [(7, 10), (7, 11), (7, 12)],
        "inlined": INLINED,
        "cold": [0, 1, 2],
        "sale": SALES,
        "forms": [(41, -1, -4), (41, -2, -4), (41, -3, -4)],
        "guarded": [0, 1, 2],
    }
    assert output.summary["lost"] == 0
    return output


@pytest.fixture
def app(tmp_path, workload):
    """Private copies, since a probe is in every process that runs the file."""
    shutil.copy(workload("libuser_calls.so"), tmp_path)
    return shutil.copy(workload("user_calls"), tmp_path / "app")


def test_macros_give_every_call_with_its_arguments(machine, compiled, app):
    assert "has_cold_part.cold" in machine.run("nm", app).stdout
    output = check_macros(machine, compiled)
    assert "scaled.constprop.0" in output.stderr and "arguments may have moved" in output.stderr


@pytest.mark.parametrize("build", [
    "cp $(which user_calls_plain) app",
    f"clang -O2 -g {SOURCE} -o app",
    f"gcc -O2 -gdwarf-4 -flto {SOURCE} -o app",
    "objcopy --only-keep-debug app symbols; strip app; objcopy --add-gnu-debuglink=symbols app",
], ids=["unoptimised", "clang", "lto", "debug-file"])
def test_other_builds_give_the_same(host, compiled, app, build):
    host.sh(build)
    check_macros(host, compiled)


def test_libbpf_sections(machine, compiled, app):
    program = compiled("""
        #include <vmlinux.h>
        #include <bpf/usdt.bpf.h>
    """ + HEAD + """
        SEC("uprobe/./app:eight") int BPF_KPROBE(entry, int a, long b) { HIT(entry, a, b); return 0; }
        SEC("uretprobe/./app:visit") int BPF_KRETPROBE(leave, int result) { HIT(leave, result); return 0; }
        SEC("uprobe.s/./app:eight+0") int BPF_KPROBE(sleepy, int a, long b, u8 c, short d, const char *e)
        {
            char text[2] = { 0 };
            bpf_copy_from_user(text, 2, e);
            HIT(sleepy, text[1]);
            return 0;
        }
        SEC("usdt/./app:shop:sale") int BPF_USDT(sale, long price, long count)
        { HIT(sale, price, count, bpf_usdt_arg_cnt(ctx)); return 0; }
        SEC("usdt/./app:shop:guarded") int BPF_USDT(guarded, long i) { HIT(guarded, i); return 0; }
    """)
    assert hits(machine.json("run", program, "--", "./app")) == {
        "entry": [row[:2] for row in EIGHTS],
        "leave": [-10, -11, -12],
        "sleepy": [ord("e")] * 3,
        "sale": [(*row[:2], 3) for row in SALES],
        "guarded": [0, 1, 2],
    }


def test_a_program_without_a_place_runs_by_a_tail_call(host, compiled, app):
    program = compiled("#include <vmlinux.h>" + HEAD + """
        SEC("uprobe") int second(struct pt_regs *ctx) { HIT(second, (int)PT_REGS_PARM1(ctx)); return 0; }
        struct {
            __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
            __uint(max_entries, 1);
            __type(key, u32);
            __array(values, int(struct pt_regs *));
        } next SEC(".maps") = { .values = { second } };
        SEC("uprobe/./app:has_cold_part") int first(void *ctx) { bpf_tail_call(ctx, &next, 0); return 0; }
    """)
    output = host.json("run", program, "--", "./app")
    assert hits(output) == {"second": [0, 1, 2]} and "second names no place" in output.stderr


def test_a_running_process_is_probed_in_its_mount_namespace(host, compiled, workload):
    """Outside, the same path holds another build, where the functions are at other offsets."""
    program = compiled(HEAD + """
        PARAM(char[200], file, "", "The program");
        UPROBE("$file", has_cold_part, int value) { HIT(cold, value); }
        USDT("$file", shop, guarded, int i) { HIT(guarded, i); }
        INTERVAL(20) { HIT(running); }
    """)
    output = host.sh(f"""
        place=$(mktemp -d); trap 'rm -r $place' EXIT
        cp {workload("user_calls_plain")} $place/app
        coproc unshare -m sh -c "mount -t tmpfs none $place; cp {workload("user_calls")} $place/app
                                 exec $place/app --wait"
        read -r <&${{COPROC[0]}}
        exec 3>&${{COPROC[1]}}
        probelet run --format json {program} --param file=$place/app -p $COPROC_PID | {{ read -r; echo >&3; cat; }}
    """).json()
    assert {what: values for what, values in hits(output).items() if what != "running"} == {
        "cold": [0, 1, 2], "guarded": [0, 1, 2]}


def test_other_processes_of_the_file_are_not_counted(host, compiled, app):
    program = compiled(HEAD + 'UPROBE("./app", has_cold_part, int value) { HIT(cold, value); }')
    output = host.sh(f"""
        mkfifo go done
        (read -r <go; ./app; echo >done) &
        probelet run --format json {program} -- sh -c 'echo >go; read -r line <done; ./app; true'
    """).json()
    assert hits(output) == {"cold": [0, 1, 2]}


def test_a_killed_run_leaves_no_trap_and_no_raised_semaphore(host, compiled, workload, tmp_path):
    shutil.copy(workload("user_calls_plain"), tmp_path / "app")
    symbols = map(str.split, host.run("nm", "--defined-only", "app").lines)
    addresses = {name: int(address, 16) for address, _, name in symbols}
    program = compiled(HEAD + """
        UPROBE("./app", eight) {}
        USDT("./app", shop, guarded) {}
        INTERVAL(20) { HIT(running); }
    """)
    before, during, after = host.sh(f"""
        coproc ./app --wait
        read -r <&${{COPROC[0]}}
        show() {{
            for address in {addresses["shop_guarded_semaphore"]} {addresses["eight"]}; do
                dd if=/proc/$COPROC_PID/mem bs=1 skip=$address count=1 status=none
            done | od -An -tu1
        }}
        show
        mkfifo out
        probelet run {program} -p $COPROC_PID >out & exec 3<out; read -r <&3
        show
        kill -KILL $!; wait $! || true
        show
    """).lines
    assert [line.split()[0] for line in (before, during)] == ["0", "1"] and during.split()[1] != before.split()[1]
    assert after == before


@pytest.mark.parametrize("guest", ["6.12"], indirect=True)
def test_a_system_library_is_found_by_name(guest, compiled):
    program = compiled(HEAD + 'UPROBE("libc", getpgid, int pid) { HIT(getpgid, pid + 1); }')
    output = guest.json("run", program, "--", "perl", "-e", "getpgrp(1) for 1..3")
    assert hits(output) == {"getpgid": [2, 2, 2]}


def test_calls_that_cannot_be_seen_are_warned_of(host, compiled, app):
    returns = host.json("run", compiled(HEAD + 'URETPROBE("./app", partly_inlined) { HIT(out, 1); }'), "--", "./app")
    assert hits(returns) == {"out": [1] * 10}
    assert "some calls of partly_inlined" in returns.stderr

    host.run("strip", "--strip-debug", app)
    calls = host.json("run", compiled(HEAD + 'UPROBE("./app", partly_inlined, long x) { HIT(in, x); }'), "--", "./app")
    assert hits(calls) == {"in": INLINED[1::2]}
    assert "calls that were inlined are not seen" in calls.stderr


def test_globs_and_cxx_names(host, compiled, tmp_path):
    (tmp_path / "app.cc").write_text("""
        volatile int sink;
        namespace shop {
        __attribute__((noinline)) void add(int n) { sink = n; }
        __attribute__((noinline)) void add(long n) { sink = n; }
        __attribute__((always_inline)) static void drop(int n) { sink = n; }
        }
        __attribute__((noinline)) void add(char n) { sink = n; }
        int main(int count, char **) { shop::add(1); shop::add(2L); add(3); shop::drop(count); }
    """)
    host.run("clang", "-O1", "-g", "app.cc", "-o", "app")
    program = compiled(HEAD + """
        UPROBE("./app", shop::add, int n) { HIT(add, n); }
        UPROBE("./app", shop::drop, int n) { HIT(drop, n); }
        UPROBE("./app", "*add", int n) { HIT(any, n); }
    """)
    assert hits(host.json("run", program, "--", "./app")) == {"add": [1, 2], "drop": [1], "any": [1, 2, 3]}


def test_go_is_counted_while_its_stack_grows(host, compiled, tmp_path):
    (tmp_path / "app.go").write_text("""
        package main
        //go:noinline
        func descend(depth int, step int) int {
            var room [200]int
            room[depth%200] = depth
            if depth == 0 { return 0 }
            return descend(depth-step, step) + room[step]
        }
        func main() { descend(300, 1) }
    """)
    host.run("go", "build", "-o", "app", "app.go")
    entry = compiled(HEAD + 'UPROBE("./app", main.descend, long depth, long step) { HIT(go, depth, step); }')
    assert hits(host.json("run", entry, "--", "./app")) == {"go": [(depth, 1) for depth in range(300, -1, -1)]}


@pytest.mark.parametrize("probe, message", [
    ('UPROBE("./app", eigth)', "has no function 'eigth'; did you mean 'eight'?"),
    ('UPROBE("./absent", eight)', "cannot open ./absent: No such file"),
    ('UPROBE("no_such_library", eight)', "found no program or library called 'no_such_library'"),
    ('UPROBE("./test.c", eight)', "is not an ELF program"),
    ('UPROBE("./app", chosen)', "it is an IFUNC"),
    ('UPROBE("./app", eight+5000)', "the offset 5000 is past the end of eight"),
    ('UPROBE("./app", 0x10)', "has no code at the address 0x10"),
    ('URETPROBE("./app", _start)', "it is not called"),
    ('URETPROBE("./app", eight, long a, long b)', "takes only the result"),
    ('USDT("./app", shop, sael)', "did you mean 'shop:sale'?"),
    ('USDT("./app", shop, guarded, int a, int b)', "shop:guarded has 1 arguments, and the probe takes 2"),
    ('SEC("uprobe/./app") void f(void *ctx)', "prog:f.at='FILE:FUNCTION'"),
    ('SEC("usdt") void f(void *ctx)', "prog:f.at='FILE:PROVIDER:NAME'"),
])
def test_a_probe_that_cannot_work_is_refused(host, script, app, probe, message):
    result = host.probelet("run", script(f"#include <probelet.h>\n{probe} {{}}"), "--", "touch", "ran", check=False)
    assert result.status == 1 and message in result.stderr
    assert not (host.folder / "ran").exists()
