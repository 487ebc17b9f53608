"""probelet as the loader of a libbpf program: its events' types, its choice of programs, and the terms."""
import re
import struct
import textwrap

import pytest

import probelet

HEAD = """
    #include <vmlinux.h>
    #include <bpf/bpf_helpers.h>
    #include <bpf/bpf_tracing.h>

    char LICENSE[] SEC("license") = "GPL";

    #define MAP(name, kind, ...) struct { __uint(type, BPF_MAP_TYPE_##kind); __VA_ARGS__ } name SEC(".maps")
    #define TABLE(name, kind, size, key_type, value_type) \\
        MAP(name, kind, __uint(max_entries, size); __type(key, key_type); __type(value, value_type);)
    #define RING(name) MAP(name, RINGBUF, __uint(max_entries, 65536);)
    #define OUTPUT(name) MAP(name, PERF_EVENT_ARRAY)
    #define ON_CALL(name) SEC("tp/syscalls/sys_enter_getpgid") int name(struct syscall_trace_enter *ctx)
    #define SEND(map, data, size) bpf_perf_event_output(ctx, &map, BPF_F_CURRENT_CPU, data, size)
"""


@pytest.fixture
def tool(compiled):
    return lambda source, *flags: compiled(textwrap.dedent(HEAD) + textwrap.dedent(source), "test", *flags)


def entries(output, name):
    return {entry["key"]: entry["value"] for entry in output.maps[name]["entries"]}


SENDERS = """
    struct on_stack { int number; short small; char name[6]; };
    struct decoy { int a, b, c; };
    struct aligned { unsigned __int128 wide; u8 last; };
    struct reserved { u64 number; enum { OFF, ON } state; };
    struct stored { u32 length; char text[100]; };
    struct in_heap { struct { u16 kind; } head; u16 number; };
    struct global { u8 low : 3, high : 5; } kept;

    OUTPUT(from_stack); OUTPUT(from_aligned); OUTPUT(from_map); OUTPUT(from_heap); OUTPUT(mixed);
    RING(from_ring); RING(from_global); RING(from_function);
    TABLE(store, ARRAY, 1, u32, struct stored);
    TABLE(decoys, HASH, 1, u32, struct decoy);
    MAP(heap, PERCPU_ARRAY, __uint(max_entries, 1); __uint(key_size, 4); __uint(value_size, 64););

    static __noinline void send_on(struct reserved *record)
    {
        bpf_ringbuf_output(&from_function, record, sizeof(*record), 0);
    }

    ON_CALL(on_call)
    {
        u32 zero = 0;
        struct decoy decoy = { 1, 2, 3 };
        struct on_stack event = { 4242, -3, "stack" };
        struct aligned aligned = { .wide = (unsigned __int128)1 << 100, .last = 9 };
        struct stored *stored = bpf_map_lookup_elem(&store, &zero);
        struct in_heap *in_heap = bpf_map_lookup_elem(&heap, &zero);

        if (!stored || !in_heap)
            return 0;
        bpf_map_update_elem(&decoys, &zero, &decoy, 0);
        SEND(from_stack, &event, sizeof(event));
        SEND(from_aligned, &aligned, sizeof(aligned));
        stored->length = bpf_get_current_comm(stored->text, 16) + 7;
        SEND(from_map, stored, 4 + (stored->length & 63));
        *in_heap = (struct in_heap){ { 5 }, 6 };
        SEND(from_heap, in_heap, sizeof(*in_heap));
        SEND(mixed, &event, sizeof(event));
        SEND(mixed, &decoy, sizeof(decoy));
        kept = (struct global){ 5, 17 };
        bpf_ringbuf_output(&from_global, &kept, sizeof(kept), 0);
        send_on(&(struct reserved){ ctx->args[0] + 8, OFF });

        struct reserved *reserved = bpf_ringbuf_reserve(&from_ring, sizeof(*reserved), 0);

        if (reserved) {
            *reserved = (struct reserved){ 1ULL << 40, ON };
            bpf_ringbuf_submit(reserved, 0);
        }
        return 0;
    }
"""

SENT = {
    "from_stack": {"number": 4242, "small": -3, "name": "stack"},
    "from_aligned": {"wide": 1 << 100, "last": 9},
    "from_map": {"length": 7, "text": "getpgid"},
    "from_heap": {"head": {"kind": 5}, "number": 6},
    "from_global": {"low": 5, "high": 17},
    "from_function": {"number": 8, "state": "OFF"},
    "from_ring": {"number": 1 << 40, "state": "ON"},
}


@pytest.mark.parametrize("dwarf", ["-gdwarf-4", "-gdwarf-5"])
def test_an_events_struct_is_inferred_from_the_call_that_sends_it(host, tool, dwarf):
    output = host.json("run", tool(SENDERS, f"--clang-opt={dwarf}"), "--", "getpgid_loop", 1)
    assert {name: output.fields(name) for name in SENT} == {name: [fields] for name, fields in SENT.items()}
    assert output.fields("mixed") == [{}, {}]
    assert "'mixed' gets records of more than one type, among them on_stack and decoy" in output.stderr


def test_an_inferred_event_keeps_its_bytes_and_stock_perf_shows_its_fields(host, tool):
    built = tool(SENDERS)
    inferred, untyped = (host.json("run", f"{built}{terms}", "--", "getpgid_loop", 1)
                         for terms in ("", "/map:from_stack.type=void/"))
    raw = [event["raw"] for output in (inferred, untyped) for event in output.events
           if event["event"] == "test:from_stack"]
    assert raw == [struct.pack("<ih6s", 4242, -3, b"stack").hex()] * 2 and untyped.fields("from_stack") == [{}]
    assert host.json("run", built, "--filter", "raw.u32[0] == 4242", "--", "getpgid_loop", 1).summary["events"] == 2

    host.probelet("record", "-e", built, "--", "getpgid_loop", 1)
    assert host.json("script").fields("from_ring") == [SENT["from_ring"]]
    assert "number=4242 small=-3 name=stack" in host.run("perf", "script", "-i", "perf.data").stdout
    recording, sent = probelet.open(host.folder / "perf.data"), bytes.fromhex(raw[0])
    assert [(event.number, event.raw) for event in recording if event.event == "test:from_stack"] == [(4242, sent)]
    columns = recording.to_numpy("test:from_stack")
    assert (list(columns["small"]), list(columns["raw"])) == ([-3], [sent])
    host.probelet("convert", "--to-ctf", "ctf")
    assert 'number = 4242, small = -3, name = "stack"' in host.run("babeltrace2", "ctf").stdout


def test_a_term_names_a_struct_that_only_dwarf_has(host, tool):
    output = host.json("run", f"{tool(SENDERS)}/map:mixed.type=on_stack/", "--", "getpgid_loop", 1)
    assert output.fields("mixed") == [SENT["from_stack"], {"number": 1, "small": 2, "name": ""}]


def test_a_stripped_object_has_the_types_that_its_btf_shows(host, tool):
    built = tool(SENDERS + "const struct reserved *unused;")
    host.run("llvm-strip", "-g", built)
    output = host.json("run", built, "--", "getpgid_loop", 1)
    assert [name for name in SENT if output.fields(name) == [SENT[name]]] == [
        "from_map", "from_global", "from_function", "from_ring"]
    assert output.fields("from_stack") == [{}]


ALTERNATIVES = """
    int execs, by_raw, apart, step = 1;

    SEC("raw_tp/sched_process_exec") int old(void *ctx) { execs++; by_raw++; return 0; }
    SEC("tp_btf/sched_process_exec") int new(void *ctx) { execs += step; return 0; }
    SEC("?tp/sched/sched_process_exec") int unrelated(void *ctx) { apart += step; return 0; }
    SEC("tp/sched/no_such_event") int lacking(void *ctx) { execs++; return 0; }
    SEC("raw_tp/no_such_hook") int lacking_raw(void *ctx) { execs++; return 0; }
"""


def test_one_of_the_alternatives_runs_and_the_notes_say_which(host, tool):
    built = tool(ALTERNATIVES)
    output = host.json("run", built, "--", "true")
    assert output.maps[".bss"]["value"] == {"execs": 1, "by_raw": 0, "apart": 1}
    assert ".data" not in output.maps
    assert "running new in place of old" in output.stderr
    assert re.findall(r"going on without (\w+): .*(no_such_\w+)", output.stderr) == [
        ("lacking", "no_such_event"), ("lacking_raw", "no_such_hook")]
    for terms, expected in [("prog:old.on", (1, 1, 1)), ("prog:new.off", (1, 1, 1)),
                            ("prog:old.on,prog:new.on", (2, 1, 1)), ("prog:*.off,prog:unrelated.on", (0, 0, 1)),
                            ("prog:lacking.at=sched:sched_process_exec", (1, 0, 1))]:
        assert tuple(host.json("run", f"{built}/{terms}/", "--", "true").maps[".bss"]["value"].values()) == expected


def test_a_functions_entry_and_return_are_chosen_as_a_pair(guest, tool):
    built = tool("""
        int trampolines, kprobes, all_hits;
        #define COUNT(count) { count++; all_hits++; return 0; }

        SEC("kprobe/no_such_function") int a(void *ctx) COUNT(kprobes)
        SEC("kprobe/vfs_mkdir") int b(void *ctx) COUNT(kprobes)
        SEC("kretprobe/vfs_mkdir") int c(void *ctx) COUNT(kprobes)
        SEC("fexit/vfs_mkdir") int d(void *ctx) COUNT(trampolines)
        SEC("kprobe/vfs_rmdir") int e(void *ctx) COUNT(kprobes)
        SEC("fentry/vfs_rmdir") int f(void *ctx) COUNT(trampolines)
    """)
    output = guest.json("run", built, "--", "sh", "-c", "mkdir /tmp/paired && rmdir /tmp/paired")
    assert output.maps[".bss"]["value"] == {"trampolines": 1, "kprobes": 2, "all_hits": 3}
    assert "running c and f in place of d and e" in output.stderr and "going on without a:" in output.stderr


PLACELESS = """
    int calls, total;

    SEC("uprobe") int BPF_UPROBE(entered, int number) { calls++; return 0; }
    SEC("uretprobe/twice") int BPF_URETPROBE(returned, int result) { total += result; return 0; }
    SEC("kprobe/dummy") int BPF_KPROBE(anywhere, int number) { total += 1000 * number; return 0; }
"""


def test_terms_give_programs_their_places(host, tool, script):
    source = script("int twice(int n) { return 2 * n; } int half(int n) { return n / 2; }"
                    "int main(void) { return half(twice(21)) != 21; }", "app")
    host.run("gcc", "-O0", source, "-o", "app")
    built = tool(PLACELESS)
    terms = ("prog:entered.at='./app:twice',prog:entered.at='./app:half',prog:returned.at='./app:twice',"
             "prog:anywhere.at='uprobe:./app:half',prog:entered.at='./app:half'")
    assert host.json("run", f"{built}/{terms}/", "--", "./app").maps[".bss"]["value"] == {"calls": 2, "total": 42042}

    output = host.json("run", f"{built}/prog:entered.at='./app:half'/", "--", "./app")
    assert output.maps[".bss"]["value"] == {"calls": 1, "total": 0}
    assert "leaves the place of returned to its loader" in output.stderr
    result = host.probelet("run", f"{built}/{terms},prog:entered.at=main/", "--", "./app", check=False)
    assert result.status == 2 and "its place has the form FILE:FUNCTION" in result.stderr
    result = host.probelet("run", built, "--", "./app", check=False)
    assert result.status == 1 and "/prog:entered.at='FILE:FUNCTION'/" in result.stderr


def test_a_term_gives_a_perf_event_program_its_event(host, tool):
    built = tool('int hits; SEC("perf_event") int sampled(void *ctx) { __sync_fetch_and_add(&hits, 1); return 0; }')
    result = host.probelet("run", built, "--", "true", check=False)
    assert result.status == 2 and "prog:sampled.at='cpu-clock/freq=99/'" in result.stderr
    touch = "import mmap; m = mmap.mmap(-1, {0} << 12); m[::4096] = bytes({0})"
    few, many = (host.json("run", f"{built}/prog:sampled.at='page-faults/period=1/'/", "--", "/usr/bin/python3", "-S",
                           "-c", touch.format(pages)).maps[".bss"]["value"]["hits"] for pages in (1, 5001))
    assert many - few == pytest.approx(5000, abs=200)


def test_a_term_lifts_the_check_that_a_note_names(guest, tool):
    built = tool("""
        int to_sleep;

        SEC("tp_btf/sched_switch") int BPF_PROG(on_switch, bool preempt, struct task_struct *prev,
                                                struct task_struct *next)
        {
            if (next->comm[0] == 's' && next->comm[1] == 'l' && prev->pid == 0)
                to_sleep++;
            return 0;
        }
        ON_CALL(on_call) { return 0; }
    """)
    checked = guest.json("run", built, "--", "sleep", "1")
    assert checked.maps[".bss"]["value"] == {"to_sleep": 0}
    assert re.search(r"probelet: on_switch will miss .* prog:on_switch\.any-task", checked.stderr)
    lifted = guest.json("run", f"{built}/prog:on_switch.any-task/", "--", "sleep", "1")
    assert lifted.maps[".bss"]["value"]["to_sleep"] > 0 and "will miss" not in lifted.stderr


SUPPLIED = """
    struct limits { u8 low : 4, high : 4; char name[8]; short steps[2]; };
    struct pair { int a; char b[4]; };

    int plain, seeded = 5;
    const int folded = 1;
    const volatile u16 ports[3];
    struct limits limits;
    long seen[6];

    MAP(unsized, HASH, __type(key, u32); __type(value, u32););
    TABLE(wanted, HASH, 3, u64, s8);
    TABLE(pairs, PERCPU_HASH, 1, struct pair, struct pair);
    MAP(jumps, PROG_ARRAY);

    SEC("tp") int jumped(void *ctx) { seen[5] = 1; return 0; }

    ON_CALL(on_call)
    {
        u64 large = 1ULL << 40, small = 8;
        s8 *first = bpf_map_lookup_elem(&wanted, &large), *second = bpf_map_lookup_elem(&wanted, &small);
        struct pair *pair = bpf_map_lookup_elem(&pairs, &(struct pair){ 1, "key" });

        seen[0] = plain + seeded;
        seen[1] = ports[0] + ports[1] + ports[2];
        seen[2] = first && second ? *first * *second : 0;
        seen[3] = pair ? pair->a : 0;
        for (u32 i = 0; i < 4; i++)
            seen[4] += !bpf_map_update_elem(&unsized, &(u32){ i }, &(u32){ 1 }, BPF_ANY);
        bpf_tail_call(ctx, &jumps, 2);
        return 0;
    }
"""


def test_terms_and_parameters_supply_what_a_loader_would(host, tool):
    built = tool(SUPPLIED)
    assert host.json("run", built, "--", "getpgid_loop", 1).maps[".bss"]["value"]["seen"] == [5, 0, 0, 0, 4, 0]
    terms = ("map:unsized.max_entries=3,map:wanted.value[7...8]=3,map:wanted.value['0x10000000000']='-2',"
             "map:pairs.value['{a=1, b=key}']='{a=77}',map:jumps.value[2]='jumped'")
    output = host.json("run", f"{built}/{terms}/", "--param", "plain=7", "--param", "seeded=30", "--param",
                       "ports=80,443", "--param", 'limits={high=9, name="a, b", steps=[-1, 2]}',
                       "--", "getpgid_loop", 1)
    assert output.maps[".bss"]["value"] == {
        "plain": 7, "limits": {"low": 0, "high": 9, "name": "a, b", "steps": [-1, 2]}, "seen": [37, 523, -6, 77, 3, 1]}
    assert output.maps["unsized"]["dropped"] == 1


def test_what_cannot_be_supplied_is_refused(host, tool):
    built = tool(SUPPLIED)
    for term, complaint in [
        ("folded=2", "declare it const volatile"),
        ("ports='1,2,3,4'", "has room for 3 values"),
        ("ports='1,65536'", "ports[1]=65536 is out of range"),
        ("limits='{high=16}'", "from 0 to 15"),
        ("limits='{hihg=1}'", "has no member 'hihg'"),
        ("map:wanted.value[1...4]=1", "map:wanted.max_entries=N gives more"),
        ("map:wanted.value[1]='-129'", "from -128 to 127"),
        ("map:jumps.value[0]='nobody'", "holds programs"),
        ("prog:on_cal.off", "did you mean 'on_call'"),
        ("prog:*.off", "turn off every program"),
        ("prog:on_call.at=/bin/sh:main", "put a place that has one in quotes"),
        ("as:seen=hexx", "did you mean 'hex'"),
        ("as:seen=port", "'port' needs an integer of 2 bytes"),
        ("as:pairs.key.c=hex", "has nothing called 'pairs.key.c'"),
    ]:
        result = host.probelet("run", f"{built}/{term}/", "--", "touch", "ran", check=False)
        assert result.status == 2 and complaint in result.stderr, result.stderr
    assert not (host.folder / "ran").exists()
    result = host.probelet("run", tool("MAP(bare, HASH); ON_CALL(on_call) { return 0; }"), "--", "true", check=False)
    assert result.status == 1 and "map:bare.key_size=BYTES" in result.stderr


def test_terms_give_display_hints(host, tool):
    built = tool("""
        struct event { u32 peer; u8 either[16]; u16 port; int signal, error; char words[12]; u8 text[4]; };
        struct buckets { u32 slots[4]; };
        RING(events);
        TABLE(by_size, HASH, 1, u64, struct buckets);
        u32 lengths[3];

        ON_CALL(on_call)
        {
            struct event event = { 0x0100007f, { 10, 0, 0, 2 }, 0x901f, 9, -2, "a\\0\\0b c", "hi" };

            bpf_ringbuf_output(&events, &event, sizeof(event), 0);
            bpf_map_update_elem(&by_size, &(u64){ 4096 }, &(struct buckets){ { 1, 0, 2, 3 } }, 0);
            lengths[1] = 6;
            return 0;
        }
    """)
    hints = {"events.peer": "ipv4", "events.either": "ip", "events.port": "port", "events.signal": "signal",
             "events.error": "errno", "events.words": "strings", "events.text": "string", "by_size.key": "size",
             "by_size.value.slots": "hist", "lengths": "linear_hist"}
    hinted = f"{built}/{','.join(f'as:{path}={hint}' for path, hint in hints.items())}/"
    host.probelet("record", "-e", hinted, "--", "getpgid_loop", 1)
    for output in host.json("run", hinted, "--", "getpgid_loop", 1), host.json("script"):
        assert output.fields("events") == [{"peer": "127.0.0.1", "either": "10.0.0.2", "port": 8080, "error": -2,
                                            "signal": "SIGKILL", "words": ["a", "", "b c"], "text": "hi"}]
        assert entries(output, "by_size") == {4096: {"slots": [
            {"min": 0, "max": 1, "count": 1}, {"min": 4, "max": 7, "count": 2}, {"min": 8, "max": None, "count": 3}]}}
        assert output.maps[".bss"]["value"] == {"lengths": [{"min": 1, "max": 1, "count": 6}]}
    text = host.probelet("script").stdout
    assert 'error=-ENOENT words=["a", "", "b c"]' in text and re.search(r"4KiB: \{slots=\n +0\.\.1 +1 \|#", text)


def test_a_program_with_only_maps_prints_its_results(host, tool):
    built = tool("""
        struct hist { u32 slots[12], shifted[12], doubled[24]; };
        TABLE(started, HASH, 8, u32, u64);
        TABLE(open_calls, HASH, 8, u32, u32);
        TABLE(hists, ARRAY, 1, u32, struct hist);
        static u32 zero;
        u32 calls;

        static __always_inline u64 log2(u32 value)
        {
            u32 high = (value > 15) << 2, middle = (value >> high > 3) << 1;

            return high | middle | (value >> high >> middle >> 1);
        }

        ON_CALL(on_call)
        {
            struct hist *hist = bpf_map_lookup_elem(&hists, &zero);
            u64 slot = log2(++calls);

            bpf_map_update_elem(&started, &zero, &(u64){ bpf_ktime_get_ns() }, 0);
            bpf_map_update_elem(&open_calls, &zero, &zero, 0);
            bpf_map_delete_elem(&open_calls, &calls);
            if (slot > 10)
                slot = 10;
            if (hist) {
                __sync_fetch_and_add(&hist->slots[slot], 1);
                __sync_fetch_and_add(&hist->shifted[slot + 1], 1);
                __sync_fetch_and_add(&hist->doubled[slot * 2], 1);
            }
            return 0;
        }
    """)
    output = host.json("run", built, "--", "getpgid_loop", 9)
    assert output.maps.keys() == {"hists", ".bss"} and output.maps[".bss"]["value"] == {"calls": 9}
    assert entries(output, "hists")[0]["slots"] == [1, 2, 4, 2] + [0] * 8
    assert "--map-dump also prints started and open_calls" in output.stderr
    text = host.probelet("run", built, "--", "getpgid_loop", 9).stdout
    assert re.findall(r"(\d+)\.\.(\d+) +(\d+) \|", text) == [
        ("0", "1", "1"), ("2", "3", "2"), ("4", "7", "4"), ("8", "15", "2")]
    assert "shifted=[0, 1, 2, 4, 2, 0, 0, 0, 0, 0, 0, 0], doubled=[1, 0, 2, 0, 4, 0, 2, <17 zeros>]" in text
    assert host.json("run", "--map-dump", built, "--", "true").maps.keys() == {"started", "open_calls", "hists", ".bss"}


def test_a_log2_that_counts_from_one_makes_no_bars(host, tool):
    built = tool("""
        struct hist { u32 slots[8]; };
        TABLE(hists, ARRAY, 1, u32, struct hist);

        static __noinline u64 log2l(u32 value) { return ((value > 3) << 1 | (value >> ((value > 3) << 1) >> 1)) + 1; }

        ON_CALL(on_call)
        {
            struct hist *hist = bpf_map_lookup_elem(&hists, &(u32){ 0 });
            u64 slot = log2l(ctx->args[0] + 5);

            if (hist && slot < 8)
                hist->slots[slot]++;
            return 0;
        }
    """)
    assert "slots=[0, 0, 0, 1, 0, 0, 0, 0]" in host.probelet("run", built, "--", "getpgid_loop", 1).stdout


def test_notes_name_what_a_program_with_events_does_not_print(host, tool):
    output = host.json("run", tool("""
        struct event { int number; };
        MAP(events, PERF_EVENT_ARRAY, __type(value, struct { char bytes[64]; }););
        OUTPUT(partly_numbers);
        TABLE(totals, HASH, 1, u32, u32);
        int calls;

        ON_CALL(on_call)
        {
            struct event event = { ++calls };

            SEND(events, &event, sizeof(event));
            SEND(partly_numbers, &event, sizeof(event));
            SEND(partly_numbers, &calls, sizeof(calls));
            bpf_map_update_elem(&totals, &event, &event, 0);
            bpf_printk("called");
            return 0;
        }
    """), "--", "getpgid_loop", 1)
    assert (output.fields("events"), output.fields("partly_numbers"), output.maps) == ([{"number": 1}], [{}, {}], {})
    assert "--map-dump also prints totals and the global variables" in output.stderr
    assert "--printk shows what" in output.stderr


STACKS = """
    struct key { u32 pid; int user, kernel; };
    MAP(stacks, STACK_TRACE, __uint(key_size, 4););
    MAP(other_stacks, STACK_TRACE);
    TABLE(counts, HASH, 16, struct key, u64);
    int unplaced;

    SEC("raw_tp/task_rename") int on_rename(void *ctx)
    {
        struct key key = { 7, bpf_get_stackid(ctx, &stacks, BPF_F_USER_STACK), bpf_get_stackid(ctx, &stacks, 0) };

        unplaced = bpf_get_stackid(ctx, &other_stacks, 0);
        bpf_map_update_elem(&counts, &key, &(u64){ 5 }, 0);
        return 0;
    }
"""


@pytest.mark.arch("x86_64")
def test_the_ids_of_a_stack_trace_map_get_their_frames(machine, native, tool, script):
    source = script("""
        #include <sys/prctl.h>
        void inner(void) { prctl(PR_SET_NAME, "renamed"); }
        void outer(void) { inner(); }
        int main(void) { outer(); }
    """, "app")
    native.run("gcc", "-O0", source, "-o", "app")
    # A guest's clock can lag, and a file that is newer than the run gets no symbols.
    native.run("touch", "-d", "1 hour ago", "app")
    built = tool(STACKS)
    output = machine.json("run", built, "--flamegraph", "graph.svg", "--map", "counts", "--", "./app")
    names = {}
    for entry in output.maps["counts"]["entries"]:
        for part in "user", "kernel":
            frames = entry["stacks"].get(str(entry["key"][part]), [])
            names.setdefault(part, []).append([frame["symbol"] for frame in frames])
    assert any(stack[1:3] == ["outer", "main"] for stack in names["user"])
    kernel = next(stack for stack in names["kernel"] if any("prctl" in name for name in stack))
    assert "__set_task_comm" in kernel[:2] and not any(name.startswith("bpf_") for name in kernel)
    assert "stacks" not in output.maps
    assert [frame["symbol"] for frame in entries(output, "other_stacks")[output.maps[".bss"]["value"]["unplaced"]]
            ] == kernel
    graph = (machine.folder / "graph.svg").read_text()
    assert "outer" in graph and "__set_task_comm" in graph


def test_help_shows_programs_maps_globals_and_terms(native, tool):
    text = native.probelet("run", tool(PLACELESS + SUPPLIED.replace("on_call", "supplied") + SENDERS), "--help").stdout
    for line in ["entered +uprobe, with no place: give it .at='FILE:FUNCTION'", "anywhere +kprobe/dummy",
                 "unsized +hash, max_entries 16384 by default\n +key: u32\n +value: u32",
                 r"from_stack +perf_event_array\n +events: \{int number, short small, char\[6\] name\}",
                 "mixed +perf_event_array, with no one struct", r"--param seeded=<int> \(default 5\)",
                 r"--param ports=<u16\[3\]>", "prog:NAME.any-task", "linear_hist"]:
        assert re.search(line, text), line


def test_vmlinux_h_declares_the_kfuncs_that_a_program_calls(host, tool):
    if "'bpf_kfunc'" not in host.run("bpftool", "btf", "dump", "file", "/sys/kernel/btf/vmlinux").stdout:
        pytest.skip("this kernel's BTF does not mark its kfuncs")
    built = tool("""
        int found;
        extern void bpf_task_release(struct task_struct *task) __ksym;

        SEC("tp_btf/sched_process_exec") int BPF_PROG(on_exec, struct task_struct *task)
        {
            struct task_struct *again = bpf_task_from_pid(task->pid);

            found = again == task;
            if (again)
                bpf_task_release(again);
            return 0;
        }
    """)
    assert host.json("run", built, "--", "true").maps[".bss"]["value"] == {"found": 1}
