"""Return probes and timers, on functions that end in every way. No probe may change what a program does."""
import re
import shutil

import pytest

from rig import ROOT

PROGRAMS = ROOT / "tests/programs"
# A call is paired rightly if the timer's answer lies between the clock readings around its own start and stop.
PAIRS = """
    #include <probelet.h>
    PARAM(char[64], function, "timed", "");
    struct around { u64 before, after; };
    HASH(_starts, long, struct around, 1 << 20);
    TIMER(call);
    COUNTS(entries);
    COUNTS(right);
    COUNTS(wrong);
    UPROBE("./app", $function, long number)
    {
        struct around start = { bpf_ktime_get_ns() };
        timer_start(call);
        start.after = bpf_ktime_get_ns();
        bpf_map_update_elem(&_starts, &number, &start, BPF_ANY);
        count_add(entries, 1);
    }
    URETPROBE("./app", $function, long number)
    {
        u64 before = bpf_ktime_get_ns(), took = timer_stop(call), after = bpf_ktime_get_ns();
        struct around *start = bpf_map_lookup_elem(&_starts, &number);
        if (start && took >= before - start->after && took <= after - start->before)
            count_add(right, 1);
        else
            count_add(wrong, 1);
    }
"""
HEAD = "#include <probelet.h>\nEVENT(hit) { char what[24]; long value; };\n"


def hit(macro, function, file="./app"):
    return f'{macro}("{file}", {function}, long value) {{ emit(hit, "{function}", value); }}\n'


def values(output, what):
    return [fields["value"] for fields in output.fields("hit") if fields["what"] == what]


def statistics(output):
    return {found["kind"]: found["count"] for found in output.summary.get("statistics", [])}


def check_pairs(machine, compiled, function, *arguments):
    output = machine.json("run", compiled(PAIRS), "--param", f"function={function}", "--", "./app", *arguments,
                          timeout=600)
    calls, returns = map(int, re.search(r"(\d+) calls, (\d+) returns", output.stderr).groups())
    assert [output.maps[name]["value"] for name in ("entries", "right", "wrong")] == [calls, returns, 0]
    assert statistics(output) == ({"unreturned_calls": calls - returns} if calls > returns else {})
    return calls, returns


@pytest.fixture
def app(tmp_path, workload):
    return lambda name: shutil.copy(workload(name), tmp_path / "app")


def test_longjmp_and_coroutines(machine, compiled, app):
    app("exits")
    assert check_pairs(machine, compiled, "timed", "mix", 200) == (200, 147)


def test_deep_recursion_and_an_ending_thread(host, compiled, app):
    app("exits")
    depth = 200 if host.is_guest else 20000
    assert check_pairs(host, compiled, "timed", "recurse", depth) == (depth, depth)
    assert check_pairs(host, compiled, "timed", "thread") == (1, 0)


@pytest.mark.parametrize("count", [2000, pytest.param(1000000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("language", ["C", "C++", "Rust", "Go"])
def test_every_return_is_paired_with_its_own_call(host, compiled, app, language, count):
    if language == "C":
        app("exits")
    else:
        host.run(*{"C++": ["g++", "-O2", "-g", "-o", "app", PROGRAMS / "throws.cc"],
                   "Rust": ["rustc", "-O", "-g", "-o", "app", PROGRAMS / "panics.rs"],
                   "Go": ["go", "build", "-o", "app", PROGRAMS / "grows.go"]}[language])
    calls, returns = check_pairs(host, compiled, "main.timed" if language == "Go" else "timed",
                                 *["mix"] * (language == "C"), count)
    assert count <= calls and calls / 3 < returns < calls


def test_a_call_that_forks_returns_in_both_processes(machine, compiled, app):
    app("exits")
    output = machine.json("run", compiled(HEAD + hit("URETPROBE", "timed")), "--", "./app", "fork")
    assert values(output, "timed") == [1, 1] and len({event["pid"] for event in output.events}) == 2


@pytest.mark.parametrize("shell", [[], ["sh", "-c"]])
def test_every_shape_of_function_gives_one_entry_and_one_return(machine, compiled, app, shell):
    app("shapes")
    functions = ["jumps_directly", "jumps_through_pointer", "jumps_to_library", "switches", "loops"]
    source = HEAD + "".join(hit(macro, name) for name in functions for macro in ("UPROBE", "URETPROBE")) + """
        UPROBE("./app", only_returns) { emit(hit, "only_returns", 1); }
        URETPROBE("./app", only_returns) { emit(hit, "only_returns", 2); }
    """
    output = machine.json("run", compiled(source), "--", *shell, "./app")
    for name in functions:
        assert values(output, name) == [value for i in range(6) for value in (i, i + 1)], name
    assert values(output, "only_returns") == [1, 2] * 6 and not statistics(output)


def test_a_glob_gives_the_returns_of_a_tail_call_from_the_inside_out(host, compiled, app):
    app("shapes")
    source = """
        #include <probelet.h>
        EVENT(out) { as_symbol function; };
        URETPROBE("./app", "[jp]*[yn]") { emit(out, bpf_get_func_ip(ctx)); }
    """
    output = host.json("run", compiled(source), "--", "./app")
    assert [fields["function"] for fields in output.fields("out")][:3] == ["plain", "jumps_directly", "plain"]


def test_a_return_probe_sees_the_caller(machine, compiled, app):
    app("shapes")
    source = """
        #include <probelet.h>
        #include <bpf/bpf_tracing.h>
        EVENT(out) { as_symbol ip; };
        URETPROBE("./app", switches) { emit(out, PT_REGS_IP((struct pt_regs *)ctx)); }
    """
    events = machine.json("run", compiled(source), "-g", "--", "./app").events
    assert len(events) == 6
    for event in events:
        assert event["fields"]["ip"].startswith("main+") and event["stack"][0]["symbol"] == "main"


THROWS_BEHIND_POINTER = """
    extern "C" __attribute__((noipa)) long thrower(long n) { if (n) throw 1; return n; }
    long (*volatile pointer)(long) = thrower;
    extern "C" __attribute__((noipa)) long through(long n) { return pointer(n); }
    int main(int count, char **) { try { through(count - 1); } catch (int) {} }
"""


def test_a_tail_call_that_may_throw_is_refused(host, compiled):
    (host.folder / "app.cc").write_text(THROWS_BEHIND_POINTER)
    host.run("g++", "-O2", "-g", "app.cc", "-o", "app")
    program = compiled(HEAD + hit("URETPROBE", "through"))
    refused = host.probelet("run", program, "--", "./app", check=False)
    assert refused.status == 1 and "it ends in a jump through a pointer" in refused.stderr
    assert "uses exceptions or panics" in refused.stderr and "--unsafe" in refused.stderr
    assert values(host.json("run", program, "--unsafe", "--", "./app"), "through") == [0]

    glob = host.json("run", compiled(HEAD + hit("URETPROBE", "thro*")), "--", "./app")
    assert values(glob, "thro*") == [0] and "cannot probe through in" in glob.stderr


def test_a_library_is_not_broken_in_a_program_that_starts_later(host, compiled):
    (host.folder / "lib.c").write_text("long through(long (*f)(long), long n) { return f(n); }")
    (host.folder / "app.cc").write_text("""
        extern "C" long through(long (*f)(long), long n);
        int main() { try { through([](long n) -> long { throw 1; }, 1); } catch (int) {} }
    """)
    host.sh("gcc -O2 -shared -fPIC lib.c -o libthrough.so; g++ -O2 app.cc -o app ./libthrough.so")
    program = compiled(HEAD + hit("URETPROBE", "through", "./libthrough.so"))
    result = host.probelet("run", program, "--format", "json", "--", "sh", "-c", "./app", check=False)
    if "before Linux 6.13" not in result.stderr:
        assert result.status == 0 and statistics(result.json()) == {"unseen_returns": 1}


WAITS = """
    #include <stdio.h>
    #include <unistd.h>
    __attribute__((noipa)) long work(long n) { return n + 1; }
    int main(void)
    {
        while (access("go", F_OK))
            usleep(10000);
        return printf("%d\\n", *(volatile unsigned char *)work == 0xcc) < 0 || work(1) != 2;
    }
"""


@pytest.mark.arch("x86_64")
def test_a_process_that_is_no_target_has_no_breakpoint(machine, host, compiled):
    (host.folder / "app.c").write_text(WAITS)
    host.run("gcc", "-O2", "-g", "app.c", "-o", "app")
    output = machine.sh(f"""
        ./app >target & target=$!
        ./app >other & other=$!
        for pid in $target $other; do
            until grep -q libc.so /proc/$pid/maps && [ /proc/$pid/exe -ef app ]; do :; done
        done
        probelet run {compiled(HEAD + hit("URETPROBE", "work"))} --format json -p $target -- \\
            sh -c ": >go; until [ -s other ]; do sleep 0.05; done; exec sleep 100"
    """).json()
    assert values(output, "work") == [2]
    assert [(host.folder / name).read_text() for name in ("target", "other")] == ["1\n", "0\n"]


ODD_INSTRUCTIONS = r"""
    #define FUNCTION(name, code) ".globl " name "\n.type " name ", @function\n" name ":\n" code "\nret\n" \
        ".size " name ", . - " name "\n"
    asm(FUNCTION("odd_locked", "lock incl (%rdi)") FUNCTION("odd_vector", "vzeroupper")
        FUNCTION("odd_plain", "mov $1, %eax"));
    void odd_locked(int *), odd_plain(int *);
    int main(void) { int n = 0; odd_locked(&n); odd_plain(0); }
"""


@pytest.mark.arch("x86_64")
def test_instructions_that_cannot_be_probed_are_named(machine, host, compiled):
    (host.folder / "app.c").write_text(ODD_INSTRUCTIONS)
    host.run("gcc", "app.c", "-o", "app")
    output = machine.json("run", compiled(HEAD + hit("UPROBE", "odd_*")), "--", "./app")
    assert values(output, "odd_*") == [0]
    assert "cannot probe odd_locked in" in output.stderr and "cannot probe odd_vector in" in output.stderr
    for place, message in [("odd_locked", "the kernel refuses"), ("odd_vector", "for a jump"),
                           ("odd_plain+1", "found no instruction that starts at")]:
        result = machine.probelet("run", compiled(HEAD + hit("UPROBE", place)), "--", "./app", check=False)
        assert result.status == 1 and message in result.stderr


def test_a_timer_between_two_go_functions_follows_the_goroutine(host, compiled):
    (host.folder / "app.go").write_text("""
        package main
        import ("sync"; "time")
        var sink int
        //go:noinline
        func open(n int) { sink = n }
        //go:noinline
        func shut(n int) { sink = -n }
        func main() {
            var group sync.WaitGroup
            for n := 1; n <= 20; n++ {
                group.Add(1)
                go func(n int) { open(n); time.Sleep(time.Duration(n) * time.Millisecond); shut(n); group.Done() }(n)
            }
            group.Wait()
        }
    """)
    host.run("go", "build", "-o", "app", "app.go")
    output = host.json("run", compiled(HEAD + """
        TIMER(held);
        UPROBE("./app", main.open) { timer_start(held); }
        UPROBE("./app", main.shut, long n) { emit(hit, "long enough", timer_stop(held) >= n * 1000000); }
    """), "--", "./app")
    assert values(output, "long enough") == [1] * 20


@pytest.mark.arch("x86_64")
def test_a_call_that_was_left_does_not_take_the_return_of_another(host, compiled):
    """Both functions end in a jump to one callee, and are called from one place."""
    (host.folder / "app.c").write_text("""
        #include <setjmp.h>
        jmp_buf back;
        __attribute__((noipa)) long callee(long leave) { if (leave) longjmp(back, 1); return 7; }
        __attribute__((noipa)) long leaves(void) { return callee(1); }
        __attribute__((noipa)) long returns(void) { return callee(0); }
        long (*volatile functions[])(void) = { leaves, returns };
        int main(void) { for (volatile int i = 0; i < 20; i++) if (!setjmp(back)) functions[i % 2](); }
    """)
    host.run("gcc", "-O2", "-g", "app.c", "-o", "app")
    output = host.json("run", compiled(HEAD + hit("URETPROBE", "leaves") + hit("URETPROBE", "returns")), "--", "./app")
    assert (values(output, "leaves"), values(output, "returns")) == ([], [7] * 10)
    assert statistics(output) == {"unreturned_calls": 10}


@pytest.mark.arch("x86_64")
@pytest.mark.parametrize("source, reason", [
    ("void *plugin() { return dlopen(0, 0); } long through() { return pointer(); }", "loads code of any kind"),
    ("void hook() { fopencookie(0, 0, {}); throw 1; } long through() { return ftell(stdin); }", "uses exceptions"),
])
def test_a_tail_call_into_code_that_is_not_known_is_refused(host, compiled, source, reason):
    (host.folder / "app.cc").write_text(f"""
        #include <dlfcn.h>
        #include <stdio.h>
        long (*volatile pointer)();
        extern "C" {{ {source} }}
        int main() {{}}
    """)
    host.run("g++" if "throw" in source else "gcc", "-O2", "-g", "app.cc", "-o", "app")
    refused = host.probelet("run", compiled(HEAD + hit("URETPROBE", "through")), "--", "./app", check=False)
    assert refused.status == 1 and reason in refused.stderr


@pytest.mark.arch("x86_64")
def test_tail_calls_past_the_kernels_depth_are_counted(host, compiled):
    (host.folder / "app.c").write_text("""
        long (*volatile pointer)(long);
        __attribute__((noipa)) long walk(long depth) { return pointer(depth); }
        long step(long depth) { return depth ? 1 + walk(depth - 1) : 0; }
        int main(void) { pointer = step; return walk(99) != 99; }
    """)
    host.run("gcc", "-O2", "-g", "app.c", "-o", "app")
    output = host.json("run", compiled(HEAD + hit("URETPROBE", "walk")), "--", "./app")
    assert values(output, "walk") == list(range(36, 100))
    assert statistics(output) in ({"unseen_returns": 36}, {"unreturned_calls": 36})
