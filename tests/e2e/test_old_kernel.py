"""On Debian 11's Linux 5.10, what needs BPF says what is missing, and the rest works."""
import pytest

from rig import ROOT

LACKS = ["atomic compare-and-exchange", "task storage", "attach cookies", "array values over 4 MiB",
         "bpf_get_current_task_btf()", "bpf_task_pt_regs()", "bpf_loop()"]

pytestmark = [pytest.mark.arch("x86_64"), pytest.mark.parametrize("guest", ["5.10"], indirect=True)]


@pytest.mark.parametrize("command", [
    "run opens --",
    "run syscall_time --",
    "run function_time --param file=libc --param function=getpgid -a --",
    "trace",
    "trace -s -a",
    "trace --no-syscalls -e opens",
    "trace record",
    "record -e writes",
    "record --flight 1M -e flight",
    "record -e sched:sched_switch --filter prev_pid>1",
    "record -e cpu-clock --filter request_profile --param file=libc --param function=getpgid",
])
def test_what_needs_bpf_names_what_is_missing(guest, tmp_path, command):
    result = guest.probelet(*command.split(), "touch", "ran", check=False)
    first, *middle, last = (line.strip() for line in result.stderr.splitlines())
    assert first.startswith("probelet: this kernel (5.10.") and "is too old" in first
    assert (result.status, middle) == (1, LACKS) and last.startswith("use Linux 6.1 or newer")
    assert not (tmp_path / "ran").exists() and not (tmp_path / "perf.data").exists()


def test_doctor_says_so_and_fails(guest):
    result = guest.probelet("doctor", "--clang-path", "/no/clang", check=False)
    assert result.status == 1 and result.lines[0].startswith("no  BPF programs") and "is too old" in result.lines[0]
    assert [line.strip() for line in result.lines[1:1 + len(LACKS)]] == LACKS
    assert "yes software events" in result.lines


def test_samples_and_tracepoints_are_recorded_with_their_names(guest):
    guest.probelet("record", "-g", "-e", "cpu-clock", "-e", "syscalls:sys_enter_nanosleep", "toolbox", "short_waits")
    events = guest.json("script").events
    sleeps = [event for event in events if event["event"] == "syscalls:sys_enter_nanosleep"]
    assert [[frame["symbol"] for frame in event["stack"][:2]] for event in sleeps] == [["nap", "short_wait"]] * 3
    assert {event["comm"] for event in events if event["event"] == "cpu-clock"} == {"toolbox"}


def test_an_expression_filters_samples(guest):
    """Only in user mode: a sample inside exec can fall between the change of name and the kernel's record of it."""
    command = "sh", "-c", "toolbox short_waits; true"
    guest.probelet("record", "-e", "cpu-clock:u", "--filter", 'comm == "toolbox"', *command)
    output = guest.json("script")
    assert {event["comm"] for event in output.events} == {"toolbox"} and output.summary["filtered"] > 0


@pytest.mark.parametrize("option, field", [
    ("--code-page-size", "page sizes"), ("--data-page-size", "page sizes"), ("--weight", "weights")])
def test_a_sample_field_that_is_missing_is_named(guest, option, field):
    result = guest.probelet("record", option, "true", check=False)
    assert result.status == 1 and f"this kernel is too old to sample {field}; use Linux 5.1" in result.stderr


def test_another_mistake_is_not_blamed_on_the_kernel(guest):
    for arguments, message in (["run", "opnes"], "did you mean"), (["record", "-e", "cycles"], "hardware counter"):
        result = guest.probelet(*arguments, "--", "true", check=False)
        assert message in result.stderr and "too old" not in result.stderr


def test_a_recording_reads_as_anywhere(guest, host):
    arguments = "script", "--format", "json", "-i", ROOT / "tests/recordings/version_1.data"
    assert guest.probelet(*arguments).stdout == host.probelet(*arguments).stdout
