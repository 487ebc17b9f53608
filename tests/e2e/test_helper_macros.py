"""The macros that libbpf has gained since 1.1 compile without a warning and work, whichever libbpf probelet has."""
import shutil

import pytest

HEAD = "#include <probelet.h>\n"
LIBBPF_HEAD = "".join(f"#include <bpf/{name}.h>\n" for name in ("bpf_helpers", "bpf_tracing", "bpf_core_read"))
ONE_CALL = ["--", "marks", "count", 1]
# It never unmaps, so only one call has 12345 as its second argument.
MAP_AT_AN_OFFSET = ["python3", "-Sc", "import mmap, os, sys; fd = os.open(sys.executable, os.O_RDONLY); "
                    "kept = mmap.mmap(fd, 12345, prot=mmap.PROT_READ, offset=65536); os._exit(0)"]
LOOPS = """
    int squares[8], sum, pairs, turns, never;
    static __noinline int first_above(int limit)
    {
        int i;

        bpf_for(i, 0, 8)
            if (squares[i] > limit)
                return i;
        return -1;
    }
    SYSCALL_ENTER(getpgid, int one)
    {
        int i, j, *each;

        bpf_for(i, 0, 8)
            squares[i] = i * i;
        bpf_for_each(num, each, -2, 5) {
            if (*each == 3)
                continue;
            sum += *each;
        }
        bpf_for(i, one, 4)
            bpf_for(j, 0, 100) {
                if (j == i)
                    break;
                pairs++;
            }
        bpf_repeat(100000 * one)
            turns++;
        bpf_for(i, 5, one)
            never = 1;
        print("%d %d %d %d %d", first_above(10), sum, pairs, turns, never);
    }
"""


@pytest.fixture
def app(tmp_path, workload):
    return shutil.copy(workload("user_calls"), tmp_path / "app")


@pytest.fixture
def quietly_compiled(host, script):
    def build(source):
        assert host.probelet("build", script(source), "-o", "test.o").stderr == ""
        return host.folder / "test.o"

    return build


def printed(result, start):
    return [line for line in result.lines if line.startswith(start)]


def test_uprobe_macros_give_six_arguments_and_the_result(host, quietly_compiled, app):
    program = quietly_compiled("#include <vmlinux.h>\n" + LIBBPF_HEAD + HEAD + """
        SEC("uprobe/./app:eight") int BPF_UPROBE(entry, int a, long b, u8 c, short d, const char *e, long f)
        {
            print("got %d %ld %d %d %ld %ld %ld", a, b, c, d, f, PT_REGS_PARM6(ctx), PT_REGS_PARM6_CORE(ctx));
            return 0;
        }
        SEC("uretprobe/./app:visit") int BPF_URETPROBE(leave, int result) { print("gave %d", result); return 0; }
    """)
    result = host.probelet("run", program, "--", "./app")
    assert printed(result, "got") == [f"got {-i} {1 << 40} 200 -300 6 6 6" for i in range(3)]
    assert printed(result, "gave") == ["gave -10", "gave -11", "gave -12"]


def test_a_system_call_has_a_sixth_argument(host, quietly_compiled):
    program = quietly_compiled("#include <vmlinux.h>\n" + HEAD + """
        RAW_TRACEPOINT(sys_enter, struct pt_regs *registers)
        {
            if (PT_REGS_PARM2_CORE_SYSCALL(registers) == 12345)
                print("offset %ld", PT_REGS_PARM6_CORE_SYSCALL(registers));
        }
    """)
    assert printed(host.probelet("run", program, "--", *MAP_AT_AN_OFFSET), "offset") == ["offset 65536"]


def test_ksyscall_takes_six_arguments(guest, compiled):
    program = compiled("#include <vmlinux.h>\n" + HEAD + """
        SEC("ksyscall/mmap")
        int BPF_KSYSCALL(mapped, void *at, long size, int protection, int flags, int fd, long offset)
        {
            if (size == 12345)
                print("offset %ld", offset);
            return 0;
        }
    """)
    assert printed(guest.probelet("run", program, "--", *MAP_AT_AN_OFFSET), "offset") == ["offset 65536"]


@pytest.mark.parametrize("machine", ["host", "6.12"], indirect=True)
@pytest.mark.parametrize("types", ["", "#include <vmlinux.h>\n"], ids=["uapi", "vmlinux"])
def test_loops(machine, compiled, types):
    assert machine.probelet("run", compiled(types + HEAD + LOOPS), *ONE_CALL).lines == ["4 4 6 100000 0"]


@pytest.mark.parametrize("guest", ["6.1"], indirect=True)
def test_a_loop_that_the_kernel_lacks_is_explained(guest, compiled):
    program = compiled(HEAD + 'SYSCALL_ENTER(getpgid)\n{\n    bpf_repeat(2)\n        print("again");\n}\n')
    result = guest.probelet("run", program, *ONE_CALL, check=False)
    assert result.status == 1 and "test.c:4:" in result.stderr
    assert "kernels before 6.4 lack" in result.stderr and "use bpf_loop()" in result.stderr


@pytest.mark.parametrize("machine, expected", [("host", 2), ("6.12", 2), ("6.1", 0)], indirect=["machine"])
def test_ksym_exists_guards_a_loop(machine, compiled, expected):
    program = compiled(HEAD + """
        extern void bpf_no_such_kfunc(void) __ksym __weak;
        int turns;
        SYSCALL_ENTER(getpgid)
        {
            if (bpf_ksym_exists(bpf_no_such_kfunc))
                bpf_no_such_kfunc();
            if (bpf_ksym_exists(bpf_iter_num_new))
                bpf_repeat(2)
                    turns++;
            print("%d", turns);
        }
    """)
    assert machine.probelet("run", program, *ONE_CALL).lines == [str(expected)]


@pytest.mark.parametrize("guest", ["6.1"], indirect=True)
def test_a_kernel_that_cannot_test_for_a_kfunc_says_so(guest, compiled):
    program = compiled(HEAD + """
        struct bpf_key { int opaque; };
        extern void bpf_key_put(struct bpf_key *key) __ksym __weak;
        SYSCALL_ENTER(getpgid) { print("%d", bpf_ksym_exists(bpf_key_put)); }
    """)
    assert "tests for a kfunc that exists" in guest.probelet("run", program, *ONE_CALL, check=False).stderr


def test_ksym_exists_refuses_a_symbol_that_is_not_weak(host, script):
    path = script(HEAD + """
        extern void strong(void) __ksym;
        SYSCALL_ENTER(read) { if (bpf_ksym_exists(strong)) stop(); }
    """)
    result = host.probelet("build", path, "-o", "test.o", check=False)
    assert result.status == 1 and "strong" in result.stderr and "as __weak" in result.stderr


def test_casts_and_offsets_are_the_running_kernels(host, quietly_compiled):
    program = quietly_compiled(HEAD + """
        struct task_struct { int tgid; } __attribute__((preserve_access_index));
        SYSCALL_ENTER(getpgid)
        {
            char *task = (char *)bpf_get_current_task();
            int pid = bpf_get_current_pid_tgid() >> 32, by_offset = 0;

            bpf_probe_read_kernel(&by_offset, sizeof(by_offset), task + offsetof(struct task_struct, tgid));
            print("%d %d", bpf_core_cast(task, struct task_struct)->tgid == pid, by_offset == pid);
        }
    """)
    assert host.probelet("run", program, *ONE_CALL).lines == ["1 1"]


def test_a_bitfield_is_written_where_the_running_kernel_has_it(host, quietly_compiled):
    """In the kernel's struct bpf_insn, src_reg is the high half of the second byte."""
    program = quietly_compiled(HEAD + """
        struct bpf_insn___mine { u32 src_reg: 4; } __attribute__((preserve_access_index));
        u64 word = 0x1122334455667788;
        SYSCALL_ENTER(getpgid)
        {
            struct bpf_insn___mine *insn = (void *)&word;

            BPF_CORE_WRITE_BITFIELD(insn, src_reg, 0xfa);
            print("%llx", word);
        }
    """)
    assert host.probelet("run", program, *ONE_CALL).lines == ["112233445566a788"]


def test_hints_tags_and_wide_map_attributes(host, quietly_compiled):
    program = quietly_compiled(HEAD + """
        struct {
            __uint(type, BPF_MAP_TYPE_BLOOM_FILTER); __uint(max_entries, 8); __type(value, int); __ulong(map_extra, 3);
        } _seen SEC(".maps");
        struct tagged { int __kptr_untrusted *a; int __percpu_kptr *b; int __uptr *c; int __kptr_ref *d; };
        int declared(int *a __arg_nullable, int *b __arg_trusted, int *c __arg_untrusted, int *d __arg_arena);
        __noinline int twice(void *ctx __arg_ctx, int *number __arg_nonnull) { return 2 * *number; }
        SYSCALL_ENTER(getpgid, int mark)
        {
            bpf_map_push_elem(&_seen, &mark, BPF_ANY);
            print("%ld %ld %d %ld", likely(mark + 4), unlikely(mark - 1), twice(ctx, &mark),
                  bpf_map_peek_elem(&_seen, &mark));
        }
    """)
    assert host.probelet("run", program, *ONE_CALL).lines == ["1 0 2 0"]


def test_stream_printk_passes_its_arguments(host, quietly_compiled):
    program = quietly_compiled(HEAD + """
        static __always_inline int bpf_stream_vprintk(int stream, const char *format, const void *values, u32 size)
        {
            print("%d %s %u %lld", stream, format, size, ((const s64 *)values)[1]);
            return 0;
        }
        SYSCALL_ENTER(getpgid) { bpf_stream_printk(2, "%d and %d", 5, 6); }
    """)
    assert host.probelet("run", program, *ONE_CALL).lines == ["2 %d and %d 16 6"]


def test_the_size_of_a_usdt_argument(host, quietly_compiled, app):
    program = quietly_compiled(HEAD + """
        #include <bpf/usdt.bpf.h>
        SEC("usdt/./app:shop:sale") int BPF_USDT(sale)
        {
            print("sizes %d %d %d", bpf_usdt_arg_size(ctx, 1), bpf_usdt_arg_size(ctx, 2), bpf_usdt_arg_size(ctx, 3));
            return 0;
        }
    """)
    assert printed(host.probelet("run", program, "--", "./app"), "sizes") == ["sizes 1 8 -2"] * 3 + ["sizes 4 8 -2"]
