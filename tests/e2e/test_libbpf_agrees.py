"""One object runs under libbpf alone and under probelet. Both must give the values that the test predicts."""
import os
import re
import shutil
import struct
from dataclasses import dataclass, field

import pytest

# Under libbpf a hook in the kernel fires for every task, so a program knows its workload by this number.
KEY = 0x40000000 + os.getpid() * 256
RESULTS = 8

HEAD = f"""
    #include <linux/bpf.h>
    #include <stdbool.h>
    #include <bpf/bpf_helpers.h>

    typedef __u64 u64;
    char LICENSE[] SEC("license") = "GPL";
    u64 results[{RESULTS}];
    struct {{ __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 1 << 20); }} ring SEC(".maps");
    struct {{ __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 1 << 16); }} other SEC(".maps");
    #ifdef SLEEPS
    struct {{ __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 1 << 16); }} array SEC(".maps");
    #else
    struct {{ __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); __uint(key_size, 4); __uint(value_size, 4); }}
        array SEC(".maps");
    #endif

    #define KEY {KEY}
    #define ARGUMENT(regs) ({{ bpf_probe_read_kernel(&word, 8, FIRST_ARGUMENT + (u64 *)(regs)); word; }})
    #ifdef __TARGET_ARCH_x86
    #define GETPGID_NUMBER 121
    #define FIRST_ARGUMENT 14
    #define RESULT 10
    #define GETPGID "__x64_sys_getpgid"
    #else
    #define GETPGID_NUMBER 155
    #define FIRST_ARGUMENT 0
    #define RESULT 0
    #define GETPGID "__arm64_sys_getpgid"
    #endif
    #define PROGRAMS(name, ...) struct {{ \\
        __uint(type, BPF_MAP_TYPE_PROG_ARRAY); __uint(max_entries, 4); __uint(key_size, 4); \\
        __array(values, int (void *)); }} name SEC(".maps") = {{ .values = {{ __VA_ARGS__ }} }}

    static __always_inline void send(u64 first, u64 second)
    {{
        u64 words[] = {{ first, second }};

        bpf_ringbuf_output(&ring, words, sizeof(words), 0);
    }}
"""

# For each hook: its section, and the number of the step, which may use a variable "word".
IN_STEP = "((u64 *)ctx)[FIRST_ARGUMENT]"
IN_CALL = "ARGUMENT(((u64 *)ctx)[0]) - KEY"
HOOKS = {
    "tp": ('"tp/syscalls/sys_enter_getpgid"', "((u64 *)ctx)[2] - KEY"),
    "raw_tp": ('"raw_tp/sys_enter"', f"(((u64 *)ctx)[1] == GETPGID_NUMBER ? {IN_CALL} : 0)"),
    "tp_btf": ('"tp_btf/sys_enter"', f"(((u64 *)ctx)[1] == GETPGID_NUMBER ? {IN_CALL} : 0)"),
    "kprobe": ('"kprobe/" GETPGID', f"ARGUMENT({IN_STEP}) - KEY"),
    "kprobe.multi": ('"kprobe.multi/" GETPGID', f"ARGUMENT({IN_STEP}) - KEY"),
    "kprobe.session": ('"kprobe.session/" GETPGID', f"ARGUMENT({IN_STEP}) - KEY"),
    "ksyscall": ('"ksyscall/getpgid"', f"ARGUMENT({IN_STEP}) - KEY"),
    "fentry": ('"fentry/" GETPGID', IN_CALL),
    "fentry.s": ('"fentry.s/" GETPGID', IN_CALL),
    **{name: (f'"{name}/./app:step"', IN_STEP) for name in (
        "uprobe", "uprobe.s", "uprobe.multi", "uprobe.multi.s", "uprobe.session", "uprobe.session.s")},
}
HOOK = """
    #define STEP(ctx) ({number})
    #define HOOK SEC({section})
    #define PROBE(name) \\
        static __always_inline int name##_step(void *ctx, u64 n); \\
        HOOK int name(void *ctx) {{ u64 word, n = STEP(ctx); return n - 1 < 200 ? name##_step(ctx, n) : 0; }} \\
        static __always_inline int name##_step(void *ctx, u64 n)
"""


@dataclass
class Case:
    """`sent` gives the records of step n, by map. `results` are the first words of that array after all steps."""
    source: str
    sent: object
    results: list = field(default_factory=list)
    steps: int = 3

    def expected(self):
        values = {"results": self.results + [0] * (RESULTS - len(self.results))}
        for n in range(1, self.steps + 1):
            for name, records in self.sent(n).items():
                values.setdefault(name, []).extend(records)
        return values


RESERVATIONS = Case("""
    static __noinline u64 *take(void) { return bpf_ringbuf_reserve(&ring, 16, 0); }
    PROBE(several)
    {
        u64 *first = take(), *second, *third, *apart;

        if (!first)
            return 0;
        *first = n;
        second = take();
        if (second) {
            *second = n + 10;
            third = take();
            if (third) {
                *third = n + 20;
                send(n + 30, 7);
                bpf_ringbuf_submit(third, 0);
            }
            bpf_ringbuf_discard(second, 0);
        }
        apart = bpf_ringbuf_reserve(&other, 8, 0);
        if (apart) {
            *apart = n + 40;
            bpf_ringbuf_submit(apart, 0);
        }
        bpf_ringbuf_submit(first, 0);
        results[0] = bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE);
        return 0;
    }
""", lambda n: {"ring": [[n, 0], [n + 20, 0], [n + 30, 7]], "other": [[n + 40]]}, [1 << 20])

SIZES = Case("""
    const volatile u64 chosen = 10240;

    static __always_inline void send_ends(u64 size, u64 n)
    {
        u64 *words = bpf_ringbuf_reserve(&ring, size, 0);

        if (!words)
            return;
        words[0] = n;
        words[size / 8 - 1] = size;
        bpf_ringbuf_submit(words, 0);
    }
    PROBE(sizes)
    {
        u64 *words = bpf_ringbuf_reserve(&ring, n == 2 ? 4096 : 16, 0);

        if (words) {
            words[1] = n;
            bpf_ringbuf_submit(words, 0);
        }
        send_ends(chosen, n);
        send_ends(56000, n);
        return 0;
    }
""", lambda n: {"ring": [[0, n] + [0] * (510 if n == 2 else 0),
                         *[[n] + [0] * (size // 8 - 2) + [size] for size in (10240, 56000)]]})

DYNPTRS = Case("""
    PROBE(dynptrs)
    {
        struct bpf_dynptr first, second;
        u64 *word, value = n + 100;

        results[0] += !bpf_ringbuf_reserve_dynptr(&ring, 8 + n * 8, 0, &first);
        bpf_ringbuf_reserve_dynptr(&ring, 8, 0, &second);
        bpf_dynptr_write(&first, n * 8, &value, 8, 0);
        results[1] += bpf_dynptr_write(&first, n * 8 + 1, &value, 8, 0) < 0;
        word = bpf_dynptr_data(&second, 0, 8);
        if (word)
            *word = n;
        bpf_ringbuf_submit_dynptr(&second, 0);
        bpf_ringbuf_submit_dynptr(&first, 0);
        bpf_ringbuf_reserve_dynptr(&ring, 8, 0, &first);
        bpf_ringbuf_discard_dynptr(&first, 0);
        return 0;
    }
""", lambda n: {"ring": [[0] * n + [n + 100], [n]]}, [3, 3])

# As static functions, these would be verified 40 times over, which is more than the kernel allows.
GLOBAL_FUNCTIONS = Case("""
    char zeroes[4096] SEC(".data");
    struct pair { u64 first, second; };

    __noinline int times_4096(int n)
    {
        int sum = 0;

    #pragma nounroll
        for (int i = 0; i < 4096; i++) {
            asm volatile("" : "+r"(i));
            sum += *(volatile char *)&zeroes[i & 4095] ^ n;
        }
        return sum;
    }
    __noinline int send_pair(struct pair *pair)
    {
        u64 *words = pair ? bpf_ringbuf_reserve(&ring, 16, 0) : 0;

        if (!words)
            return 0;
        words[0] = pair->first;
        words[1] = pair->second;
        bpf_ringbuf_submit(words, 0);
        return 1;
    }
    PROBE(sums)
    {
        struct pair pair = { n };

    #pragma unroll
        for (int i = 0; i < 40; i++)
            pair.second += times_4096(i);
        results[0] += send_pair(&pair);
        return 0;
    }
""", lambda n: {"ring": [[n, 4096 * sum(range(40))]]}, [3])

# The most words that clang allows. The kernel counts them as 512 bytes.
FULL_STACK = Case("""
    struct { __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 2); __type(key, u64); __type(value, u64); }
        _small SEC(".maps");

    HOOK int full(void *ctx)
    {
        volatile u64 words[63];

    #define word *(u64 *)words
        words[0] = STEP(ctx);
        if (words[0] - 1 >= 200)
            return 0;
    #pragma nounroll
        for (u64 i = 1; i < 63; i++)
            words[i] = words[0] * 100 + i;
    #ifdef SLEEPS
        bpf_ringbuf_output(&array, (void *)words, sizeof(words), 0);
    #else
        bpf_perf_event_output(ctx, &array, BPF_F_CURRENT_CPU, (void *)words, sizeof(words));
    #endif
        if (!bpf_map_update_elem(&_small, (void *)words, (void *)words, BPF_ANY))
            results[0]++;
        words[0] = 7;
        bpf_ringbuf_output(&ring, (void *)words, 16, 0);

        u64 *reserved = bpf_ringbuf_reserve(&ring, 8, 0);

        if (reserved) {
            *reserved = words[62];
            bpf_ringbuf_submit(reserved, 0);
        }
        return 0;
    }
""", lambda n: {"array": [[n] + [n * 100 + i for i in range(1, 63)]],
                "ring": [[7, n * 100 + 1], [n * 100 + 62]]}, [2])

EIGHT_FRAMES = Case("""
    static __noinline u64 level_8(u64 n) { send(n, 8); return n; }
    #define LEVEL(this, next) static __noinline u64 level_##this(u64 n) { return level_##next(n + 1) + this; }
    LEVEL(7, 8) LEVEL(6, 7) LEVEL(5, 6) LEVEL(4, 5) LEVEL(3, 4) LEVEL(2, 3)
    PROBE(deep) { send(level_2(n), 1); return 0; }
""", lambda n: {"ring": [[n + 6, 8], [n + 6 + sum(range(2, 8)), 1]]})

# The verifier follows each round, so what is added to one output is verified 1,500 times.
LONG_LOOP = Case("""
    PROBE(many)
    {
    #pragma nounroll
        for (u64 i = 0; i < 1500; i++)
            send(n, i);
        return 0;
    }
""", lambda n: {"ring": [[n, i] for i in range(1500)]}, steps=2)

CALLBACKS = Case("""
    static long round(__u32 index, u64 *n)
    {
        u64 *words = bpf_ringbuf_reserve(&ring, 16, 0);

        if (!words)
            return 1;
        words[0] = *n;
        words[1] = index;
        bpf_ringbuf_submit(words, 0);
        return 0;
    }
    PROBE(rounds)
    {
        u64 *total = bpf_ringbuf_reserve(&other, 8, 0), step = n;

        if (!total)
            return 0;
        *total = bpf_loop(3000, round, &step, 0);
        bpf_ringbuf_submit(total, 0);
        return 0;
    }
""", lambda n: {"ring": [[n, i] for i in range(3000)], "other": [[3000]]}, steps=2)

# More threads than a user probe has slots of scratch memory.
TAIL_CALLS = Case("""
    static __always_inline void reserve_and_send(u64 first, u64 second)
    {
        u64 *words = bpf_ringbuf_reserve(&ring, 16, 0);

        if (!words)
            return;
        words[0] = first;
        words[1] = second;
        bpf_ringbuf_submit(words, 0);
    }
    SEC(KIND) int last(void *ctx) { u64 word; reserve_and_send(STEP(ctx), 3); return 0; }
    PROGRAMS(programs, [1] = last);
    PROBE(first)
    {
        reserve_and_send(n, 1);
        bpf_tail_call(ctx, &programs, 0);
        reserve_and_send(n, 2);
        bpf_tail_call(ctx, &programs, 1);
        results[0]++;
        return 0;
    }
""", lambda n: {"ring": [[n, 1], [n, 2], [n, 3]]}, steps=20)

# Such a target has a place of its own, so it runs there as well.
TYPED_TAIL_CALL = Case("""
    PROBE(last) { results[0]++; return 0; }
    PROGRAMS(programs, [1] = last);
    PROBE(first) { send(n, 1); bpf_tail_call(ctx, &programs, 1); results[1]++; return 0; }
""", lambda n: {"ring": [[n, 1]]}, [6])

SLEEPING = Case("""
    PROBE(copies)
    {
        u64 *words = bpf_ringbuf_reserve(&ring, 16, 0);

        if (!words)
            return 0;
        words[0] = n;
        results[0] += bpf_copy_from_user(&words[1], 8, 0) < 0;
        bpf_ringbuf_submit(words, 0);
        return 0;
    }
""", lambda n: {"ring": [[n, 0]]}, [3])

SESSION = Case("""
    extern bool bpf_session_is_return(void) __ksym;
    extern u64 *bpf_session_cookie(void) __ksym;

    HOOK int both_ends(void *ctx)
    {
        u64 *cookie = bpf_session_cookie();

        if (bpf_session_is_return()) {
            send(*cookie, ((u64 *)ctx)[RESULT]);
            return 0;
        }

        u64 word, n = STEP(ctx);

        if (n - 1 >= 200)
            return 1;
        *cookie = n + 100;
        send(n, 0);
        return n == 2;
    }
""", lambda n: {"ring": [[n, 0]] + [[n + 100, 3 * n]] * (n != 2)})
KERNEL_SESSION = Case(SESSION.source, lambda n: {"ring": [[n, 0]] + [[n + 100, 2**64 - 3]] * (n != 2)})

# The timer can fire while the probe that set it has a reservation open.
TIMER = Case("""
    struct alarm { struct bpf_timer timer; u64 n; };
    struct { __uint(type, BPF_MAP_TYPE_ARRAY); __uint(max_entries, 4); __type(key, int); __type(value, struct alarm); }
        _alarms SEC(".maps");

    static __noinline u64 *take(void *map) { return bpf_ringbuf_reserve(map, 8, 0); }
    static int ring_alarm(void *map, int *key, struct alarm *alarm)
    {
        u64 *word = take(&other);

        if (word) {
            *word = alarm->n + 100;
            bpf_ringbuf_submit(word, 0);
        }
        return 0;
    }
    PROBE(sets)
    {
        int key = n;
        struct alarm *alarm = bpf_map_lookup_elem(&_alarms, &key);
        u64 *word = alarm ? take(&ring) : 0;

        if (!word)
            return 0;
        *word = alarm->n = n;
        bpf_timer_init(&alarm->timer, &_alarms, 1);
        bpf_timer_set_callback(&alarm->timer, ring_alarm);
        bpf_timer_start(&alarm->timer, 0, 0);
        bpf_ringbuf_submit(word, 0);
        return 0;
    }
""", lambda n: {"ring": [[n]], "other": [[n + 100]]}, steps=1)

CASES = {name.lower(): case for name, case in list(globals().items()) if isinstance(case, Case)}


def words(text):
    """perf pads a record to four bytes short of a word."""
    data = bytes.fromhex(text)
    return list(struct.unpack_from(f"<{len(data) // 8}Q", data))


@pytest.fixture
def build(compiled, workload, tmp_path):
    """build(case, hook) gives the object. The workload is a private copy, so that only it meets the user probes."""
    shutil.copy(workload("libbpf_loader"), tmp_path / "app")

    def make(case, hook):
        section, number = HOOKS[hook]
        defines = f'#define KIND "{hook}"\n' + "#define SLEEPS\n" * hook.endswith(".s")
        return compiled(defines + HEAD + HOOK.format(section=section, number=number) + case.source)

    return make


def under_libbpf(machine, program, steps):
    mount = "mount -t tracefs none /sys/kernel/tracing 2>/dev/null || true"
    values = {}
    for name, text in map(str.split, machine.sh(f"{mount}; ./app {KEY} {steps} {program}").lines):
        values.setdefault(name, []).append(words(text))
    values["results"] = values.pop(".bss")[0]
    return values


def under_probelet(machine, program, steps):
    output = machine.json("run", "--map-dump", program, "--", "./app", KEY, steps)
    assert output.summary["lost"] == 0
    values = {"results": output.maps[".bss"]["value"]["results"]}
    for event in output.events:
        values.setdefault(event["event"].split(":")[1], []).append(words(event["raw"]))
    return values


def check(machine, build, name, hook):
    case = CASES[name]
    program = build(case, hook)
    assert under_libbpf(machine, program, case.steps) == case.expected()
    assert under_probelet(machine, program, case.steps) == case.expected()


ANYWHERE = [(name, hook) for hook in ("tp", "uprobe") for name in (
    "reservations", "sizes", "dynptrs", "global_functions", "full_stack", "eight_frames", "long_loop", "callbacks",
    "tail_calls")] + [
    ("tail_calls", "raw_tp"), ("typed_tail_call", "tp_btf"), ("timer", "tp_btf"), ("sleeping", "uprobe.s"),
    ("full_stack", "uprobe.s")]
NEEDS_KPROBES = [("tail_calls", "kprobe"), ("full_stack", "kprobe"), ("full_stack", "fentry"), ("dynptrs", "ksyscall"),
                 ("eight_frames", "ksyscall"), ("typed_tail_call", "fentry")]
NEEDS_6_12 = [("reservations", "kprobe.multi"), ("kernel_session", "kprobe.session"), ("sleeping", "uprobe.multi.s"),
              ("full_stack", "uprobe.multi")]


@pytest.mark.parametrize("name, hook", ANYWHERE)
def test_the_values_agree(host, build, name, hook):
    check(host, build, name, hook)


@pytest.mark.slow
@pytest.mark.parametrize("name, hook", ANYWHERE + NEEDS_KPROBES)
def test_the_values_agree_on_older_kernels(guest, build, name, hook):
    check(guest, build, name, hook)


@pytest.mark.parametrize("guest", ["6.1"], indirect=True)
def test_a_full_stack_fits_where_each_call_takes_32_bytes(guest, build):
    assert under_probelet(guest, build(FULL_STACK, "uprobe"), 3) == FULL_STACK.expected()


@pytest.mark.parametrize("guest", ["6.12"], indirect=True)
@pytest.mark.parametrize("name, hook", NEEDS_6_12)
def test_the_values_agree_in_newer_sections(guest, build, name, hook):
    check(guest, build, name, hook)


@pytest.mark.parametrize("hook", ["uprobe.session", "uprobe.session.s"])
def test_a_session_chooses_its_returns_and_keeps_its_cookie(host, build, hook):
    program = build(SESSION, hook)
    if host.run("./app", KEY, 0, program, check=False).status:
        pytest.skip("this kernel has no sessions of user probes, or not with these kfuncs")
    check(host, build, "session", hook)


@pytest.mark.slow
@pytest.mark.parametrize("hook", ["uprobe.session", "kprobe.session"])
@pytest.mark.parametrize("guest", ["6.1"], indirect=True)
def test_a_kernel_without_sessions_says_what_to_use(guest, build, hook):
    program = build(Case("HOOK int both_ends(void *ctx) { return 0; }", None), hook)
    assert "use an entry and a return probe" in guest.probelet("run", program, "--", "true", check=False).stderr


@pytest.mark.slow
@pytest.mark.parametrize("guest", ["6.1"], indirect=True)
def test_a_kernel_without_error_injection_refuses_a_sleeping_fentry_to_both(guest, build):
    program = build(SLEEPING, "fentry.s")
    assert "is not sleepable" in guest.run("./app", KEY, 0, program, check=False).stderr
    assert "lets no program sleep in" in guest.probelet("run", program, "--", "true", check=False).stderr


def test_a_session_is_refused_where_the_return_probe_would_break_the_program(host, compiled):
    program = compiled(HEAD + 'SEC("uprobe.session/libc:dlopen") int both_ends(void *ctx) { return 0; }')
    message = host.probelet("run", program, "--", "true", check=False).stderr
    assert "false return address" in message or "this kernel has no sessions" in message


def test_what_a_full_stack_cannot_send_in_one_hit_is_counted(host, build):
    program = build(Case("""
        HOOK int full(void *ctx)
        {
            volatile u64 words[63];

    #pragma nounroll
            for (u64 i = 0; i < 20; i++) {
                words[0] = i;
                bpf_ringbuf_output(&ring, (void *)words, 8, 0);
            }
            return 0;
        }
    """, None), "uprobe.s")
    output = host.json("run", program, "--", "./app", KEY, 1)
    assert [words(event["raw"]) for event in output.events] == [[i] for i in range(16)]
    assert output.summary["lost"] == 4


def test_a_full_stack_still_has_its_hits_and_its_full_map_counted(host, build):
    result = host.probelet("run", "--stats", build(FULL_STACK, "uprobe.s"), "--", "./app", KEY, 5)
    assert re.search(r"'_small'.* 3 ", result.stderr) and re.search(r"uprobe:app:step\D+5 ", result.stderr)


@pytest.mark.parametrize("name", ["reservations", "eight_frames", "full_stack"])
def test_events_have_their_stacks(host, build, name):
    """Every record has the same one, with none of the program's own frames."""
    program = build(CASES[name], "tp_btf")
    host.probelet("record", "--call-graph", "fp", "-e", program, "--", "./app", KEY, 1)
    events = host.json("script").events
    stacks = {tuple(frame["symbol"] for frame in event["stack"]) for event in events}
    assert len(events) == sum(map(len, CASES[name].sent(1).values())) and len(stacks) == 1
    symbols = stacks.pop()
    assert "syscall" in symbols and "take_step" in symbols and not any("bpf_prog" in str(name) for name in symbols)


def test_a_reservation_that_is_never_submitted_holds_up_no_other(host, build):
    """The kernel would refuse this program, which has always run here."""
    program = build(Case("""
        PROBE(forgets) { bpf_ringbuf_reserve(&ring, 8, 0); send(n, 1); return 0; }
    """, None), "uprobe")
    assert under_probelet(host, program, 2)["ring"] == [[1, 1], [2, 1]]
