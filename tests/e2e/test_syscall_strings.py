"""Newer kernels add strings such as __filename_val to the "syscalls" tracepoints, but only after BPF has run."""
import pytest

from marking import read

OPEN = "syscalls:sys_enter_openat"
EVENTS = f"{OPEN},syscalls:sys_enter_write,syscalls:sys_enter_renameat2,syscalls:sys_enter_utimensat"
# An ordinary name, one that just fits, two that are cut, an unprintable one, two in one call, NULL, and buffers.
WORK = ["sh", "-c", f"""cat missing {"a" * 63} {"b" * 64} {"c" * 200} "$(printf 'd\\1\\t\\200\\351')" 2>&-
    touch old; mv old new; rm new; echo short; echo {"e" * 100}"""]


@pytest.fixture
def newer(machine):
    if "__filename_val" not in machine.probelet("list", OPEN).stdout:
        pytest.skip("this kernel's system call tracepoints have no strings")
    return machine


on_newer = pytest.mark.parametrize("machine", ["host", "newest"], indirect=True)


def strings(output):
    return [(event["event"], {name: value for name, value in event["fields"].items() if name.endswith("_val")})
            for event in output.events]


def paths(output):
    return [fields["__filename_val"] for fields in output.fields()]


@on_newer
def test_a_filter_leaves_them_as_the_kernel_records_them(newer, host):
    newer.probelet("record", "-e", EVENTS, "-o", "plain.data", "--", *WORK)
    newer.probelet("record", "-e", EVENTS, "--filter", "cpu >= 0", "-o", "filtered.data", "--", *WORK)
    by_kernel = strings(read(host, "plain.data"))
    assert (OPEN, {"__filename_val": "c" * 63 + "..."}) in by_kernel
    assert ("syscalls:sys_enter_renameat2", {"__oldname_val": "old", "__newname_val": "new"}) in by_kernel
    assert strings(read(host, "filtered.data")) == by_kernel


@on_newer
def test_an_expression_tests_them(newer, host):
    result = newer.probelet("record", "-e", OPEN, "--filter", '__filename_val == "missing"', "--", *WORK)
    assert "2 of the system calls' strings were cut" in result.stderr
    assert paths(read(host)) == ["missing"]


@on_newer
def test_a_filter_in_c_keeps_them(newer, host, compiled):
    keep = compiled("""
        #include <probelet.h>
        SAMPLE_FILTER(keep) { return sample->raw_size >= 52 + 64; } /* the fields, and a string of 63 bytes */
    """)
    newer.probelet("record", "-e", OPEN, "--filter", keep, "--", *WORK)
    assert paths(read(host)) == ["a" * 63, "b" * 63 + "...", "c" * 63 + "..."]


@on_newer
def test_a_script_reads_them(newer, script):
    opens = script("""
        #include <probelet.h>
        TRACEPOINT(syscalls, sys_enter_openat) { print("[%s]", args->__filename_val); }
    """)
    assert newer.probelet("run", opens, "--", "cat", "/dev/null").lines[-1] == "[/dev/null]"


@on_newer
def test_they_are_no_arguments_of_the_call(newer, script):
    section = script("""
        #include <probelet.h>
        SEC("call=sys_chdir __filename_val") int call(void *ctx, int err, long value) { return 1; }
    """)
    result = newer.probelet("record", "-e", section, "--", "true", check=False)
    assert result.status != 0 and result.stderr.count("the function has filename\n") == 1
