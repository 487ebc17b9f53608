"""What doctor says, against what the machine then really does."""
import pytest

from rig import PROBELET


def verdicts(result):
    return {line[4:28].strip(): line[:4].strip() for line in result.lines if line[0] != " "}


def test_doctor_knows_each_guest(guest):
    result = guest.probelet("doctor", "--clang-path", "/no/clang")
    missing = {"compiling scripts", "hardware counters", "kernel source lines"}
    if guest.kernel == "6.1":
        missing |= {"many kprobes at once", "filters in the kernel"}
    if guest.arch == "aarch64":
        missing = missing - {"hardware counters"} | {"many kprobes at once"}
        missing |= {"fentry and fexit"} if guest.kernel == "6.1" else set()
    assert {name for name, verdict in verdicts(result).items() if verdict != "yes"} == missing
    assert "apt install clang" in result.stdout


def test_doctor_agrees_with_a_run(host, compiled):
    said = verdicts(host.probelet("doctor"))
    assert said["compiling scripts"] == said["system call probes"] == said["uprobes and USDT"] == "yes"
    result = host.probelet("run", compiled("KPROBE(vfs_fallocate) {}"), "--", "true", check=False)
    assert (result.status == 0) == ("yes" in (said["kprobes"], said["fentry and fexit"]))
    assert result.status == 0 or "CONFIG_KPROBE_EVENTS" in result.stderr


def test_doctor_names_the_missing_capabilities(host):
    result = host.run("setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin", PROBELET, "doctor", check=False)
    assert result.status == 1 and "CAP_BPF and CAP_PERFMON" in result.stdout
    assert (verdicts(result)["BPF programs"], verdicts(result)["kprobes"]) == ("no", "?")


@pytest.mark.parametrize("guest", ["6.1"], indirect=True)
def test_doctor_knows_that_debian_wants_more_than_the_two_capabilities(guest):
    doctor = "setpriv --bounding-set=-all,+bpf,+perfmon probelet doctor --clang-path /no/clang"
    result = guest.sh(doctor, check=False)
    assert (result.status, verdicts(result)["BPF programs"]) == (1, "no") and "lower that setting to 2" in result.stdout
    result = guest.sh(f"""
        trap 'echo 3 >/proc/sys/kernel/perf_event_paranoid' EXIT
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        {doctor}
    """)
    said = verdicts(result)
    assert said["system call probes"] == said["fentry and fexit"] == said["kprobes"] == "yes"


@pytest.mark.parametrize("hindrance, reason", [
    ("mount -t tmpfs none /sys/kernel/btf;", "CONFIG_DEBUG_INFO_BTF"),
    # Programs load here, and the run fails only later.
    ("strace -f -o /dev/null -e trace=perf_event_open -e inject=perf_event_open:error=ENOSYS", "CONFIG_PERF_EVENTS"),
], ids=["no-types", "no-perf-events"])
def test_doctor_fails_where_a_script_does(host, hindrance, reason):
    run = host.sh(f"{hindrance} probelet run opens -- true", check=False)
    doctor = host.sh(f"{hindrance} probelet doctor", check=False)
    assert (run.status, doctor.status, verdicts(doctor)["BPF programs"]) == (1, 1, "no")
    assert reason in run.stderr and reason in doctor.stdout


@pytest.mark.parametrize("guest", ["6.1"], indirect=True)
def test_doctor_notices_a_probe_that_attaches_and_never_fires(guest):
    result = guest.sh("""
        mount -t debugfs none /mnt
        trap 'echo 1 >/mnt/kprobes/enabled' EXIT
        echo 0 >/mnt/kprobes/enabled
        probelet doctor --clang-path /no/clang
    """)
    assert (verdicts(result)["kprobes"], verdicts(result)["fentry and fexit"]) == ("no", "yes")
    assert "the event kprobe:entered never came" in result.stdout


def test_doctor_tries_uprobes_without_symbols(host):
    host.run("strip", "-o", "stripped", PROBELET)
    assert verdicts(host.run("./stripped", "doctor"))["uprobes and USDT"] == "yes"


def test_a_usdt_note_without_a_base_holds_beside_the_base_of_others(host, tmp_path):
    """A static glibc may bring probes, and so a base, to the file that has doctor's note."""
    (tmp_path / "byte").write_bytes(b"\0")
    host.run("objcopy", "--add-section", ".stapsdt.base=byte", "--change-section-address", ".stapsdt.base=0x10000000",
             PROBELET, "based")
    assert verdicts(host.run("./based", "doctor"))["uprobes and USDT"] == "yes"
