"""What probelet assumes of libbpf beyond its documents, one test each. With a new libbpf, look here first."""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from rig import ROOT

HEAD = "#include <probelet.h>\n"
ONE_CALL = ["--", "marks", "count", 1]
PROGRAM_ARRAY = """
    struct {
        __uint(type, BPF_MAP_TYPE_PROG_ARRAY); __uint(max_entries, 2); __uint(key_size, 4);
        __array(values, int (void *));
    }"""


@pytest.fixture
def app(tmp_path, workload):
    """A private copy, so that no other test's process meets its probes."""
    return shutil.copy(workload("user_calls"), tmp_path / "app")


def test_a_handler_sees_code_with_its_maps_data_functions_and_fields_in_place(host, compiled):
    program = compiled(HEAD + """
        struct task_struct { int elsewhere[100]; int tgid; } __attribute__((preserve_access_index));
        HASH(_seen, int, int, 1);
        int forty = 40;
        static __noinline int plus_forty(int number) { return number + forty; }
        SYSCALL_ENTER(getpgid, int mark)
        {
            struct task_struct *task = bpf_get_current_task_btf();
            int sum = plus_forty(mark), *stored;

            bpf_map_update_elem(&_seen, &mark, &sum, BPF_ANY);
            stored = bpf_map_lookup_elem(&_seen, &mark);
            print("%d %d", stored ? *stored : 0, task->tgid == bpf_get_current_pid_tgid() >> 32);
        }
    """)
    assert host.probelet("run", program, *ONE_CALL).lines == ["41 1"]


def test_the_line_info_that_a_handler_gets_covers_the_functions_appended_to_a_program(host, compiled):
    program = compiled(HEAD + """static __noinline int first(const char *text)
        {
            return text[0];
        }
        SYSCALL_ENTER(write, int fd, const char *text) { print("%d", first(text)); }
    """)
    assert "test.c:4: the kernel rejects" in host.probelet("run", program, *ONE_CALL, check=False).stderr


def test_the_func_info_that_a_handler_gets_gives_each_appended_function_its_instruction(host, compiled):
    program = compiled(HEAD + """
        static __noinline long inner(long number) { return number * 3; }
        static __noinline long outer(long number) { return inner(number) + 1; }
        SYSCALL_ENTER(getpgid, long number) { print("%ld", outer(number)); }
    """)
    listing = host.probelet("run", program, "--dump-programs", *ONE_CALL).stderr
    assert re.search(r"<inner>:\n.*long inner\(", listing) and re.search(r"<outer>:\n.*long outer\(", listing)


def test_a_handler_keeps_the_type_that_it_was_registered_with(host, compiled, app):
    """A program array takes one type of program, so each stand-in must have the type of its probe."""
    program = compiled(HEAD + f"""
        SEC("raw_tp") int raw_next(void *ctx) {{ print("raw"); return 0; }}
        SEC("uprobe") int user_next(void *ctx) {{ print("user"); return 0; }}
        SEC("tp") int plain_next(void *ctx) {{ print("plain"); return 0; }}
        {PROGRAM_ARRAY} raw_steps SEC(".maps") = {{ .values = {{ [1] = raw_next }} }};
        {PROGRAM_ARRAY} user_steps SEC(".maps") = {{ .values = {{ [1] = user_next }} }};
        {PROGRAM_ARRAY} plain_steps SEC(".maps") = {{ .values = {{ [1] = plain_next }} }};
        SEC("raw_tp/sched_process_exec") int raw(void *ctx) {{ bpf_tail_call(ctx, &raw_steps, 1); return 0; }}
        SEC("uprobe/./app:main") int user(void *ctx) {{ bpf_tail_call_static(ctx, &user_steps, 1); return 0; }}
        SEC("tp/sched/sched_process_exit") int plain(void *ctx) {{ bpf_tail_call(ctx, &plain_steps, 1); return 0; }}
    """)
    lines = host.probelet("run", program, "--", "./app").lines
    assert [line for line in lines if line in ("raw", "user", "plain")] == ["raw", "user", "plain"]


def test_a_handler_matches_a_section_that_ends_in_a_wildcard(host, compiled, app):
    host.run("objcopy", "--redefine-sym", "main=operator+", "--strip-debug", app)
    program = compiled(HEAD + 'UPROBE("./app", operator+, int count) { print("count %d", count); }')
    assert "count 1" in host.probelet("run", program, "--", "./app").lines


def test_handlers_can_come_and_go_in_one_process(host, compiled):
    """libbpf 1.1 keeps a freed pointer when its last handler goes. glibc is told to scribble on freed memory."""
    first = compiled(HEAD + 'SYSCALL_ENTER(getpgid) { print("first"); }', "first")
    second = compiled(HEAD + 'SYSCALL_EXIT(getpgid) { print("second"); }', "second")
    host.probelet("record", "-e", first, "-e", second, *ONE_CALL, env={"MALLOC_PERTURB_": 85})
    assert [line.split()[-1] for line in host.probelet("script").lines] == ["first", "second"]


def test_a_missing_weak_kfunc_has_address_0_and_a_call_that_is_not_taken_for_ours(machine, compiled):
    program = compiled(HEAD + """
        extern int bpf_no_such_kfunc(int) __ksym __weak;
        SYSCALL_ENTER(getpgid) { print("%d", bpf_no_such_kfunc ? bpf_no_such_kfunc(1) : -1); }
    """)
    assert machine.probelet("run", program, *ONE_CALL).lines == ["-1"]


def test_the_log_says_not_found_for_a_missing_kfunc_that_is_not_weak(host, compiled):
    program = compiled(HEAD + """
        extern void bpf_no_such_kfunc(void) __ksym;
        SYSCALL_ENTER(getpgid) { bpf_no_such_kfunc(); }
    """)
    message = host.probelet("run", program, *ONE_CALL, check=False).stderr
    assert "bpf_no_such_kfunc" in message and "declare it __weak" in message and "failed to load" not in message


def test_a_missing_field_becomes_a_call_of_helper_0xbad2310(host, compiled):
    program = compiled(HEAD + """
        struct task_struct { int no_such_field; } __attribute__((preserve_access_index));
        SYSCALL_ENTER(getpgid) { print("%d", bpf_get_current_task_btf()->no_such_field); }
    """)
    message = host.probelet("run", program, *ONE_CALL, check=False).stderr
    assert f"#{0xbad2310}" in message and "bpf_core_field_exists(" in message


def test_a_data_section_with_an_unknown_name_is_skipped(host, compiled):
    """That is how a section "maps", which libbpf refuses, is hidden from it."""
    program = compiled(HEAD + """
        struct bpf_map_def SEC("maps") slots = { BPF_MAP_TYPE_ARRAY, 4, 4, 2 };
        SYSCALL_ENTER(getpgid, int mark) { print("%d", bpf_map_lookup_elem(&slots, &mark) != NULL); }
    """)
    assert host.probelet("run", program, "--", "marks", "count", 2).lines == ["1", "0"]


def spec_reader(members):
    """Prints what probelet stored of the second argument of each place, in a struct that has these members."""
    return HEAD + f"""
        struct argument {{ {members} }};
        struct spec {{ struct argument args[12]; u64 usdt_cookie; short arg_cnt; }};
        struct {{
            __uint(type, BPF_MAP_TYPE_ARRAY); __uint(max_entries, 8); __type(key, int); __type(value, struct spec);
        }} __bpf_usdt_specs SEC(".maps");
        SEC("usdt/./app:shop:sale") int sale(void *ctx)
        {{
            int id = bpf_get_attach_cookie(ctx);
            struct spec *spec = bpf_map_lookup_elem(&__bpf_usdt_specs, &id);

            if (spec)
                print("spec %d %d %d %lld", spec->arg_cnt, spec->args[1].arg_type, spec->args[1].arg_bitshift,
                      spec->args[1].val_off);
            return 0;
        }}
    """


@pytest.mark.parametrize("members", [
    "u64 val_off; u32 arg_type; short reg_off; bool arg_signed; s8 arg_bitshift;",
    "u64 val_off; u32 arg_type: 8; u16 index: 12, scale: 4; u8 spare; short reg_off; bool arg_signed; s8 arg_bitshift;",
    "u8 spare: 3, arg_type: 4, arg_signed: 1; s8 arg_bitshift; int reg_off; u64 val_off;",
], ids=["libbpf 1.1", "libbpf 1.7", "rearranged"])
def test_a_usdt_spec_keeps_its_members_names_whatever_its_layout(host, compiled, app, members):
    lines = host.probelet("run", compiled(spec_reader(members)), "--", "./app").lines
    # Three times a byte in a register, and then an int that is the constant 7.
    assert [line for line in lines if line.startswith("spec")] == ["spec 3 1 56 0"] * 3 + ["spec 3 0 32 7"]


def test_a_usdt_spec_that_lacks_a_member_is_refused(host, compiled, app):
    program = compiled(spec_reader("u64 val_off; u32 arg_type; s8 arg_bitshift;"))
    result = host.probelet("run", program, "--", "./app", check=False)
    assert result.status == 1 and "of another layout" in result.stderr


@pytest.mark.parametrize("name", ["release_0.1", "clang_21"])
def test_an_object_from_another_release_or_userland_runs(machine, app, name):
    output = machine.json("run", ROOT / f"tests/objects/{name}.o", "--param", "bonus=100", "--", "./app")
    assert output.fields("sale") == [{"price": price, "is_leader": True} for price in (100, 99, 98, 100 + (1 << 40))]
    assert output.fields("visit") == [{"result": result} for result in (-10, -11, -12)]


def test_libbpf_may_have_a_prefix_of_its_own(tmp_path):
    def ask(question):
        return subprocess.check_output(["pkgconf", question, "libbpf"], text=True).strip()

    shutil.copytree(Path(ask("--variable=includedir")) / "bpf", tmp_path / "include/bpf")
    (tmp_path / "libbpf.pc").write_text(
        f"includedir={tmp_path}/include\nName: libbpf\nDescription: a copy\nVersion: {ask('--modversion')}\n"
        f"Cflags: -I${{includedir}}\nLibs: {ask('--libs')}\n")
    build = tmp_path / "build"
    subprocess.run(["meson", "setup", "-Dtests=false", build, ROOT], env=os.environ | {"PKG_CONFIG_PATH": tmp_path},
                   check=True)
    subprocess.run(["ninja", "-C", build, "bpf/printk.o"], check=True)
    used = subprocess.check_output(["ninja", "-C", build, "-t", "deps", "bpf/printk.o"], text=True)
    assert "include/bpf/bpf_helper_defs.h" in used and "/usr/include/bpf/" not in used
