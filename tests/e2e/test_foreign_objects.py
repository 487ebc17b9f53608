"""An object that was built for the other architecture works, or is refused. None reads the wrong registers."""
import pytest

NAMES = {"x86_64": "x86-64", "aarch64": "arm64"}
MACROS = {"x86_64": "__TARGET_ARCH_x86", "aarch64": "__TARGET_ARCH_arm64"}

KEEP = """
    struct { unsigned int type, key_size, value_size, entries; } kept SEC("maps") = { BPF_MAP_TYPE_HASH, 4, 4, 4 };
    static __always_inline int keep(int value) { return bpf_map_update_elem(&kept, &value, &value, BPF_ANY); }
"""
BY_MACRO = "#include <probelet.h>" + KEEP + "KPROBE(sys_splice, int first) { keep(first); }"
BY_CAST = "#include <probelet.h>" + KEEP + "KPROBE(sys_splice) { keep(PT_REGS_PARM1((struct pt_regs *)ctx)); }"
# The real host builds these, so <linux/ptrace.h> is that of x86-64.
PLAIN = """
    #include <linux/bpf.h>
    #ifdef __TARGET_ARCH_x86
    #include <linux/ptrace.h>
    #else
    struct user_pt_regs { __u64 regs[31], sp, pc, pstate; };
    #endif
    #include <bpf/bpf_helpers.h>
    #include <bpf/bpf_tracing.h>
    char licence[] SEC("license") = "GPL";
""" + KEEP + 'SEC("kprobe/sys_splice") int BPF_KPROBE(entry, int first) { return keep(first); }'


def by_probelet(native, source, arch):
    native.probelet("build", source, "-o", "test.o", "--clang-opt", f"-U{MACROS[native.arch]} -D{MACROS[arch]}")


def by_first_release(native, source, arch):
    """That release left no mark."""
    by_probelet(native, source, arch)
    native.run("llvm-objcopy", "--redefine-sym", "pl_built_for_x86=unused", "--redefine-sym",
               "pl_built_for_arm64=unused_too", "test.o")


def by_clang(*flags, strip=False):
    def build(native, source, arch):
        native.run("clang", "--target=bpf", "-O2", *flags, f"-D{MACROS[arch]}", "-I/usr/include/x86_64-linux-gnu",
                   "-c", source, "-o", "test.o")
        if strip:
            native.run("llvm-strip", "-g", "test.o")

    return build


def first_arguments(host):
    """kernel_calls calls splice(11, ...)."""
    output = host.json("run", "--map-dump", "test.o", "--", "kernel_calls")
    return [entry["key"] for entry in output.maps["kept"]["entries"]]


def other_than(arch):
    other, = NAMES.keys() - {arch}
    return other


@pytest.mark.parametrize("source, build", [
    pytest.param(BY_MACRO, by_probelet, id="marked"),
    pytest.param(BY_CAST, by_first_release, id="first-release"),
    pytest.param(PLAIN, by_clang("-g"), id="libbpf"),
    pytest.param(PLAIN, by_clang("-g", strip=True), id="libbpf-stripped"),
    pytest.param(PLAIN, by_clang(), id="libbpf-without-types"),
])
def test_an_object_runs_only_on_its_own_architecture(host, native, script, source, build):
    build(native, script(source), other_than(host.arch))
    refused = host.probelet("run", "test.o", "--", "touch", "ran", check=False)
    assert refused.status == 1 and not (host.folder / "ran").exists()
    assert f"built for {NAMES[other_than(host.arch)]}, and this machine is {NAMES[host.arch]}" in refused.stderr

    build(native, script(source), host.arch)
    assert first_arguments(host) == [11]


def test_an_unmarked_object_that_names_no_register_works_everywhere(host, native, script):
    by_first_release(native, script(BY_MACRO), other_than(host.arch))
    assert first_arguments(host) == [11]


def test_an_unmarked_object_may_spell_out_any_register(host, native, script):
    """This one is where the other architecture has its first argument."""
    index = {"x86_64": 14, "aarch64": 0}[other_than(host.arch)]
    source = "#include <probelet.h>" + KEEP + f"KPROBE(sys_splice) {{ keep(((u64 *)ctx)[{index}] ? 1 : 2); }}"
    by_first_release(native, script(source), host.arch)
    assert first_arguments(host) in ([1], [2])


def test_the_other_architectures_vmlinux_h_does_no_harm_where_no_register_is_read(host, script):
    member = {"x86_64": "orig_ax", "aarch64": "orig_x0"}[other_than(host.arch)]
    source = script(f"""
        #include <linux/bpf.h>
        #include <bpf/bpf_helpers.h>
        char licence[] SEC("license") = "GPL";
        struct saved {{ long {member}; }};
        struct task_struct {{ struct saved *registers; int pid, tgid; }} __attribute__((preserve_access_index));
        {KEEP}
        SEC("tp/syscalls/sys_enter_splice") int entry(void *ctx)
        {{
            struct task_struct *task = bpf_get_current_task_btf();

            return keep(task->pid == task->tgid ? 11 : 0);
        }}
    """)
    host.probelet("build", source, "-o", "test.o")
    assert first_arguments(host) == [11]
