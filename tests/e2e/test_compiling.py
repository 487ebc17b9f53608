"""The build command, the compiler's options and errors, and the cache."""
import os
import shutil

import pytest

from rig import PROBELET

NOBODY = 65534
PLAIN = """\
#include <probelet.h>
#define SIZE \\
    16
SYSCALL_ENTER(getpgid) { print("%d", SIZE); }
"""
MARKED = 'char mark[] SEC("license") = MARK;\n'


class Builder:
    """Builds with a clang that counts its runs, and with a cache of the test's own."""

    def __init__(self, host):
        self.host = host
        self.folder = host.folder
        self.cache = host.folder / "cache/probelet"
        self.env = {"XDG_CACHE_HOME": self.cache.parent, "HOME": host.folder}
        self.clang = host.folder / "counting-clang"
        self.clang.write_text(f'#!/bin/sh\n: >"{host.folder}/ran"\nexec {shutil.which("clang")} "$@"\n')
        self.clang.chmod(0o755)

    def __call__(self, path="test.c", *flags, **options):
        (self.folder / "ran").unlink(missing_ok=True)
        self.result = self.host.probelet("build", "-o", self.folder / "out.o", "--clang-path", self.clang, *flags,
                                         path, env=self.env | options.pop("env", {}), **options)
        self.compiled = (self.folder / "ran").exists()
        return (self.folder / "out.o").read_bytes()

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


@pytest.fixture
def build(host):
    return Builder(host)


def test_cache_follows_everything_that_an_object_depends_on(build):
    build.write("test.c", '#include <probelet.h>\n#include "mark.h"\n' + MARKED)
    build.write("late/mark.h", '#define MARK "from-late-1"\n')
    flags = ["--clang-opt", "-Iearly -I late"]
    first = build("test.c", *flags)
    assert build.compiled and b"from-late-1" in first
    assert build("test.c", *flags) == first and not build.compiled

    os.utime(build.folder / "test.c", (0, 0))
    assert build("test.c", *flags) == first and not build.compiled

    times = (build.folder / "late/mark.h").stat()
    build.write("late/mark.h", '#define MARK "from-late-2"\n')
    os.utime(build.folder / "late/mark.h", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert b"from-late-2" in build("test.c", *flags)

    build.write("early/mark.h", '#define MARK "from-early"\n')
    assert b"from-early" in build("test.c", *flags)
    build.write("mark.h", '#ifndef MARK\n#define MARK "from-beside"\n#endif\n')
    assert b"from-beside" in build("test.c", *flags)
    assert b"from a flag" in build("test.c", *flags, "--clang-opt", """-DMARK='"from a flag"'""")

    build.clang.write_text(build.clang.read_text() + "# another compiler\n")
    build("test.c", *flags)
    assert build.compiled


def test_one_name_in_two_folders_is_two_scripts(build):
    for name in "first", "second":
        build.write(f"{name}/test.c", '#include <probelet.h>\n#include "mark.h"\n' + MARKED)
        build.write(f"{name}/mark.h", f'#define MARK "in-{name}"\n')
        assert f"in-{name}".encode() in build(cwd=build.folder / name)


def test_only_a_script_that_is_not_cached_needs_clang(build):
    build.write("test.c", PLAIN)
    first = build()
    build.clang.unlink()
    assert build() == first

    build.write("test.c", PLAIN + "\n")
    assert build(check=False) == first
    assert build.result.status == 1
    assert "needs clang" in build.result.stderr and "apt install clang" in build.result.stderr


def test_cached_objects_that_another_user_could_have_written_are_not_used(build):
    build.write("test.c", PLAIN)
    first = build()
    entry, = build.cache.iterdir()
    assert (build.cache.stat().st_mode & 0o777, entry.stat().st_mode & 0o777) == (0o700, 0o600)

    def replace_with_link():
        entry.rename(build.folder / "moved")
        entry.symlink_to(build.folder / "moved")

    for spoil in (lambda: os.chown(entry, NOBODY, NOBODY), lambda: entry.chmod(0o620), replace_with_link,
                  lambda: os.truncate(entry, 100),
                  lambda: entry.write_bytes(entry.read_bytes().replace(b"ELF", b"elf"))):
        spoil()
        assert build() == first and build.compiled
    assert build() == first and not build.compiled

    for owner, mode in (NOBODY, 0o700), (0, 0o777):
        os.chown(build.cache, owner, owner)
        build.cache.chmod(mode)
        assert build() == first and build.compiled
        assert "not cached" in build.result.stderr


@pytest.mark.parametrize("planted", ["cache", "cache/probelet", "out.o"])
def test_another_users_symbolic_link_is_not_followed(build, planted):
    build.write("test.c", PLAIN)
    build.write("victim/file", "precious")
    (build.folder / "victim").chmod(0o700)
    link = build.folder / planted
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(build.folder / ("victim/file" if planted == "out.o" else "victim"))
    os.lchown(link, NOBODY, NOBODY)
    build(check=False)
    assert "symbolic link" in build.result.stderr
    assert {path.name: path.read_text() for path in (build.folder / "victim").iterdir()} == {"file": "precious"}


@pytest.mark.parametrize("path, content, locale", [
    ("test.c", PLAIN.replace("\n", "\r\n").encode(), "C"),
    ("test.c", ("\ufeff" + PLAIN).encode(), "tr_TR.UTF-8"),
    ("my scripts/größe 測試/test.c", PLAIN.encode(), "C"),
    ("caf\udce9 \"$(x)\\/test.c", (PLAIN + "/* café */").encode("latin-1"), "de_DE.ISO-8859-1"),
    ("@args/test.c", ("\ufeff" + PLAIN.partition("\n")[2]).replace("\n", "\r\n").encode(), "C.UTF-8"),
    ("scripts/TEST.C", PLAIN.encode(), "C"),
], ids=["crlf", "bom", "folder", "latin-1", "no-include", "upper-case"])
def test_a_script_as_people_save_it_runs_like_a_clean_one(build, path, content, locale):
    (build.folder / path).parent.mkdir(parents=True, exist_ok=True)
    (build.folder / path).write_bytes(content)
    env = build.env | {"LC_ALL": locale}
    result = build.host.probelet("run", path, "--", "getpgid_loop", 2, env=env)
    assert [line.split()[-1] for line in result.lines] == ["16", "16"]
    assert len(list(build.cache.iterdir())) == 1


def test_perfconfig_names_the_compiler_and_its_options(build):
    build.write("test.c", "#include <probelet.h>\n" + MARKED)
    build.write(".perfconfig", f"""\ufeff[report]\r\nclang-opt = -bad\r\n[llvm]\r
        clang-path = "{build.clang}" ; a comment\r
        clang-opt = "-DMARK='\\"from config\\"'"\r\n""")

    def built(*flags):
        result = build.host.probelet("build", "test.c", *flags, env=build.env, check=False)
        return result.stderr.encode() if result.status else (build.folder / "test.o").read_bytes()

    assert b"from config" in built() and (build.folder / "ran").exists()
    assert b"from-flag" in built("--clang-opt", r'-DMARK=\"from-flag\"')
    os.chown(build.folder / ".perfconfig", NOBODY, NOBODY)
    assert b".perfconfig is ignored" in built()


def test_perfs_definitions_describe_this_machine(build):
    major, minor, patch = (int(part) for part in os.uname().release.replace("-", ".").split(".")[:3])
    build.write("test.c", f"""
        #include <linux/version.h>
        _Static_assert(__NR_CPUS__ == {os.sysconf("SC_NPROCESSORS_CONF")}, "");
        _Static_assert(LINUX_VERSION_CODE == KERNEL_VERSION({major}, {minor}, {patch}), "");
    """)
    assert build().startswith(b"\x7fELF") and not build.result.stderr


def test_kernel_types_are_the_running_kernels(host, script):
    path = script("""
        #include <probelet.h>
        #include <linux/ptrace.h>
        #include <vmlinux.h>
        EVENT(key) { int pid, kind; bool is_own_leader; STRING(program, 32); }; /* the kernel has these names too */
        struct list_head { char mine; };
        enum { PIDTYPE_SID = 99 };
        SYSCALL_ENTER(getpgid)
        {
            struct task_struct *task = bpf_get_current_task_btf();
            struct key seen = { .pid = BPF_CORE_READ(task, thread_pid, numbers[0].nr), .kind = PIDTYPE_TGID,
                                 .is_own_leader = task->group_leader == task };

            read_kernel_str(seen.program, task->mm->exe_file->f_path.dentry->d_name.name);
            seen.pid -= (int)bpf_get_current_pid_tgid();
            submit(key, &seen);
        }
    """)
    assert host.json("run", path, "--", "getpgid_loop", 1).fields() == [
        {"pid": 0, "kind": 1, "is_own_leader": True, "program": "getpgid_loop"}]


@pytest.mark.parametrize("line, expected", [
    ("SYSCALL_ENTER(read) { emit(missing, .a = 1); }", "no EVENT(), TIMER() or map above is called 'missing'"),
    ("SYSCALL_ENTER(read) { hist_add(sizes, 1); }", "no HIST() above is called 'sizes'"),
    ("SYSCALL_ENTER(read) { return 0; }", "write 'return;'"),
    ('SYSCALL_ENTER(read) { printf("x"); }', "print() takes a format"),
    ("SYSCALL_ENTER(read, fd) {}", "needs a type"),
    ("SYSCALL_ENTER(read) { char big[600]; bpf_get_current_comm(big, 600); }", "512 bytes"),
    ('KPROBE(vfs_read, struct file *file) { print("%d", file->f_mode); }', "#include <vmlinux.h>"),
    ('TRACEPOINT(sched, sched_switch) { print("%d", args->prev_pi); }', "did you mean 'prev_pid'"),
    ('struct pair { int left, right: 3; } p; SYSCALL_ENTER(read) { p.rigt = 1; }', "did you mean 'right'"),
    ("EVENT(e) { STRING(s, 8); }; SYSCALL_ENTER(chdir, char *path) { emit(e, .s = path); }", "read_user_str()"),
    ("EVENT(e) { char s[8]; }; SYSCALL_ENTER(chdir, const char *name) { emit(e, .s = name); }", "read_user_str()"),
    ("#include <linux/mm.h>", "#include <vmlinux.h>"),
], ids=lambda text: text[-20:])
def test_a_compile_error_is_one_message_at_the_users_line(build, line, expected):
    build.write("test.c", f"#include <probelet.h>\n\n{line}\n")
    build.write("out.o", "older")
    assert build(check=False) == b"older" and build.result.status == 1
    message = build.result.stderr
    assert "test.c:3:" in message and expected in message and message.count("error:") == 1
    assert len(message.splitlines()) <= 10 and "pl_" not in message and "/probelet/" not in message


def test_a_misspelt_member_of_a_kernel_type_gets_a_suggestion(build):
    build.write("test.c", """
        #include <vmlinux.h>
        #include <probelet.h>
        SYSCALL_ENTER(read) { print("%d", bpf_get_current_task_btf()->exit_cod); }
    """)
    build.write("out.o", "older")
    build(check=False)
    assert "in 'struct task_struct'; did you mean 'exit_code'" in build.result.stderr


def test_the_kernels_types_mix_with_its_headers_in_either_order(build):
    for first, second in ("vmlinux.h", "linux/bpf.h"), ("linux/bpf.h", "vmlinux.h"):
        build.write("test.c", f"""
            #include <{first}>
            #include <{second}>
            #include <bpf/bpf_helpers.h>
            _Static_assert(BPF_MAP_TYPE_ARRAY == 2 && sizeof(struct task_struct) > sizeof(struct bpf_insn), "");
        """)
        assert build().startswith(b"\x7fELF") and not build.result.stderr


def test_warnings_show_for_a_cached_script_too(build):
    build.write("test.c", "#include <probelet.h>\nSYSCALL_ENTER(read, int fd) { if (fd = 1) stop(); }\n")
    build()
    first = build.result.stderr
    build()
    assert "test.c:2:" in first and build.result.stderr == first and not build.compiled


@pytest.mark.parametrize("arguments, status, expected", [
    ("missing.c", 1, "No such file"),
    ("empty.c", 1, "is empty"),
    ("folder.c", 1, "is a folder"),
    ("program.c", 1, "already compiled"),
    ("huge.c", 1, "the limit is 64 MiB"),
    ("wide.c", 1, "save the file as UTF-8"),
    ("test.txt", 2, "ends in .c"),
    ("opems", 2, "did you mean 'opens'"),
    ("test.c -o test.c", 2, "names a source file"),
    ("test.c --clang-path /bin/true", 1, "did not make a BPF object"),
    ("test.c --clang-opt '-x", 2, "quote that is not closed"),
    ("", 2, "takes one script"),
])
def test_bad_input_is_named(build, arguments, status, expected):
    build.write("test.c", PLAIN)
    build.write("empty.c", "")
    build.write("huge.c", "")
    os.truncate(build.folder / "huge.c", 65 << 20)
    (build.folder / "folder.c").mkdir()
    (build.folder / "program.c").symlink_to("/bin/true")
    (build.folder / "wide.c").write_text(PLAIN, encoding="utf-16")
    result = build.host.probelet("build", *arguments.split(), env=build.env, check=False)
    assert (result.status, expected in result.stderr) == (status, True), result.stderr
    assert (build.folder / "test.c").read_text() == PLAIN and not list(build.folder.glob("*.o"))


def test_building_needs_no_privileges_and_running_the_object_no_clang(host):
    result = host.sh(f"""
        work=$(mktemp -d) && trap 'rm -r $work' EXIT && cd $work
        cp {PROBELET} . && cat >test.c && chown {NOBODY} .
        HOME=$work setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups ./probelet build test.c
        PATH=/nowhere ./probelet run test.o -- $(which getpgid_loop) 1
    """, stdin=PLAIN)
    assert result.stdout.split()[-1] == "16"


def test_a_member_named_inside_an_enum_does_not_hide_the_kernels_struct(host, compiled):
    program = compiled("""
        #include <vmlinux.h>
        #include <probelet.h>
        enum { PID_AT = __builtin_offsetof(struct task_struct, pid) };
        SYSCALL_ENTER(getpgid)
        {
            struct pid *id = bpf_get_current_task_btf()->thread_pid;
            print("%d", PID_AT > 0 && id->numbers[0].nr == (int)bpf_get_current_pid_tgid());
        }
    """)
    assert host.probelet("run", program, "--", "getpgid_loop", 1).lines == ["1"]
