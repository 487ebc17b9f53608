"""A program that the verifier rejects is explained at the user's line, with the cause and the fix."""
import pytest

HEAD = """\
#include <vmlinux.h>
#include <probelet.h>
HASH(_counts, int, u64, 16);
struct row { u64 cells[8]; };
HASH(_rows, int, struct row, 16);
"""

# The line that is at fault ends in "/* here */".
CASES = {
    "null": ("may be NULL", "if (!pointer)", """
        SYSCALL_ENTER(read, int fd)
        {
            u64 *count = bpf_map_lookup_elem(&_counts, &fd);

            *count += 1; /* here */
        }"""),
    "index": ("index may be outside", "index < LENGTH", """
        SYSCALL_ENTER(read, int fd, void *buffer, long size)
        {
            struct row *row = bpf_map_lookup_elem(&_rows, &fd);

            if (row)
                row->cells[size] = 1; /* here */
        }"""),
    "limit": ("past the end of a value of 64 bytes", "array's length", """
        SYSCALL_ENTER(read, int fd, void *buffer, u64 size)
        {
            struct row *row = bpf_map_lookup_elem(&_rows, &fd);

            if (row && size <= 8)
                row->cells[size] = 1; /* here */
        }"""),
    "size": ("size that this call gets", "sizeof(buffer)", """
        SYSCALL_ENTER(write, int fd, void *buffer, u64 size)
        {
            char copy[64];

            bpf_probe_read_user(copy, size, buffer); /* here */
        }"""),
    "loop": ("loop ends", "bpf_loop()", """
        SYSCALL_ENTER(read)
        {
            while (bpf_get_prandom_u32()) {} /* here */
        }"""),
    "stack": ("bytes of stack, and the limit is 512", "scratch(", """
        static __noinline void inner(void)
        {
            char name[320];

            bpf_get_current_comm(name, sizeof(name)); /* here */
        }
        SYSCALL_ENTER(read)
        {
            char name[256];

            bpf_get_current_comm(name, sizeof(name));
            inner();
        }"""),
    "user pointer": ("user or kernel pointer", "bpf_probe_read_user(", """
        SYSCALL_ENTER(write)
        {
            const char *address = (void *)bpf_ktime_get_ns();

            print("%c", address[0]); /* here */
        }"""),
    "kernel pointer": ("user or kernel pointer", "BPF_CORE_READ(", """
        SYSCALL_ENTER(write)
        {
            struct task_struct *task = (void *)bpf_get_current_task();

            print("%d", task->pid); /* here */
        }"""),
    "unset argument": ("never set", "on every path", """
        static long (*no_arguments)(void) = (void *)BPF_FUNC_get_current_comm;
        SYSCALL_ENTER(write)
        {
            bpf_get_prandom_u32();
            no_arguments(); /* here */
        }"""),
    "helper": ("does not offer bpf_skb_store_bytes()", "another kind of probe", """
        SYSCALL_ENTER(write)
        {
            bpf_skb_store_bytes(ctx, 0, 0, 0, 0); /* here */
        }"""),
    "newer helper": ("no helper number 999", "newer kernel", """
        SYSCALL_ENTER(write)
        {
            ((long (*)(void))999)(); /* here */
        }"""),
    "field": ("field or type that the running kernel does not have", "bpf_core_field_exists(", """
        struct task_struct___other { int no_such_field; } __attribute__((preserve_access_index));
        SYSCALL_ENTER(write)
        {
            struct task_struct___other *task = (void *)bpf_get_current_task_btf();

            print("%d", task->no_such_field); /* here */
        }"""),
    "kfunc": ("kfunc", "__weak", """
        extern void bpf_no_such_kfunc(void) __ksym __weak;
        SYSCALL_ENTER(write)
        {
            bpf_no_such_kfunc(); /* here */
        }"""),
    "read-only": ("may only read", "copy the value", """
        SYSCALL_ENTER(write)
        {
            bpf_get_current_task_btf()->prio = 0; /* here */
        }"""),
}
# The newest kernels accept these two. Older verifiers have other words, or give no place, for the others.
GUESTS_ONLY = ["loop", "stack"]
RUNS = [("host", case) for case in CASES if case not in GUESTS_ONLY]
RUNS += [("6.1", case) for case in [*GUESTS_ONLY, "helper", "kfunc"]] + [("6.12", case) for case in GUESTS_ONLY]


@pytest.mark.parametrize("machine, case", RUNS, indirect=["machine"])
def test_a_rejection_gives_the_line_the_cause_and_the_fix(machine, compiled, case):
    cause, fix, body = CASES[case]
    lines = (HEAD + body).splitlines()
    number, text = next((i + 1, line.strip()) for i, line in enumerate(lines) if line.endswith("/* here */"))
    result = machine.probelet("run", compiled(HEAD + body), "--", "true", check=False)
    message = result.stderr
    assert result.status == 1 and len(message.splitlines()) <= 15, message
    assert f"test.c:{number}:" in message and text in message and cause in message and fix in message, message


def test_verbose_gives_the_raw_log(host, compiled):
    message = host.probelet("run", "-v", compiled(HEAD + CASES["null"][2]), "--", "true", check=False).stderr
    assert "call bpf_map_lookup_elem" in message and "may be NULL" in message
