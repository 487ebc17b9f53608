"""--dump-programs, against the kernel's own disassembly."""
import re

LATE_FAULT = """
    #include <probelet.h>
    EVENT(hit) { long number; STRING(text, 16); };
    HIST(numbers);
    STATS(totals, int);
    SYSCALL_ENTER(getpgid, long number)
    {
        hist_add(numbers, (u64)number / 3);
        stats_add(totals, 1, -number);
        emit(hit, .number = number);
        *(volatile long *)bpf_ktime_get_ns();
    }
"""


def instructions(text, pattern):
    return {int(number): words for number, words in re.findall(pattern, text, re.MULTILINE)}


def without_numbers_in_hex(instruction):
    return re.sub(r"0x([\da-f]+)", lambda match: str(int(match[1], 16)), instruction)


def test_the_listing_is_what_the_verifier_saw(machine, compiled):
    result = machine.probelet("run", compiled(LATE_FAULT), "--dump-programs", "-v", "--", "true", check=False)
    # The log has an opcode before each instruction, and the registers' state after it or on lines of its own.
    ours = instructions(result.stderr, r"^ +(\d+): (?!\(|R\d|frame\d|safe)(.+)$")
    kernels = instructions(result.stderr, r"^(?:probelet:| +) (\d+): \([\da-f]{2}\) (.+?) *(?:;.*| \d+: .*)?$")
    # The kernel has replaced each map by its address, and spells calls of functions and atomic operations otherwise.
    # A new one has also turned each branch that can go only one way into a jump.
    alike = {number: without_numbers_in_hex(words) for number, words in kernels.items()
             if not re.search(r"map\[|<\w.*>$|^lock", ours[number]) and not words.startswith("goto")}
    assert len(alike) > 100
    assert {number: without_numbers_in_hex(ours[number]) for number in alike} == alike


def test_every_program_is_listed_with_its_source_and_the_run_goes_on(host, compiled):
    counter = compiled("""
        #include <probelet.h>
        COUNTS(calls);
        SYSCALL_ENTER(getpgid) { count_add(calls, 1); }
        INTERVAL(60000) { stop(); }
    """)
    result = host.probelet("record", "--dump-programs", "-e", counter, "-e", "cpu-clock", "--filter", "cpu < 9999",
                           "--", "getpgid_loop", 3)
    assert re.findall(r"the program for (\S+) has", result.stderr) == \
        ["--filter", "interval:60000ms", "syscall_enter:getpgid"]
    assert "test.c:3: SYSCALL_ENTER(getpgid) { count_add(calls, 1); }" in result.stderr
    assert "<add calls>:" in result.stderr
    assert host.json("script").maps["calls"]["value"] == 3


def test_functions_are_listed_under_names_that_say_what_they_do(host, compiled):
    script = compiled("""
        #include <probelet.h>
        EVENT(hit) { long number; };
        static __noinline long twice(long number) { return 2 * number; }
        SYSCALL_ENTER(getpgid, long number) { emit(hit, .number = twice(number)); }
    """)
    names = re.findall(r"^ *<(.+)>:$", host.probelet("run", script, "--dump-programs", "true").stderr, re.MULTILINE)
    assert {"twice", "emit test:hit"} <= set(names) and "function" not in names
