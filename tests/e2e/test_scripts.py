"""What <probelet.h> offers a script, but for its maps."""
import json
import struct

import pytest

HEADER = "#include <probelet.h>\n"


def test_events_of_every_shape(machine, compiled):
    shapes = compiled(HEADER + r"""
        EVENT(empty) {};
        EVENT(holes) { u8 a; u64 b; u16 c : 3; u32 unset; };
        EVENT(small) { u8 a; u32 b; } __attribute__((packed));
        EVENT(path) { u8 first; STRING(name, 4096); u16 middle; STRING(tiny, 3); BYTES(data, 100); char plain[4]; };

        static __noinline void from_a_function(u64 value)
        {
            struct small event = { .a = 1, .b = value };

            submit(small, &event);
        }

        SYSCALL_ENTER(getpgid, int pid, const char *text)
        {
            struct path *event = scratch(path);

            emit(empty);
            emit(holes, .a = 255, .b = -1, .c = 5);
            from_a_function(7);
            event->first = 1;
            event->middle = 2;
            if (read_user_str(event->name, text) == 4) {
                __builtin_memcpy(event->tiny, "xyz", 3);
                __builtin_memcpy(event->plain, "full", 4);
                event->data.length = 2;
                event->data.data[1] = 9;
            }
            submit(path, event);
        }
    """)
    long = "p" * 4095
    output = machine.json("run", shapes, "--", "values", "texts", long, "abc")
    assert output.fields("empty") == [{}] * 3
    assert output.fields("holes") == [{"a": 255, "b": 2**64 - 1, "c": 5, "unset": 0}] * 3
    assert output.fields("small") == [{"a": 1, "b": 7}] * 3
    blank = {"first": 1, "middle": 2, "tiny": "", "data": [], "plain": ""}
    assert output.fields("path") == [
        blank | {"name": long},
        blank | {"name": "abc", "tiny": "xyz", "data": [0, 9], "plain": "full"},
        blank | {"name": "(unreadable)"},
    ]


def samples_in(path):
    data = path.read_bytes()
    offset, size = struct.unpack_from("QQ", data, 40)
    end = offset + size
    while offset < end:
        kind, _, length = struct.unpack_from("IHH", data, offset)
        if kind == 9:
            yield data[offset:offset + length]
        offset += length


def test_a_record_has_no_padding_bytes_and_no_unused_text(host, script):
    padded = script(HEADER + """
        EVENT(call) { u8 a; u64 b; STRING(name, 4096); u8 c; };
        SYSCALL_ENTER(getpgid)
        {
            struct call *event = scratch(call);

            for (int i = 0; i < sizeof(*event); i++)
                ((volatile u8 *)event)[i] = 0xee;
            event->a = event->b = event->c = 1;
            __builtin_memcpy(event->name, "ab", 3);
            submit(call, event);
        }
    """)
    host.probelet("record", "-e", padded, "--", "values", "numbers", 1)
    (record,) = samples_in(host.folder / "perf.data")
    payload = record[56:]
    assert len(payload) == 32 and b"\xee" not in payload and b"ab\0" in payload


def test_print_formats_as_c_does(machine, compiled):
    printer = compiled(HEADER + r"""
        SYSCALL_ENTER(getpgid, int pid, const char *text)
        {
            char local[] = "stack";

            print("%d %u %x|%5d|%-5d|%05d %c %%", -1, -1, 255, 42, 42, 42, 'z');
            print("%d %llu %lld %hhd %#o %p\n", 1LL << 40, -1LL, -1LL, 255, 8, (void *)0x1234);
            print("%s %s %.2s|%6s|", local, "constant", text, text);
            print("plain");
        }
    """)
    first = ["-1 4294967295 ff|   42|42   |00042 z %", "1099511627776 18446744073709551615 -1 -1 010 0x1234"]
    assert machine.probelet("run", printer, "--", "values", "texts", "a\x1bc", "").lines == [
        *first, r"stack constant a\x1b|   a\x1bc|", "plain", *first, "stack constant |      |", "plain",
        *first, "stack constant (u|(unreadable)|", "plain"]


@pytest.mark.parametrize("call, complaint", [
    ('"%d"', "more conversions than arguments"),
    ('"x", 1', "fewer conversions than arguments"),
    ('"%n", 1', "a conversion other than"),
    ('"%9999d", 1', "a width above 999"),
])
def test_a_bad_format_is_refused(host, script, call, complaint):
    result = host.probelet("run", script(HEADER + f"INTERVAL(1) {{ print({call}); }}"), "--", "true", check=False)
    assert result.status == 1 and complaint in result.stderr


PARAMS = HEADER + """
    enum colour { RED, GREEN = 5 };
    PARAM(s8, small, -3, "A small number");
    PARAM(u64, large, 1, "A large one");
    PARAM(bool, flag, false, "A switch");
    PARAM(enum colour, colour, RED, "A colour");
    PARAM(char[8], word, "hi", "A word");
    const volatile int plain = 4;
    SYSCALL_ENTER(getpgid) { print("%d %llu %d %d %s %d", small, large, flag, colour, word, plain); }
"""


def test_parameters_change_without_compiling(host, compiled):
    built = compiled(PARAMS)

    def run(*arguments):
        return host.probelet("run", *arguments, "--", "values", "numbers", 1).stdout

    assert run(built) == "-3 1 0 0 hi 4\n"
    given = ["small=-128", "large=0xffffffffffffffff", "flag=true", "colour=GREEN", "word=a=b c,d", "plain=010"]
    assert run(built, *(f"--param={one}" for one in given)) == f"-128 {2**64 - 1} 1 5 a=b c,d 10\n"
    assert run(f"{built}/small=7,flag/", "--param", "small=9") == "7 1 1 0 hi 4\n"
    described = host.probelet("run", built, "--help").stdout
    assert "--param small=<s8> (default -3)\n      A small number\n" in described
    assert 'word=<char[8]> (default "hi")' in described and "flag=<bool>" in described
    signal = compiled('#include <probelet.h>\nPARAM(as_signal, sent, 9, ""); BEGIN() { show(sent); }', "signal")
    assert "sent=<as_signal>" in host.probelet("run", signal, "--help").stdout


def test_a_bad_parameter_is_refused(host, compiled):
    built = compiled(PARAMS)
    for param, complaint in [
        ("small=128", "out of range: 'small' is a s8, and takes a whole number from -128 to 127"),
        ("flag=2", "'flag' is a bool,"),
        ("large=-1", "out of range"),
        ("large=18446744073709551616", "out of range"),
        ("large=4k", "not a value"),
        ("large=", "not a value"),
        ("colour=BLUE", "RED, GREEN or"),
        ("word=12345678", "room for 7"),
        ("smal=1", "did you mean 'small'"),
        ("small", "NAME=VALUE"),
    ]:
        result = host.probelet("run", built, "--param", param, "--", "touch", "ran", check=False)
        assert (result.status, complaint in result.stderr) == (2, True), result.stderr
    assert not (host.folder / "ran").exists()


def test_system_call_probes_nest_across_scripts(machine, compiled):
    getpgid = {"x86_64": 121, "aarch64": 155}[machine.arch]

    def probes(name):
        return compiled(HEADER + f"""
            SYSCALL_ENTER(getpgid) {{ print("{name} 1"); }}
            SYSCALL_EXIT(getpgid, long ret, int pid, u64 value) {{ print("{name} exit 1 %d %d", ret >= 0, value); }}
            SYSCALL_ENTER(getpgid) {{ print("{name} 2"); }}
            SYSCALL_EXIT(any) {{ if (current_syscall() == {getpgid}) print("{name} exit 2"); }}
        """, name)

    machine.probelet("record", "-e", probes("a"), "-e", probes("b"), "--", "values", "numbers", 33)
    assert machine.probelet("script").lines == [
        "a 1", "a 2", "b 1", "b 2", "b exit 2", "b exit 1 1 33", "a exit 2", "a exit 1 1 33"]


def test_tracepoints_of_every_kind(machine, compiled):
    tracepoints = compiled(HEADER + """
        #include <vmlinux.h>
        EVENT(exec) { STRING(file, 256); bool is_self; };
        EVENT(renamed) { char name[16]; };
        EVENT(raw) { bool is_self; u32 old; };
        EVENT(argument) { int pid; };

        TRACEPOINT(sched, sched_process_exec)
        {
            struct exec event = { .is_self = args->pid == (u32)bpf_get_current_pid_tgid() };

            read_kernel_str(event.file, args->filename);
            submit(exec, &event);
        }

        TRACEPOINT(task, task_rename)
        {
            struct renamed event = {};

            read_kernel_str(event.name, args->newcomm);
            submit(renamed, &event);
        }

        RAW_TRACEPOINT(sched_process_exec, struct task_struct *task, int old_pid)
        {
            emit(raw, .is_self = task->pid == old_pid);
        }

        TRACEPOINT(syscalls, sys_enter_getpgid) { emit(argument, .pid = args->pid); }
    """)
    output = machine.json("run", tracepoints, "--", "/bin/sh", "-c", "exec marks count 2")
    assert [event["file"].split("/")[-1] for event in output.fields("exec")] == ["sh", "marks"]
    assert all(event["is_self"] for event in output.fields("exec"))
    assert output.fields("renamed") == [{"name": "marks"}]
    assert output.fields("raw") == [{"is_self": True, "old": 0}] * 2
    assert output.fields("argument") == [{"pid": 1}, {"pid": 2}]


def test_an_object_from_a_kernel_with_another_layout(machine, compiled):
    """As if it had been built where the fields lie elsewhere, have other sizes, or exist at all."""
    tag = "pl_tp__sched__sched_process_exec"
    # Under its real name, the compiler would declare the struct itself.
    stand_in = "x" * len(tag)

    def build(body, name):
        path = compiled(HEADER + f"""
            struct {stand_in} {{
                long lazy_count; long old_pid; char filename[40]; int gone; char pid;
            }} __attribute__((preserve_access_index));
            SEC("probelet/tracepoint/0/sched:sched_process_exec")
            int probe(void *ctx, const struct {stand_in} *args) {{ {body}; return 0; }}
        """, name)
        path.write_bytes(path.read_bytes().replace(stand_in.encode(), tag.encode()))
        return path

    fits = build('print("%d %s", args->old_pid == (u32)bpf_get_current_pid_tgid(), args->filename)', "fits")
    assert machine.probelet("run", fits, "--", "/bin/true").lines == ["1 /bin/true"]
    for field, complaint in [("gone", "has no field 'gone' in this kernel"), ("pid", "the field 'pid' of")]:
        result = machine.probelet("run", build(f'print("%d", args->{field})', field), "--", "true", check=False)
        assert result.status == 1 and complaint in result.stderr


def test_a_probe_that_opts_out_sees_who_wakes_a_target(guest, compiled):
    wakeups = compiled(HEADER + """
        EVENT(woken) { int by; };
        ANY_TASK TRACEPOINT(sched, sched_waking) { if (is_target(args->pid)) emit(woken, .by = current_tid()); }
    """)
    result = guest.sh(f"""
        mkfifo /tmp/wake.$$
        cp /bin/dash /tmp/outsider
        /tmp/outsider -c 'exec 3>/tmp/wake.'$$'; sleep 0.5; echo >&3' &
        echo $! >&2
        probelet run --format json {wakeups} -- cat /tmp/wake.$$ | grep woken
        rm /tmp/wake.$$ /tmp/outsider
    """)
    outsider = int(result.stderr.split()[0])
    seen = {(event["comm"], event["tid"], event["fields"]["by"]) for event in map(json.loads, result.lines)}
    assert ("outsider", outsider, outsider) in seen


@pytest.mark.parametrize("flags, terms", [([], ("/no-inherit/", "")), (["-i"], ("", "/inherit/"))])
def test_each_script_may_leave_out_descendants(host, compiled, flags, terms):
    source = HEADER + "EVENT(mark) { int n; }; SYSCALL_ENTER(getpgid, int n) { emit(mark, .n = n); }"
    alone, family = (f"{compiled(source, name)}{term}" for name, term in zip(["alone", "family"], terms))
    host.probelet("record", *flags, "-e", alone, "-e", family, "--", "marks", "family")
    assert sorted((event["event"], event["fields"]["n"]) for event in host.json("script").events) == [
        ("alone:mark", 1), *(("family:mark", n) for n in (1, 2, 3, 4))]


def test_an_interval_counts_and_stop_ends_the_run(machine, compiled):
    ticks = compiled(HEADER + """
        PARAM(u32, every, 1000, "Milliseconds");
        int count;
        INTERVAL(2 * every) { print("tick %d", ++count); if (count == 3) stop(); }
    """)
    result = machine.probelet("run", ticks, "--param", "every=5", "--", "sleep", 100)
    assert result.lines == ["tick 1", "tick 2", "tick 3"]


def test_nothing_runs_after_stop(host, script):
    stops = script(HEADER + 'SYSCALL_ENTER(getpgid, int n) { print("%d", n); if (n == 5) stop(); }')
    assert host.probelet("run", stops, "--", "marks", "count", 100000000).lines == ["1", "2", "3", "4", "5"]


@pytest.mark.parametrize("option, program", [("-g", "values"), ("--call-graph=dwarf", "values_frameless")])
def test_stacks_reach_events_sent_from_any_function(machine, compiled, option, program):
    sender = compiled(HEADER + """
        EVENT(direct) { u64 value; };
        EVENT(nested) { u64 value; };
        static __noinline long callback(u32 index, void *value) { emit(nested, .value = *(u64 *)value); return 0; }
        SYSCALL_ENTER(getpgid, int pid, u64 value)
        {
            u64 copy = value;

            emit(direct, .value = value);
            bpf_loop(1, callback, &copy, 0);
        }
    """)
    machine.probelet("record", option, "-e", sender, "--", program, "stacks", 4)
    events = machine.json("script").events
    assert len(events) == 8
    for event in events:
        turns = [frame["symbol"] for frame in event["stack"] if frame["symbol"] in ("left", "right")]
        assert int("".join("01"[turn == "right"] for turn in turns), 2) == event["fields"]["value"]
        assert len(turns) == 10


def test_spans_and_counters(host, script):
    marks = script(HEADER + """
        SYSCALL_ENTER(getpgid, int pid, s64 value) { span_begin("call"); counter("value", value); }
        SYSCALL_EXIT(getpgid) { span_end("call"); }
    """)
    events = host.json("run", marks, "--", "values", "numbers", -5).events
    assert [(event["event"], event["fields"]) for event in events] == [
        ("test:span_begin", {"name": "call"}), ("test:counter", {"name": "value", "value": -5}),
        ("test:span_end", {"name": "call"})]


def test_stats_count_each_probe(host, script):
    probes = script(HEADER + "SYSCALL_ENTER(getpgid) {} SYSCALL_EXIT(getpgid) {} SYSCALL_ENTER(reboot) {}")
    said = host.probelet("run", "--stats", probes, "--", "marks", "count", 250).stderr
    for site in ["syscall_enter:getpgid: 250 hits", "syscall_exit:getpgid: 250 hits", "syscall_enter:reboot: 0 hits"]:
        assert site in said


@pytest.mark.parametrize("source, complaint", [
    ("SYSCALL_ENTER(opnat) {}", "no system call 'opnat'; did you mean 'openat'"),
    ("RAW_TRACEPOINT(sched_swich) {}", "did you mean 'sched_switch'"),
    ("RAW_TRACEPOINT(sys_enter, int a, int b, int c) {}", "declares 3 arguments, but sys_enter has 2"),
    ("INTERVAL(0) {}", "from 1 millisecond"),
    ("int nothing;", "has no probe"),
    ('SEC("xdp") int drop(void *ctx) { return 1; }', "type 'xdp', which can change"),
    ('SEC("lsm/file_open") int deny(void *ctx) { return 0; }', "type 'lsm', which can change"),
    ('SEC("kprob/x") int typo(void *ctx) { return 0; }', "did you mean 'kprobe'"),
    ("SYSCALL_ENTER(getpgid) {\nbpf_send_signal(9); }", "test.c:3: sending a signal changes the traced program"),
    ('SYSCALL_ENTER(getpgid, char *p) { bpf_probe_write_user(p, "", 1); }', "add --unsafe"),
    ("SYSCALL_ENTER(getpgid) { ((long (*)(void))23)(); }", "BPF_FUNC_perf_event_output, which is 25"),
    ("EVENT(big) { char text[40000]; }; INTERVAL(1) { submit(big, scratch(big)); }", "at most 32768"),
])
def test_a_refusal_names_its_cause(host, script, source, complaint):
    result = host.probelet("run", script(HEADER + source), "--", "touch", "ran", check=False)
    assert result.status == 1 and complaint in result.stderr
    assert not (host.folder / "ran").exists()


def test_unsafe_helpers_work_with_the_flag(guest, compiled):
    killer = compiled(HEADER + "SYSCALL_ENTER(getpgid) { bpf_send_signal(10); }")
    assert guest.probelet("run", "--unsafe", killer, "--", "marks", "count", 9, 500000, check=False).status == 128 + 10


def test_a_damaged_object_is_refused(host, compiled):
    whole = compiled(PARAMS).read_bytes()
    for size in [0, 10, 64, len(whole) // 2, len(whole) - 1]:
        (host.folder / "cut.o").write_bytes(whole[:size])
        result = host.probelet("run", "./cut.o", "--", "true", check=False)
        assert result.status in (1, 2) and "cut.o" in result.stderr
