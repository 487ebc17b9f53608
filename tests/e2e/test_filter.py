"""--filter against the real kernel. touch_pages says which faults it makes."""
import re
from collections import Counter

import pytest
from rig import ROOT

BASE = 0x200000000000
OURS = f"addr >= {BASE:#x}, addr < {BASE + 64 * 4096:#x}"
PAGE = f"#define PAGE(addr) (((addr) - {BASE:#x}) / 4096)\n"
IN_C = "#include <probelet.h>\n" + PAGE
PLAIN = PAGE + """
    #include <vmlinux.h>
    #include <bpf/bpf_helpers.h>
    #include <bpf/bpf_core_read.h>
    char licence[] SEC("license") = "GPL";
"""
# 6.12 takes the host's paths.
host_and_oldest = pytest.mark.parametrize("machine", ["host", "6.1"], indirect=True)


def places(*pages):
    return [BASE + page * 4097 for span in pages for page in span]


def record_faults(machine, filters, wrapper=()):
    """Records the same faults once for each filter, and once with none. Gives the messages."""
    events = [word for name, tests in {"all": [], **filters}.items()
              for word in ["-e", f"page-faults/name={name}/", *(w for test in tests for w in ("--filter", test))]]
    run = machine.run(*wrapper, "probelet", "record", "-c", 1, "-d", *events, "--", "touch_pages")
    return run.stderr


def assert_kept(host, wanted, by_event=True):
    """Each event kept the wanted addresses, and kept and filtered add up to the total."""
    output = host.json("script")
    samples = [(event["event"], int(event["addr"], 16)) for event in output.events]
    known = [0, *places(range(64))]
    total = len(known) + sum(address not in known for _, address in samples)
    assert output.summary["lost"] == 0
    assert len(samples) + output.summary["filtered"] == total * (len(wanted) + 1)
    assert sorted(address for _, address in samples if address in known) == sorted(sum(wanted.values(), known))
    if by_event:
        assert {name: sorted(address for event, address in samples if event == name) for name in wanted} == wanted


def test_exactly_the_expected_faults_by_expression_and_in_c(machine, host, compiled, workload):
    odd = compiled(IN_C + "SAMPLE_FILTER(odd) { return PAGE(sample->addr) < 64 && PAGE(sample->addr) % 2; }", "odd")
    two = compiled(IN_C + """
        PARAM(u64, first, 0, "The first page to keep");
        SAMPLE_FILTER(late) { return PAGE(sample->addr) >= first; }
        SAMPLE_FILTER(rest) {
            return sample->attr.type == 1 && sample->attr.config == 2 && sample->period == 1 && sample->uid == 0 &&
                   sample->pid == current_pid() && sample->cpu == bpf_get_smp_processor_id() && sample->comm[5] == 'e';
        }""", "two")
    weak = compiled(PLAIN + """
        void *bpf_cast_to_kern_ctx(void *) __ksym __weak;
        SEC("perf_event") int keep(volatile struct bpf_perf_event_data *ctx) {
            u64 page = PAGE(ctx->addr);
            if (!bpf_cast_to_kern_ctx)
                return page == 1;
            struct bpf_perf_event_data_kern *whole = bpf_cast_to_kern_ctx((void *)ctx);
            return PAGE(whole->data->addr) == 2;
        }""", "weak")
    inner = compiled(PLAIN + """
        SEC("perf_event") int keep(struct bpf_perf_event_data_kern *ctx) {
            struct perf_event *event = ctx->event;
            return BPF_CORE_READ(event, attr.config) == 2 && PAGE(BPF_CORE_READ(ctx, data, addr)) == 3;
        }""", "inner")
    profile = compiled(ROOT / "examples/request_profile.c", "profile") if machine.is_guest else "request_profile"
    filters = {
        "range": [f"addr>={BASE + 4 * 4096:#x}&&addr<{BASE + 56 * 4096:#x}"],
        "perf": [f"addr == {BASE:#x} || addr == {BASE + 4097:#x}, addr & 1"],
        "null": ["addr < 4k"],
        "child": [OURS, "comm ~ '*er-[0-9]', uid == 0, attr.type == software, period == 1"],
        "sized": [f"{OURS}, !(addr & 3) && code_pgsz >= 4k && time > 0 || addr == {BASE + 4097:#x}"],
        "odd": [odd],
        "chain": ["addr & 2", odd, f"{two}/first=56/"],
        "weak": ["addr != 0", weak],
        "inner": ["addr != 0", inner],
        "requests": [OURS, f"{profile}/file='{workload('touch_pages')}',function=handle_request/"],
    }
    said = record_faults(machine, filters)
    unsized = range(32, 48) if machine.arch == "aarch64" else []  # see the next test
    wanted = {
        "range": places(range(4, 56)),
        "perf": places([1]),
        "null": [0],
        "child": places(range(48, 64)),
        "sized": places([0, 1], (page for page in range(4, 64, 4) if page not in unsized)),
        "odd": places(range(1, 64, 2)),
        "chain": places([59, 63]),
        "weak": places([1 if machine.kernel == "6.1" else 2]),
        "inner": places([3]),
        "requests": places(range(16, 32)),
    }
    # Linux 6.12 and 7.2 give all the samples of one software hit the id of the same event.
    assert_kept(host, wanted, by_event=machine.kernel not in ("6.12", "sid"))
    assert said.count("in user space") == (machine.kernel == "6.1")
    stock = host.run("perf", "report", "--stdio", "-i", "perf.data")
    assert "Total Lost Samples: 0\n" in stock.stdout and "lost" not in stock.stderr.lower()


@pytest.mark.arch("aarch64")
def test_arm64_gives_no_page_size_for_the_kernels_code(guest, host):
    """The kernel looks for it in the task's page tables, which hold only user addresses there."""
    guest.probelet("record", "-e", "page-faults", "-c", 1, "-d", "--code-page-size", "touch_pages")
    rows = map(str.split, host.run("perf", "script", "-i", "perf.data", "-F", "addr,code_page_size").lines)
    sizes = {int(address, 16): size for address, size in rows}
    assert [sizes[address] for address in places(range(64))] == ["4K"] * 32 + ["N/A"] * 16 + ["4K"] * 16


def test_generated_code_agrees_with_the_evaluator(machine):
    options = [] if machine.is_guest else ["-m", "slow"]
    result = machine.run(machine.target.build / "tests/test_filter_kernel", *options)
    assert len(re.findall(r"^ok \d+ \S+$", result.stdout, re.MULTILINE)) == 4


def test_symbols_and_files_live_and_offline(host):
    tests = {
        "symbol": f"{OURS}, ip in symbol(outside)",
        "neither": f"{OURS}, !(ip in symbol(out*) || ip in file([kernel.kallsyms]))",
        "file": f"{OURS}, ip in file(touch_p*), comm != touch_pages",
    }
    wanted = {"symbol": places(range(32)), "neither": places(range(48, 64)), "file": places(range(48, 64))}
    said = record_faults(host, {name: [test] for name, test in tests.items()})
    assert_kept(host, wanted)
    assert said.count("in user space") == 1
    for name, test in tests.items():
        offline = host.json("script", "--filter", test, "--filter", "event == all")
        assert sorted(int(event["addr"], 16) for event in offline.events) == wanted[name]


def test_kernel_symbols_are_tested_in_the_kernel(host):
    host.probelet("record", "-e", "page-faults:k", "-c", 1, "--filter", OURS, "-g", "--", "touch_pages")
    (symbol, count), = Counter(event["stack"][0]["symbol"] for event in host.json("script").events).items()
    assert count == 16
    for test, kept in (f"ip in symbol({symbol})", 16), (f"!ip in symbol({symbol})", 0), ("ip in file(*kernel*)", 16):
        run = host.probelet("record", "-e", "page-faults:k", "-c", 1, "--filter", f"{OURS}, {test}", "touch_pages")
        assert "user space" not in run.stderr
        assert host.json("script").summary["events"] == kept


def test_c_sees_what_the_record_holds(host, script):
    source = script(IN_C + """
        EVENT(seen) {
            u64 ip, time, addr, mem_op, weight, count, raw_size, depth, past, regs_ip, word;
            u64 chain[3]; u32 pid, tid, cpu, raw; bool has_raw, has_more;
        };
        SAMPLE_FILTER(all) {
            static struct pt_regs regs;
            u32 more = 1;
            if (PAGE(sample->addr) >= 16)
                return false;
            struct seen *seen = scratch(seen);
            seen->ip = sample->ip, seen->time = sample->time, seen->addr = sample->addr, seen->count = sample->count;
            seen->pid = sample->pid, seen->tid = sample->tid, seen->cpu = sample->cpu, seen->mem_op = sample->mem_op;
            seen->weight = sample->weight + sample->ins_lat, seen->raw_size = sample->raw_size;
            seen->depth = sample->callchain_count, seen->past = sample_callchain(sample, sample->callchain_count);
            for (int i = 0; i < 3; i++)
                seen->chain[i] = sample_callchain(sample, i);
            seen->has_raw = sample_raw(sample, 0, &seen->raw), seen->has_more = sample_raw(sample, 1, &more) || more;
            if (sample_regs(sample, &regs))
                seen->regs_ip = PT_REGS_IP(&regs);
            if (sample_user_regs(sample, &regs) && sample_user_stack(sample, 0, &seen->word))
                bpf_probe_read_user(&seen->past, 8, (void *)PT_REGS_SP(&regs)), seen->past -= seen->word;
            submit(seen, seen);
            return true;
        }""")
    host.probelet("record", "-e", "page-faults", "-c", 1, "-i", "--filter", source, "--", "touch_pages")
    output = host.json("script")
    samples, seen = [event for event in output.events if event["event"] == "page-faults"], output.fields("seen")
    assert [int(sample["addr"], 16) for sample in samples] == [fields["addr"] for fields in seen] == places(range(16))
    # A stack leaves out the zeros that a chain may pick up below main(), where libc keeps no frame pointers.
    depths = re.findall(r"FP chain: nr:(\d+)", host.run("perf", "script", "-i", "perf.data", "-D").stdout)
    assert [fields["depth"] for fields in seen] == list(map(int, depths))
    for sample, fields in zip(samples, seen):
        stack = [int(frame["ip"], 16) for frame in sample["stack"]]
        assert all(fields[name] == sample[name] for name in ("time", "pid", "tid", "cpu"))
        assert fields["ip"] == fields["regs_ip"] == int(sample["ip"], 16)
        assert (fields["chain"], fields["past"]) == ([2**64 - 512, *stack[:2]], 0)
        assert (fields["mem_op"], fields["weight"], fields["count"] > 0, fields["word"] != 0) == (1, 0, True, True)
        assert (fields["raw_size"], fields["has_raw"], fields["has_more"]) == (0, False, False)


@pytest.mark.parametrize("guest", ["6.1"], indirect=True)
def test_a_field_that_the_kernel_cannot_give_is_an_error(guest, compiled):
    physical = compiled(IN_C + "SAMPLE_FILTER(f) { return sample->phys_addr == 0; }")
    run = guest.probelet("record", "-e", "page-faults", "--filter", physical, "--", "touch", "ran", check=False)
    assert run.status == 1 and "sample->phys_addr" in run.stderr and "bpf_cast_to_kern_ctx" in run.stderr
    assert not (guest.folder / "ran").exists() and not (guest.folder / "perf.data").exists()


@host_and_oldest
def test_tracepoints_and_script_events(machine, host, compiled):
    opens = compiled("""
        #include <probelet.h>
        EVENT(opened) { int flags; STRING(path, 64); };
        SYSCALL_ENTER(openat, int folder, const char *path, int flags) {
            struct opened event = { .flags = flags };
            read_user_str(event.path, path);
            submit(opened, &event);
            print("opens %s", event.path);
        }""")
    raw = compiled(IN_C + """
        SAMPLE_FILTER(read) { u64 buffer; return !sample_raw(sample, 24, &buffer) || PAGE(buffer) % 2; }
        SAMPLE_FILTER(bounds) {
            u8 byte;
            return sample_raw(sample, sample->raw_size - 1, &byte) && !sample_raw(sample, sample->raw_size, &byte) &&
                   !sample_raw(sample, 7, &byte) && sample->pid == current_pid() && sample->comm[0] == 't';
        }""", "raw")
    machine.probelet("record", "-e", opens, "--filter", "path ~ '/dev/*' && flags == 0 || text == 'opens /dev/zero'",
                     "-e", "syscalls:sys_enter_read", "--filter", "count == 1 && fd > 2, comm == touch_pages",
                     "--filter", raw, "-e", "sched:sched_process_exec", "--filter", "filename ~ '*/touch_*'",
                     "-e", "syscalls:sys_enter_read/name=all/", "-e", "syscalls:sys_enter_openat", "--", "touch_pages")
    output = host.json("script")
    counts = Counter(event["event"] for event in output.events)
    assert output.fields("opened") == [{"flags": 0, "path": "/dev/zero"}]
    assert output.fields("print") == [{"text": "opens /dev/zero"}]
    assert counts["sched:sched_process_exec"] == 1
    assert [int(str(fields["buf"]), 0) for fields in output.fields("sys_enter_read")] == places(range(33, 48, 2))
    assert output.summary["filtered"] == counts["all"] - 8 + 2 * (counts["syscalls:sys_enter_openat"] - 1)


@host_and_oldest
def test_pids_are_those_of_probelets_namespace(machine, host, compiled):
    by_pid = compiled(IN_C + "SAMPLE_FILTER(f) { return sample->pid < 10 && sample->tid % 2; }")
    filters = {"even": [OURS, "pid < 10, !tid & 1"], "odd": [OURS, by_pid]}
    record_faults(machine, filters, wrapper=["unshare", "-pf", "--mount-proc"])
    child, = {event["pid"] for event in host.json("script").events if event["comm"] == "toucher-1"}
    parents, childs = places(range(48)), places(range(48, 64))
    assert_kept(host, {"even": parents if child % 2 else childs, "odd": childs if child % 2 else parents})


def test_a_target_in_its_own_pid_namespace(host):
    host.probelet("record", "-e", "page-faults", "-c", 1, "--filter", f"{OURS}, pid > 2",
                  "--", "unshare", "-pf", "touch_pages")
    assert host.json("script").summary["events"] == 64


@pytest.mark.parametrize("guest", ["6.12"], indirect=True)
def test_a_plain_program_follows_the_kernels_context(guest, host, compiled):
    direct = compiled(PLAIN + """
        SEC("perf_event") int keep(struct bpf_perf_event_data_kern *ctx) {
            return ctx->event->attr.config == 2 && PAGE(ctx->data->addr) < 5;
        }""")
    guest.probelet("record", "-e", "page-faults", "-c", 1, "-d", "--filter", direct, "touch_pages")
    assert [int(event["addr"], 16) for event in host.json("script").events] == places(range(5))


def test_cgroups(guest, host):
    """Samples name a cgroup only once it has a controller, so the first run has to ask the task."""
    guest.sh(f"""
        top=/sys/fs/cgroup
        mkdir $top/outer
        trap 'rmdir $top/outer; echo -pids >$top/cgroup.subtree_control' EXIT
        work="touch_pages; echo 0 >$top/outer/cgroup.procs; touch_pages"
        probelet record -o bare.data -c 1 -e page-faults --filter '{OURS}, cgroup == /outer' -- sh -c "$work"
        echo +pids >$top/cgroup.subtree_control
        probelet record -c 1 -d --all-cgroups -e minor-faults/name=all/ \\
            -e page-faults/name=inside/ --filter '{OURS}, cgroup == /outer' \\
            -e syscalls:sys_enter_read --filter 'count == 1, cgroup == outer' -- sh -c "$work"
    """)
    assert host.json("script", "-i", "bare.data").summary["events"] == 64
    counts = Counter(event["event"] for event in host.json("script").events)
    assert (counts["inside"], counts["syscalls:sys_enter_read"]) == (64, 16)
    for test in "cgroup == /outer", "cgroup != /outer":
        assert host.json("script", "--filter", f"event == all, {OURS}, {test}").summary["events"] == 64


def test_without_bpf_rights_the_recording_is_the_same(host):
    filters = {"range": [OURS, "comm == touch_pages"]}
    said = record_faults(host, filters, wrapper=["setpriv", "--bounding-set=-bpf,-sys_admin"])
    assert_kept(host, {"range": places(range(48))})
    assert said.count("in user space") == 1


def test_mistakes_stop_the_run(host, script):
    no_filter = script("#include <probelet.h>\nSYSCALL_ENTER(getpgid) { print(\"x\"); }", "none")
    keep = script(IN_C + "EVENT(e) { int n; };\nSAMPLE_FILTER(f) { return true; }", "keep")
    for event, test, words in [
        ("page-faults", "adr > 1", "adr > 1\n"),
        ("page-faults", "mem_lvl == load", "a constant of mem_op"),
        ("page-faults", "(" * 33 + "pid > 1" + ")" * 33, "at most 32 deep"),
        ("page-faults", "uid == 0 || ip in symbol(main)", "only in the kernel"),
        ("page-faults", no_filter, "neither a SAMPLE_FILTER"),
        ("syscalls:sys_enter_read", "cuont > 1", "did you mean 'count'"),
        ("syscalls:sys_enter_read", "phys_addr > 1", "a term of sampled events"),
        (no_filter, keep, "is a script's"),
        (keep, f"{keep}/n=1/", "already loaded"),
    ]:
        run = host.probelet("record", "-e", event, "--filter", test, "--", "touch", "ran", check=False)
        assert (run.status, words in run.stderr) == (2, True), run.stderr
    counting = script(IN_C + "SAMPLE_FILTER(f) { return sample->count > 5; }", "counting")
    for event, words in ("page-faults", "add -i"), ("syscalls:sys_enter_read", "only a sampled event"):
        run = host.probelet("record", "-e", event, "--filter", counting, "--", "touch", "ran", check=False)
        assert (run.status, words in run.stderr) == (1, True), run.stderr
    unused = host.probelet("record", "-e", keep, "-e", "page-faults", "--", "touch", "ran", check=False)
    assert unused.status and "--filter" in unused.stderr
    assert not (host.folder / "ran").exists()


def test_offline_commands_on_a_recording_of_perfs(host):
    host.run("perf", "record", "-e", "page-faults", "-c", 1, "-d", "--no-buildid-cache", "touch_pages")
    total = host.json("script").summary["events"]
    test = f"{OURS}, comm ~ toucher*, mem_op == na"
    summary = host.json("script", "--filter", test).summary
    assert (summary["events"], summary["filtered"]) == (16, total - 16)
    folded, = host.probelet("report", "--folded", "--filter", test).lines
    assert folded.endswith("in_child 16")
    host.probelet("convert", "--to-json", "out.json", "--filter", test)
    assert (host.folder / "out.json").read_text().count('"timestamp"') == 16
    for lacking, words in ("phys_addr > 0", "--phys-data"), ("uid == 0", "no 'uid'"), ("f.c", "only record"):
        run = host.probelet("script", "--filter", lacking, check=False)
        assert (run.status, run.stdout, words in run.stderr) == (2, "", True), run.stderr
