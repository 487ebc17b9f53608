"""Stacks and their symbols. The workload is tests/workloads/stacks.c, whose page faults are at known stacks."""
import os
import re
import shutil
import zlib
from collections import Counter

import pytest

from rig import ROOT

FAULTS = ["-e", "page-faults", "-c", "1", "-d", "--filter", "addr >= 0x20000000 && addr < 0x30000000"]
KNOWN = {"main", "middle", "leaf", "compare", "library_entry", "library_leaf"}
OWN = [("leaf", "middle", "main"), ("library_leaf", "library_entry", "middle", "main")]


def names(event):
    """The workload's own functions on the stack, from the innermost."""
    return tuple(frame["symbol"] for frame in event["stack"] if frame.get("symbol") in KNOWN)


def leaves(output):
    return [event["stack"][0].get("symbol") for event in output.events]


@pytest.fixture
def app(tmp_path, workload):
    shutil.copy(workload("libstacks.so"), tmp_path)
    return shutil.copy(workload("stacks"), tmp_path / "app")


def test_short_lived_processes_resolve_and_a_rebuilt_program_does_not(host, app, workload):
    runs = "for i in $(seq 100); do ./app faults ./libstacks.so; done"
    host.probelet("record", "-g", *FAULTS, "--", "sh", "-c", runs)
    before = host.json("script")
    stacks = Counter(map(names, before.events))
    assert len(before.events) == 300 and [stacks[stack] for stack in OWN] == [100, 100]
    assert before.events[1]["stack"][0]["dso"] == str(host.folder / "libstacks.so")
    build_id = host.run("readelf", "-n", app).stdout.split("Build ID: ")[1].split()[0]
    assert f"{build_id} {app}" in host.run("perf", "buildid-list", "-i", "perf.data").stdout

    shutil.copy(workload("stacks_rebuilt"), app)
    after = host.json("script")
    assert Counter(leaves(after)) == {None: 200, "library_leaf": 100}
    assert f"build id mismatch: {app} has changed" in after.stderr


def test_a_program_without_a_build_id_is_not_taken_for_its_successor(host, app, workload):
    host.run("objcopy", "--remove-section", ".note.gnu.build-id", app)
    host.probelet("record", "-g", *FAULTS, "--", "./app", "faults", "./libstacks.so")
    assert leaves(host.json("script")) == ["leaf", "library_leaf", "leaf"]
    shutil.copy(workload("stacks_rebuilt"), app)
    after = host.json("script")
    assert leaves(after) == [None, "library_leaf", None] and "has changed since it was recorded" in after.stderr


def test_dwarf_unwinds_code_without_frame_pointers(host, workload):
    command = [workload("stacks_no_fp"), "faults", workload("libstacks.so")]
    host.probelet("record", "--call-graph", "dwarf", *FAULTS, "--", *command)
    events = host.json("script").events
    assert [names(event) for event in events] == [*OWN, ("leaf", "compare", "middle", "main")]
    assert all(event["stack"][-1]["symbol"] == "_start" for event in events)


def test_a_separate_debug_file_names_a_stripped_program(host, app):
    host.sh("objcopy --only-keep-debug app symbols; strip app; objcopy --add-gnu-debuglink=symbols app")
    host.probelet("record", "-g", *FAULTS, "--", "./app", "faults", "./libstacks.so")
    assert [names(event) for event in host.json("script").events[:2]] == OWN
    os.remove(host.folder / "symbols")
    assert leaves(host.json("script")) == [None, "library_leaf", None]


def test_cxx_and_rust_names_are_demangled(host, app):
    host.probelet("record", "-g", *FAULTS, "--", "./app", "names")
    assert leaves(host.json("script")) == ["shop::Basket<int>::add", "shop::basket::add", "shop::till::ring"]


def test_generated_code_is_named_by_its_perf_map_after_that_is_gone(host, app):
    pid = int(host.probelet("record", "-g", *FAULTS, "--", "./app", "jit", env={"JIT_NAME": "JS:*run app.js:3"}).stdout)
    host.run("rm", f"/tmp/perf-{pid}.map")
    stack = host.json("script").events[0]["stack"]
    assert [frame["symbol"] for frame in stack[:3]] == ["JS:*run app.js:3", "run_generated_code", "main"]
    assert stack[0]["dso"] == f"/tmp/perf-{pid}.map"
    assert "run_generated_code" in host.run("perf", "script", "-i", "perf.data").stdout


@pytest.mark.arch("x86_64")
@pytest.mark.parametrize("has_dump", [True, False])
def test_generated_code_is_named_by_a_jitdump_or_gets_advice(host, has_dump):
    host.probelet("record", "-e", "cpu-clock:u", "--", "/usr/bin/python3", ROOT / "tests/programs/jitdump.py",
                  int(has_dump))
    host.sh("rm -f jit-*.dump")
    result = host.probelet("report", "--sort", "symbol")
    assert result.lines[2].split()[-1] == ("moved_loop" if has_dump else "[unknown]")
    assert ("start node with --perf-basic-prof" in result.stderr) == (not has_dump)


@pytest.mark.arch("x86_64")
def test_minidebuginfo_names_a_stripped_program(host, app):
    host.sh("objcopy --only-keep-debug app mini; objcopy -S -K leaf -K middle -K main mini; xz mini; strip app;"
            "objcopy --add-section .gnu_debugdata=mini.xz app; rm mini.xz")
    host.probelet("record", "-g", *FAULTS, "--", "./app", "faults", "./libstacks.so")
    assert [names(event) for event in host.json("script").events[:2]] == OWN


@pytest.mark.arch("x86_64")
def test_debuginfod_gives_what_is_missing(host, app):
    build_id = host.run("readelf", "-n", app).stdout.split("Build ID: ")[1].split()[0]
    served = f"server/buildid/{build_id}"
    host.sh(f"mkdir -p {served}; objcopy --only-keep-debug app {served}/debuginfo; strip app;"
            f"cp app {served}/executable")
    host.probelet("record", "-g", *FAULTS, "--", "./app", "faults", "./libstacks.so")
    host.run("rm", app)
    assert names(host.json("script").events[0]) == ()
    output = host.json("script", "--lines", env={"DEBUGINFOD_URLS": f"file://{host.folder}/server",
                                                 "DEBUGINFOD_CACHE_PATH": host.folder / "fetched"})
    assert names(output.events[0]) == OWN[0] and output.events[0]["stack"][0]["file"].endswith("stacks.c")


def test_a_sample_has_its_symbol_without_a_stack(host, app):
    host.probelet("record", *FAULTS, "--", "./app", "faults", "./libstacks.so")
    assert [event["symbol"] for event in host.json("script").events] == ["leaf", "library_leaf", "leaf"]


def test_the_vdso_has_symbols(host, app):
    host.probelet("record", "-g", "-e", "cpu-clock:u", "-c", "200000", "--", "./app", "vdso", "100")
    tops = Counter(event["stack"][0].get("symbol") for event in host.json("script").events
                   if event["stack"][0].get("dso") == "[vdso]")
    assert "clock_gettime" in tops.most_common(1)[0][0]


def test_files_of_a_mount_namespace_resolve_after_it_has_gone(host, app, workload, tmp_path):
    """The program ends at once. Its shell stays until the recorder has been seen to read that far."""
    (tmp_path / "inside").mkdir()
    shutil.copy(workload("stacks_rebuilt"), tmp_path / "inside/app")
    env = {"XDG_CACHE_HOME": tmp_path / "cache"}
    host.probelet("record", "-g", *FAULTS, "--", "unshare", "-m", "sh", "-ec", """
        mount -t tmpfs none inside; cp app inside
        inside/app faults ./libstacks.so
        until grep -q "$PWD/libstacks.so" perf.data; do sleep 0.05; done
    """, env=env)
    assert [names(event) for event in host.json("script", env=env).events[:2]] == OWN


def test_the_kernels_names_are_cached_for_one_boot(host, tmp_path):
    host.sh("probelet record -g -e kmem:kmalloc -- ls /proc/self/fd")
    env = {"XDG_CACHE_HOME": tmp_path / "cache"}
    uncached = host.probelet("script", env={"XDG_CACHE_HOME": "/dev/null"}).stdout
    name = re.search(r"^\tffff\w+ (\w+)\+", uncached, re.MULTILINE)[1]
    assert host.sh("ulimit -f 8; probelet script | wc -c", env=env).lines == [str(len(uncached))]
    assert host.probelet("script", env=env).stdout == host.probelet("script", env=env).stdout == uncached
    entry, = (tmp_path / "cache/probelet").iterdir()

    def printed_with(contents):
        entry.write_bytes(contents + zlib.crc32(entry.name.encode() + contents).to_bytes(4, "little"))
        return host.probelet("script", env=env).stdout

    renamed = entry.read_bytes()[:-4].replace(f"\0{name}\0".encode(), f"\0{name.upper()}\0".encode())
    assert printed_with(renamed) == uncached.replace(f" {name}+", f" {name.upper()}+") != uncached
    assert printed_with(b"another boot" + renamed[12:]) == printed_with(renamed[:1000]) == uncached


def test_script_events_have_kernel_and_user_stacks(machine, compiled, app):
    """At a function's first instruction its caller's frame pointer is still in place, so the stack must be mended."""
    program = compiled("""
        #include <probelet.h>
        EVENT(fault) { u64 address; };
        EVENT(call) { int unused; };
        #ifdef __TARGET_ARCH_x86
        TRACEPOINT(exceptions, page_fault_user) { if (args->address >> 28 == 2) emit(fault, .address = args->address); }
        #else
        KPROBE(handle_mm_fault, void *area, u64 address) { if (address >> 28 == 2) emit(fault, .address = address); }
        #endif
        UPROBE("./libstacks.so", library_leaf) { emit(call); }
        UPROBE("./libstacks.so", library_entry) { emit(call); }
    """)
    machine.probelet("record", "-g", "-e", program, "--", "./app", "faults", "./libstacks.so")
    own, outer, inner, library, _ = machine.json("script").events
    assert [names(own), names(library)] == OWN
    kernel = [frame["symbol"] for frame in own["stack"] if frame["dso"] == "[kernel.kallsyms]"]
    assert kernel[-2:] == {"x86_64": ["exc_page_fault", "asm_exc_page_fault"],
                           "aarch64": ["el0t_64_sync_handler", "el0t_64_sync"]}[machine.arch]
    assert [names(outer), names(inner)] == [OWN[1][1:], OWN[1]]


def up_to_main(stack):
    symbols = [frame["symbol"] for frame in stack if frame["dso"] != "[kernel.kallsyms]"]
    return symbols[:symbols.index("main") + 1]


def leaf_stacks(leaf):
    return [[leaf, caller, "visit_leaves", "main"] for caller in ("first_caller", "second_caller")]


@pytest.mark.arch("aarch64")
def test_a_sample_in_a_leaf_has_the_caller_from_the_link_register(guest, native):
    """The host reads the same from a recording of arm64."""
    expected = [*leaf_stacks("frameless"), ["visit_leaves", "main"]]
    guest.probelet("record", "-g", *FAULTS, "--", "stacks", "leaves")
    for reader in guest, native:
        assert [up_to_main(event["stack"]) for event in reader.json("script").events] == expected


@pytest.mark.arch("aarch64")
def test_a_scripts_stacks_have_the_caller_of_a_leaf(guest, compiled):
    """The C library's syscall() is a leaf. The two calls differ in nothing but the link register."""
    program = compiled("""
        #include <probelet.h>
        EVENT(call) { int unused; };
        COUNTS(calls, as_stack);
        SYSCALL_ENTER(getpgid) { emit(call); count_add(calls, user_stack(), 1); }
    """)
    output = guest.json("run", "-g", program, "--", "stacks", "leaves")
    assert [up_to_main(event["stack"]) for event in output.events] == leaf_stacks("syscall")
    assert sorted(up_to_main(row["key"]) for row in output.maps["calls"]["entries"]) == leaf_stacks("syscall")
    traced = guest.json("trace", "-g", "-e", "getpgid", "stacks", "leaves")
    assert [up_to_main(event["stack"]) for event in traced.events[:2]] == leaf_stacks("syscall")


OWN_FRAMES = """
    #include <probelet.h>
    EVENT(hit) { int way; };
    struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 4096); } ring SEC(".maps");
    COUNTS(stacks, as_stack);
    static __attribute__((noinline)) void from_function(void) { emit(hit, .way = 2); }
    %s
    {
        count_add(stacks, kernel_stack(), 1);
        emit(hit, .way = 1);
        from_function();
        bpf_ringbuf_output(&ring, &(int){ 3 }, sizeof(int), 0);
    }
"""


def first_kernel_frames(machine, compiled, probe):
    """The two innermost functions of each stack that the probe takes, in each way that there is."""
    output = machine.json("run", "-g", compiled(OWN_FRAMES % probe), "--", "true")
    stacks = [event["stack"] for event in output.events] + [row["key"] for row in output.maps["stacks"]["entries"]]
    assert len(stacks) == 4
    return {tuple(frame["symbol"] for frame in stack[:2]) for stack in stacks}


@pytest.mark.arch("x86_64")
def test_a_raw_tracepoints_stack_starts_in_the_kernels_own_code(machine, compiled):
    (first, second), = first_kernel_frames(machine, compiled, "RAW_TRACEPOINT(sched_process_exit)")
    assert first == "do_exit" or (first, second) == ("__traceiter_sched_process_exit", "do_exit")


@pytest.mark.arch("x86_64")
def test_a_trampolines_stack_starts_in_the_probed_function(guest, compiled):
    assert first_kernel_frames(guest, compiled, "KPROBE(do_exit)") == {("do_exit", "do_group_exit")}
