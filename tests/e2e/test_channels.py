"""Map terms, bpf-output events, and the channels of ordinary libbpf programs."""
import pytest

ARRAYS = """
    struct bpf_map_def SEC("maps") old = {
        .type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = 2, .max_entries = 10,
    };
    struct { __uint(type, BPF_MAP_TYPE_ARRAY); __uint(max_entries, 10); __type(key, u32); __type(value, int); }
        new SEC(".maps");
    struct { __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); __uint(key_size, 4); __uint(value_size, 4); }
        out SEC(".maps");
    HASH(_seen, u32, u32, 4);
    EVENT(slot) { u32 index; u16 old; int new; };

    SYSCALL_ENTER(getpgid, int pid, u32 index)
    {
        u32 key = index;
        u16 *a = bpf_map_lookup_elem(&old, &key);
        int *b = bpf_map_lookup_elem(&new, &key);

        if (a && b)
            emit(slot, .index = index, .old = *a, .new = *b);
    }
"""


@pytest.mark.parametrize("prefix", ["maps.", "maps:", "map:"])
def test_value_sets_exactly_its_slots(host, compiled, prefix):
    terms = f"{prefix}old.value[0,3...5,7]=1234,{prefix}new.value[all]=9,{prefix}new.value[0,3...5,7]=1234"
    slots = host.json("run", f"{compiled(ARRAYS)}/{terms}/", "--", "values", "numbers", *range(10)).fields("slot")
    chosen = {0, 3, 4, 5, 7}
    assert slots == [
        {"index": i, "old": 1234 if i in chosen else 0, "new": 1234 if i in chosen else 9} for i in range(10)]


def test_a_bad_term_is_refused_with_a_caret(host, compiled):
    built = compiled(ARRAYS)
    for term, marked, complaint in [
        ("map:old.value[0,3...10]=1", "3...10", "index 10 is past the end of 'old', which has 10 slots"),
        ("map:old.value=65536", "65536", "does not fit in the 2-byte values"),
        ("map:new.value=2147483648", "2147483648", "hold up to 2147483647"),
        ("map:olt.value=1", "olt", "did you mean 'old'"),
        ("map:_seen.value=1", "_seen", "is not an array"),
        ("map:old.event=evt", "old", "neither a perf event array nor a ring buffer"),
        ("map:out.event=evy", "evy", "did you mean 'evt'"),
        ("map:out.type=slott", "slott", "did you mean 'slot'"),
    ]:
        result = host.probelet("record", "-e", "bpf-output/name=evt/", "-e", f"./{built.name}/{term}/", "true",
                               check=False)
        text, carets = result.stderr.splitlines()[:2]
        assert result.status == 2 and complaint in result.stderr, result.stderr
        assert text[carets.index("^"):len(carets)] == marked
    assert not (host.folder / "perf.data").exists()


SENDER = """
    struct bpf_map_def SEC("maps") channel = {
        .type = BPF_MAP_TYPE_PERF_EVENT_ARRAY, .key_size = 4, .value_size = 4, .max_entries = 64,
    };

    SEC("tp/syscalls/sys_enter_getpgid")
    int send(void *ctx)
    {
        char text[] = "sent";

        bpf_perf_event_output(ctx, &channel, BPF_F_CURRENT_CPU, text, sizeof(text));
        return 0;
    }
"""


def test_bpf_output_from_threads_without_all_cpus(machine, compiled):
    script = f"{compiled(SENDER)}/map:channel.event=evt/"
    for event, name in [("evt=bpf-output/no-inherit/",) * 2, ("bpf-output/no-inherit,name=evt/", "evt")]:
        machine.probelet("record", "-e", event, "-e", script, "--", "getpgid_loop", 50, 2)
        events = machine.json("script").events
        assert sorted((one["event"], one["cpu"], one["text"]) for one in events) == [
            (name, cpu, "sent") for cpu in (0, 1) for _ in range(50)]
    assert machine.run("perf", "script", "-i", "perf.data").stdout.count('BPF string: "sent"') == 100


def test_slots_are_cpu_numbers_and_an_empty_one_loses_its_records(host, compiled):
    built = compiled(SENDER)
    events = ["-e", "bpf-output/name=evt/", "-e"]
    host.probelet("record", "-C", 1, *events, f"{built}/map:channel.event[1]=evt/", "--", "getpgid_loop", 50, 2)
    assert [event["cpu"] for event in host.json("script").events] == [1] * 50
    result = host.probelet("record", *events, f"{built}/map:channel.event[1]=evt/", "--", "getpgid_loop", 50, 2)
    assert "'channel': 50 records were lost, because their slot has no event" in result.stderr
    summary = host.json("script").summary
    assert (summary["events"], summary["lost"]) == (50, 50)


def test_a_counter_is_read_through_a_map(machine, compiled):
    reader = compiled("""
        struct bpf_map_def SEC("maps") faults = {
            .type = BPF_MAP_TYPE_PERF_EVENT_ARRAY, .key_size = 4, .value_size = 4, .max_entries = 64,
        };
        EVENT(count) { s64 value; };
        SYSCALL_ENTER(getpgid) { emit(count, .value = bpf_perf_event_read(&faults, BPF_F_CURRENT_CPU)); }
    """)
    machine.probelet("record", "-e", "syscalls:sys_exit_getpgid/no-inherit,name=exits/", "-e",
                     f"{reader}/map:faults.event=exits/", "--", "taskset", 1, "marks", "count", 4)
    assert machine.json("script").fields("count") == [{"value": n} for n in range(4)]


LIBBPF = """
    #include "vmlinux.h"
    #include <bpf/bpf_helpers.h>
    #include <bpf/bpf_core_read.h>
    #include <bpf/bpf_tracing.h>

    struct call { u32 mark; bool is_self; char comm[16]; };
    struct call *unused;
    const volatile u32 skipped = 0;
    u64 calls;

    struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 1 << 24); } reserved SEC(".maps");
    struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 1 << 24); } copied SEC(".maps");
    struct { __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); __uint(key_size, 4); __uint(value_size, 4); }
        array SEC(".maps");
    struct {
        __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 8); __type(key, u32); __type(value, struct call);
        __uint(pinning, LIBBPF_PIN_BY_NAME);
    } last SEC(".maps");

    #ifdef __TARGET_ARCH_x86
    #define GETPGID 121
    #else
    #define GETPGID 155
    #endif

    SEC("tp_btf/sys_enter")
    int BPF_PROG(enter, struct pt_regs *regs, long id)
    {
        struct task_struct *task = (void *)bpf_get_current_task();
        struct call *call;
        u32 mark = PT_REGS_PARM1_CORE(regs);

        if (id != GETPGID || !(call = bpf_ringbuf_reserve(&reserved, sizeof(*call), 0)))
            return 0;
        if (mark == skipped) {
            bpf_ringbuf_discard(call, 0);
            return 0;
        }
        calls++;
        call->mark = mark;
        call->is_self = BPF_CORE_READ(task, pid) == (u32)bpf_get_current_pid_tgid();
        bpf_get_current_comm(call->comm, sizeof(call->comm));
        bpf_map_update_elem(&last, &mark, call, BPF_ANY);
        bpf_ringbuf_submit(call, 0);
        return 0;
    }

    SEC("tracepoint/syscalls/sys_enter_getpgid")
    int classic(struct trace_event_raw_sys_enter *ctx)
    {
        u32 mark = ctx->args[0];

        bpf_ringbuf_output(&copied, &mark, sizeof(mark), 0);
        bpf_perf_event_output(ctx, &array, BPF_F_CURRENT_CPU, &mark, sizeof(mark));
        return 0;
    }

    char LICENSE[] SEC("license") = "GPL";
"""


def test_a_libbpf_program_runs_with_no_loader(machine, compiled):
    script = f"{compiled(LIBBPF)}/skipped=2,map:reserved.type=call,map:array.type=call/"
    output = machine.json("run", "--map-dump", script, "--", "marks", "count", 3)
    calls = [{"mark": mark, "is_self": True, "comm": "marks"} for mark in (1, 3)]
    assert output.fields("reserved") == calls
    assert output.fields("array") == [{"mark": mark, "is_self": False, "comm": ""} for mark in (1, 2, 3)]
    assert [event["raw"] for event in output.events if event["event"] == "test:copied"] == [
        "01000000", "02000000", "03000000"]
    assert {event["comm"] for event in output.events} == {"marks"}
    assert output.maps["last"]["entries"] == [{"key": call["mark"], "value": call} for call in calls]
    assert output.maps[".bss"]["value"]["calls"] == 2


def test_a_ring_buffer_counts_what_does_not_fit(host, compiled):
    summary = host.json("run", "-m", 1, compiled(LIBBPF), "--", "marks", "frozen", 1000).summary
    assert summary["lost"] > 0 and summary["events"] + summary["lost"] == 3000


def test_a_tail_call_reaches_its_wrapped_program(host, script):
    chain = script("""
        #include <probelet.h>
        SEC("raw_tp") int second(void *ctx) { print("second"); return 0; }
        struct {
            __uint(type, BPF_MAP_TYPE_PROG_ARRAY); __uint(max_entries, 2); __uint(key_size, 4);
            __array(values, int (void *));
        } steps SEC(".maps") = { .values = { [1] = second } };
        SEC("raw_tp/sys_enter") int first(u64 *ctx)
        {
            if (ctx[1] == 121) {
                print("first");
                bpf_tail_call(ctx, &steps, 1);
                print("not reached");
            }
            return 0;
        }
    """)
    assert host.probelet("run", chain, "--", "marks", "count", 1).lines == ["first", "second"]


def test_printk_is_shown_with_its_flag(guest, compiled):
    printer = compiled('#include <probelet.h>\nSYSCALL_ENTER(getpgid, int n) { bpf_printk("mark %d\\n", n); }')
    assert guest.probelet("run", "--printk", printer, "--", "marks", "count", 2).lines == ["mark 1", "mark 2"]
