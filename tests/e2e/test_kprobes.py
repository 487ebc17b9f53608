"""Probes on kernel functions and on sys_NAME, in all three styles. tests/workloads/kernel_calls.c makes the calls."""
import errno
import re

import pytest

HEAD = """
#include <vmlinux.h>
#include <probelet.h>
EVENT(got) { char probe[16]; s64 values[7]; };
#define GOT(name, ...) emit(got, .probe = name, .values = { __VA_ARGS__ })
"""
SPLICE = [11, 22, 33, 44, 55, 66]
FUTEX_WAKE_BITSET = 10
FMODE_READ_WRITE = 3
V9FS_MAGIC = 0x01021997


def seen(output):
    """The values of each GOT() by its name, without the zeros at their end."""
    found = {}
    for fields in output.fields("got"):
        values = fields["values"]
        while values and not values[-1]:
            values.pop()
        found.setdefault(fields["probe"], []).append(values)
    return found


def hits(output):
    """The fields of perf's events by name, without the addresses."""
    found = {}
    for event in output.events:
        group, _, name = event["event"].partition(":")
        if group == "perf_bpf_probe":
            found.setdefault(name, []).append({k: v for k, v in event["fields"].items() if not k.startswith("__")})
    return found


def test_a_system_call_goes_by_its_plain_name_with_its_real_arguments(machine, compiled):
    calls = compiled(HEAD + """
        #ifdef __TARGET_ARCH_x86
        #define SIX(r) r->di, r->si, r->dx, r->cx, r->r8, r->r9
        #else
        #define SIX(r) r->regs[0], r->regs[1], r->regs[2], r->regs[3], r->regs[4], r->regs[5]
        #endif

        KPROBE(sys_splice, int a, long b, int c, long d, long e, int f) { GOT("macro", a, b, c, d, e, f); }
        KRETPROBE(sys_splice, long ret) { GOT("macro return", ret); }
        KPROBE(sys_spli?e, int a) { GOT("glob", a); }
        KPROBE(sys_splice, int a) { GOT("macro ctx", a, PT_REGS_PARM4((struct pt_regs *)ctx)); }

        SEC("kprobe/sys_splice") int entry(struct pt_regs *regs) { GOT("kprobe", SIX(regs)); return 0; }
        SEC("kretprobe/sys_splice") int BPF_KRETPROBE(leave, int ret) { GOT("kretprobe", ret); return 0; }
        SEC("ksyscall/splice") int BPF_KSYSCALL(call, int a, long b, int c, long d, long e)
        {
            GOT("ksyscall", a, b, c, d, e);
            return 0;
        }
        SEC("kretsyscall/splice") int BPF_KRETPROBE(result, int ret) { GOT("kretsyscall", ret); return 0; }

        SEC("raw=sys_splice") int raw(struct pt_regs *regs) { GOT("section", SIX(regs)); return 0; }
        SEC("named=sys_splice fd_in len flags") int named(void *ctx, int err, int fd, long length, int flags)
        {
            GOT("prologue", err, fd, length, flags);
            return 1;
        }
        SEC("named=sys_splice%return $retval") int back(void *ctx, int err, long ret) { return 1; }
    """)
    output = machine.json("run", calls, "--", "sh", "-c", "kernel_calls && kernel_calls_32")
    failure = [-errno.EINVAL]
    assert seen(output) == {name: [values] * 2 for name, values in {
        "macro": SPLICE, "kprobe": SPLICE, "section": SPLICE, "ksyscall": SPLICE[:5], "glob": [11],
        "macro ctx": [11, 44], "prologue": [0, 11, 55, 66],
        "macro return": failure, "kretprobe": failure, "kretsyscall": failure}.items()}
    assert hits(output) == {"named": [{"fd_in": 11, "len": 55, "flags": 66}] * 2,
                            "named__return": [{"arg1": -errno.EINVAL}] * 2}


def test_the_prologue_reads_a_system_calls_user_memory(host, compiled):
    sleeps = compiled(HEAD + """
        SEC("sleep=sys_nanosleep rqtp->tv_nsec") int sleep(void *ctx, int err, long ns)
        {
            GOT("ns", err, ns);
            return 0;
        }
        SEC("write=sys_write letter=buf[2] count") int write(void *ctx, int err, char c, long n) { return n > 3; }
    """)
    output = host.json("run", sleeps, "--", "kernel_calls")
    assert seen(output) == {"ns": [[0, 1234567], [1]]}
    assert hits(output) == {"write": [{"letter": ord("c"), "count": 5}, {"letter": ord("c"), "count": 7}]}


def test_kernel_functions_in_every_style(guest, compiled):
    # A place just past the call of ftrace, and the third argument's register. x86-64's 6.12 starts with an endbr64.
    inside = "12 %x2" if guest.arch == "aarch64" else "5 %dx" if guest.kernel == "6.1" else "9 %dx"
    functions = compiled(HEAD + f'#define INSIDE "{inside}"' + """
        #define REGISTERS ((struct pt_regs *)ctx)

        KPROBE(vfs_fallocate, struct file *file, long mode, long offset, long length)
        {
            GOT("fentry", file->f_mode & 3, mode, offset, length);
        }
        KRETPROBE(vfs_fallocate, long ret) { GOT("fexit", ret); }
        KPROBE(do_futex, void *word, int op, u32 count, void *timeout, void *other, u32 more, u32 bits)
        {
            GOT("seventh", op, count, bits, PT_REGS_PARM3(REGISTERS));
        }
        KRETPROBE(vfs_fallocate, long ret) { GOT("kretprobe", ret, (int)PT_REGS_RC(REGISTERS)); }
        KPROBE(9p:v9fs_file_open) { GOT("module"); }
        KPROBE(vfs_write*, void *file, void *buffer, long count) { GOT("glob", count); }
        KRETPROBE(vfs_[fr][ae][la][ld]*, long ret) { if (ret < 10) GOT("glob return", ret); }
        KPROBE(finish_task_switch) { GOT("clone"); }

        SEC("kprobe/vfs_fallocate") int BPF_KPROBE(entry, void *file, int mode, long offset)
        {
            GOT("SEC kprobe", mode, offset);
            return 0;
        }
        SEC("fexit/vfs_fallocate") int BPF_PROG(leave, struct file *file, int mode, long offset, long length, int ret)
        {
            GOT("SEC fexit", mode, offset, length, ret);
            return 0;
        }

        SEC("write=vfs_write file->f_path.dentry->d_name.len first=buf[0]@user count")
        int write(void *ctx, int err, u32 name_length, char first, long count) { return count != 5; }
        SEC("force=yes;write=vfs_write+" INSIDE) int inside(void *ctx) { return 1; }
        SEC("failed=vfs_fallocate%return $retval") int failed(void *ctx, int err, long ret)
        {
            GOT("$retval", ret);
            return 1;
        }
        SEC("bad=vfs_fallocate offset file->f_inode->i_link[0]") int bad(void *ctx, int err, long offset)
        {
            GOT("bad read", err, offset);
            return 0;
        }
        SEC("module=9p;open=v9fs_file_open inode->i_sb->s_magic") int open(void *ctx) { return 1; }
    """)
    output = guest.json("run", functions, "--stats", "--", "kernel_calls")
    found = seen(output)
    assert found.pop("clone")
    assert found == {
        "fentry": [[FMODE_READ_WRITE, 1, -7, 9]], "fexit": [[-errno.EINVAL]],
        "seventh": [[FUTEX_WAKE_BITSET, 3, 77, 3]], "kretprobe": [[-errno.EINVAL] * 2], "module": [[]],
        "glob": [[3], [5], [7]], "glob return": [[6], [-errno.EINVAL]],
        "SEC kprobe": [[1, -7]], "SEC fexit": [[1, -7, 9, -errno.EINVAL]],
        "$retval": [[-errno.EINVAL]], "bad read": [[1]]}
    assert hits(output) == {
        "write": [{"len": len("memfd:known"), "first": ord("a"), "count": count} for count in (3, 7)],
        "write_1": [{"arg1": count} for count in (3, 5, 7)],
        "failed__return": [{"arg1": -errno.EINVAL}], "open": [{"s_magic": V9FS_MAGIC}]}
    hook = "kprobe" if guest.name in ("preempt", "newest", "rt") else "fentry"
    assert f"{hook}:vfs_fallocate" in output.stderr and f"{hook}:v9fs_file_open" in output.stderr
    assert re.search(r"finish_task_switch\.isra\.0.*arguments may have moved", output.stderr)
    assert ".cold" not in output.stderr


@pytest.mark.arch("aarch64")
@pytest.mark.parametrize("guest", ["6.1"], indirect=True)
def test_kprobes_stand_in_where_fentry_loads_and_cannot_attach(guest, compiled):
    functions = compiled(HEAD + """
        KPROBE(vfs_fallocate, struct file *file, long mode, long offset, long length)
        {
            GOT("entry", file->f_mode & 3, mode, offset, length);
        }
        KRETPROBE(vfs_fallocate, int ret) { GOT("return", ret); }
        KPROBE(do_futex, void *word, int op, u32 count, void *timeout, void *other, u32 more, u32 bits)
        {
            GOT("seventh", op, count, bits);
        }
    """)
    assert seen(guest.json("run", functions, "--", "kernel_calls")) == {
        "entry": [[FMODE_READ_WRITE, 1, -7, 9]], "return": [[-errno.EINVAL]], "seventh": [[FUTEX_WAKE_BITSET, 3, 77]]}


@pytest.mark.arch("aarch64")
@pytest.mark.parametrize("guest", ["6.1"], indirect=True)
@pytest.mark.parametrize("probe, remedy", [
    ('KPROBE(vfs_fallocate, struct file *file) { GOT("socket", !bpf_sock_from_file(file)); }', "rejects"),
    ('SEC("fentry/vfs_fallocate") int BPF_PROG(entry) { return 0; }', "KPROBE"),
], ids=["pointer", "section"])
def test_what_needs_fentry_is_refused_where_it_cannot_attach(guest, compiled, probe, remedy):
    result = guest.probelet("run", compiled(HEAD + probe), "--", "touch", "started", check=False)
    assert result.status == 1 and not (guest.folder / "started").exists()
    assert remedy in result.stderr and "Unknown error" not in result.stderr


@pytest.mark.parametrize("guest", ["6.12"], indirect=True)
def test_names_of_a_list_that_overlap_run_the_body_once(guest, compiled):
    listed = compiled('KPROBE("vfs_mkdir, vfs_mkdi?") { count_by(); }')
    assert guest.json("run", listed, "--", "mkdir", "new").maps["count"]["value"] == 1


def test_every_return_of_200_sleeping_threads_is_seen_or_counted(guest, compiled):
    read, glob = ("anon_pipe_read", "*_pipe_read") if guest.kernel == "sid" else ("pipe_read", "pipe_[ri][eo][ac]*")
    returns = compiled(HEAD + f"""
        KRETPROBE({read}, long ret) {{ GOT("by name", ret); }}
        SEC("kretprobe/{read}") int leave(void *ctx) {{ GOT("kretprobe"); return 0; }}
        KRETPROBE({glob}) {{ GOT("glob"); }}
    """)
    output = guest.json("run", returns, "--", "kernel_calls", "block", 200)
    found = seen(output)
    missed = {name: int(count) for name, count in re.findall(r"kretprobe:(\S+) missed (\d+)", output.stderr)}
    assert found["by name"] == [[1]] * 200
    assert [len(found["kretprobe"]) + missed[read], len(found["glob"]) + missed.get(glob, 0)] == [200, 200]
    assert output.summary["lost"] >= sum(missed.values())


def test_an_interrupt_among_hundreds_of_functions_leaves_nothing(guest, compiled):
    """Newer kernels attach them at once. Linux 6.1 is interrupted long before it has attached them all."""
    many = compiled("KPROBE(*tcp_*) {}")
    result = guest.run("bash", "-euc", f"""
        mount -t tracefs none /mnt
        probed() {{ grep -c tcp_ /mnt/enabled_functions || true; }}
        set -m
        probelet run {many} &
        until [ $(probed) -gt 10 ]; do sleep 0.2; done
        probed && kill -INT $! && wait $!
        until [ $(probed) = 0 ]; do sleep 0.2; done
    """)
    assert (int(result.lines[0]) >= 500) == ("one by one" not in result.stderr) == (guest.kernel != "6.1")


STAND_IN_KERNEL = """\
volatile long sink;

static inline __attribute__((always_inline)) void account(long bytes)
{
    sink = bytes;
}

void vfs_write(void *file, char *buf, long count)
{
    account(count);
}
"""


@pytest.mark.parametrize("guest", ["6.1"], indirect=True)
def test_inlined_copies_and_source_lines_come_from_the_debug_package(guest, host, script, compiled):
    """The real package has 600 MB. This vmlinux has the kernel's build id, and a vfs_write() that starts alike."""
    notes = guest.run("cat", "/sys/kernel/notes").raw
    build_id = notes.partition(b"\x14\0\0\0\3\0\0\0GNU\0")[2][:20]
    host.run("cc", "-O2", "-g", "-nostdlib", "-static", "-fcf-protection=none", "-evfs_write",
             f"-Wl,--build-id=0x{build_id.hex()}", script(STAND_IN_KERNEL, "write"), "-o", "vmlinux")
    probes = compiled(HEAD + """
        KPROBE(account, long bytes) { GOT("inlined", bytes); }
        SEC("copy=account bytes") int copy(void *ctx) { return 1; }
        SEC("line=write.c:5 bytes") int line(void *ctx) { return 1; }
        SEC("inlines=no;file=vfs_write@write.c count") int file(void *ctx) { return 1; }
    """)
    result = guest.sh(f"""
        installed=/boot/vmlinux-$(uname -r)
        trap 'rm $installed' EXIT && cp vmlinux $installed
        probelet run --format json {probes} -- kernel_calls
    """)
    assert seen(result.json()) == {"inlined": [[3], [5], [7]]}
    assert hits(result.json()) == {name: [{field: size} for size in (3, 5, 7)]
                                   for name, field in [("copy", "bytes"), ("line", "bytes"), ("file", "count")]}


@pytest.mark.parametrize("probe, expected", [
    ("KPROBE(vfs_reed) {}", "did you mean 'vfs_read'"),
    ("KPROBE(sys_wirte) {}", "did you mean 'write'"),
    ("KPROBE(no_such_*) {}", "no function that matches"),
    ("KPROBE(no_such_module:f) {}", "'modprobe no_such_module'"),
    ("KRETPROBE(vfs_read, long a, long b) {}", "takes one parameter"),
    ('SEC("kprobe") int f(void *ctx) { return 0; }', "prog:f.at='FUNCTION'"),
    ('SEC("kprobe/vfs_read+0x99999") int f(void *ctx) { return 0; }', "past the end of the function"),
    ('SEC("fentry/sys_write") int f(void *ctx) { return 0; }', 'SEC("ksyscall/write")'),
    ('SEC("f=sys_write+4") int f(void *ctx) { return 0; }', "no offsets or lines"),
    ('SEC("f=sys_write cout") int f(void *ctx) { return 0; }', "fd, buf, count"),
    ('SEC("f=sys_nanosleep rqtp->tv_usec") int f(void *ctx) { return 0; }', "did you mean 'tv_"),
    ('SEC("f=sys_nanosleep rqtp.tv_sec") int f(void *ctx) { return 0; }', "use '->'"),
    ('SEC("f=sys_splice $params") int f(void *ctx) { return 0; }', "KPROBE()"),
    ('SEC("f=sys_write%return count") int f(void *ctx) { return 0; }', "$retval"),
    ('SEC("f=sys_read") int f(void *c) { return 0; } SEC("f=sys_write") int g(void *c) { return 0; }', "force=yes"),
], ids=lambda text: text[:28])
def test_a_probe_that_cannot_work_is_refused_with_the_reason(host, script, probe, expected):
    result = host.probelet("run", script("#include <probelet.h>\n" + probe), "--", "touch", "started", check=False)
    assert result.status and expected in result.stderr
    assert not (host.folder / "started").exists()


@pytest.mark.arch("x86_64")
def test_an_optional_probe_is_left_out_where_the_kernel_refuses_it(guest, compiled):
    refused = HEAD + 'OPTIONAL KPROBE_TIME(exc_int3) { GOT("refused"); }'
    output = guest.json("run", compiled(refused + 'SYSCALL_ENTER(exit_group) { GOT("rest"); }'), "--", "true")
    assert seen(output) == {"rest": [[]]} and output.stderr.count("going on without the optional probe") == 1
    assert "on exc_int3: cannot attach" in output.stderr
    alone = guest.probelet("run", compiled(refused, "alone"), "--", "true", check=False)
    assert alone.status == 1 and "the kernel forbids probes there" in alone.stderr


def test_a_raw_tracepoint_takes_pointers_to_anything(machine, compiled):
    """Both have a const void *, which Linux 6.1 does not let a program load."""
    output = machine.json("run", compiled(HEAD + """
        RAW_TRACEPOINT(kmalloc, u64 caller, const void *unused, u64 size) { GOT("size", size); }
        RAW_TRACEPOINT(kfree, u64 caller, const void *block) { GOT("raw", (s64)block); }
        TRACEPOINT(kmem, kfree) { GOT("record", (s64)args->ptr); }
    """), "--", "sh", "-c", "exec true")
    found = seen(output)
    blocks = {tuple(values) for values in found["record"]}
    assert len(blocks) > 1 and blocks <= {tuple(values) for values in found["raw"]} and any(found["size"])
