"""Nothing is left behind, nobody is harmed, and a hostile setting gives a working run or the true cause."""
import contextlib
import re

import pytest

from guest.kernels import KERNELS
from guest.qemu import Guest
from marking import SCRIPT, TRACEPOINT, UNTIL_TRUE, marks_by_perf, marks_of, marks_of_both, read, record_both, up_to
from rig import ROOT, Machine

KILLS = 16
MANY_KINDS = """
    #include <probelet.h>
    EVENT(hit) { int kind; };
    HIST(kinds);
    SYSCALL_ENTER(getpgid) { emit(hit, .kind = 1); hist_add(kinds, 1); }
    TRACEPOINT(sched, sched_switch) { emit(hit, .kind = 2); }
    KPROBE(vfs_read) { emit(hit, .kind = 3); }
    UPROBE("%s", main) { emit(hit, .kind = 4); }
    INTERVAL(100) { emit(hit, .kind = 5); }
"""


def with_only(*capabilities):
    return "setpriv --inh-caps -all --bounding-set -all" + "".join(f",+{name}" for name in capabilities)


@pytest.mark.slow
def test_sigkill_at_any_moment_leaves_nothing(guest, compiled, workload):
    probes = compiled(MANY_KINDS % workload("marks"))
    (guest.folder / "kills.sh").write_text(UNTIL_TRUE + f"""
        mount -t tracefs none /sys/kernel/tracing
        mkdir /tmp/kills; cd /tmp/kills; trap 'rm -r /tmp/kills' EXIT
        state() {{
            for kind in prog map link; do bpftool $kind show; done
            cat /sys/kernel/tracing/dynamic_events /sys/kernel/tracing/enabled_functions /proc/self/mounts
            find /tmp /run /dev/shm /var/tmp /root -xdev ! -name 'perf.data' ! -name perf.data.old
            pgrep -l 'probelet|marks' || true
        }}
        is_clean() {{ [ "$(state)" = "$before" ]; }}
        start() {{ probelet record -e {probes} -e {TRACEPOINT} -e cpu-clock -F 20 -- marks count 5 100000 & }}
        before=$(state)
        # The first run reads its files from the host, so the second is the one to time.
        start; wait; rm perf.data

        began=${{EPOCHREALTIME/./}}
        start
        until_true test -e perf.data
        set_up=$((${{EPOCHREALTIME/./}} - began))
        ! is_clean || exit
        wait

        RANDOM=1
        for step in $(seq 0 $(($1 - 1))); do
            start
            sleep $(((step * 100 + RANDOM % 100) * set_up * 12 / 1000 / $1))e-6
            kill -KILL $! || true
            # A run that ended before its kill shows that the machine was busier while the set-up was timed.
            if wait $!; then set_up=$((set_up / 2)); else echo $?; fi
        done
        until_true is_clean || diff <(echo "$before") <(state)
    """)
    statuses = guest.run("bash", "-eu", "kills.sh", KILLS, timeout=900).lines
    assert set(statuses) == {"137"} and len(statuses) >= KILLS / 4


def test_two_probelets_and_perf_each_see_every_hit(machine, host, compiled):
    rejects = compiled("""
        #include <probelet.h>
        SEC("syscalls:sys_enter_getpgid") int reject(void *ctx) { return 0; }
    """, "rejects")
    record = f"{record_both(compiled)} -e {rejects}"
    machine.sh(f"{record} -o outer.data -- {record} -o inner.data -- "
               f"perf record -q --no-bpf-event -B -N -e {TRACEPOINT} -o perf.data -- marks count 500")
    assert marks_of_both(host, "outer.data") == marks_of_both(host, "inner.data") == up_to(500)
    assert marks_by_perf(host) == up_to(500)


def test_cpus_that_come_and_go(guest, host, compiled):
    (guest.folder / "cycle.sh").write_text(UNTIL_TRUE + """
        cd /sys/devices/system/cpu
        echo 0 >cpu1/online; echo 1 >cpu1/online; echo 1 >cpu2/online
        [ $# = 0 ] || for cpu in 1 2; do until_true grep -q "CPU $cpu came online" "$1"; done
        taskset -c 1 marks count 2; taskset -c 2 marks count 3
        echo 0 >cpu2/online
    """)
    guest.sh(f"""
        [ "$(cat /sys/devices/system/cpu/{{online,possible}} | xargs)" = "0-1 0-3" ]
        {record_both(compiled)} -o command.data -- bash -e cycle.sh
        {record_both(compiled)} -o all.data -a -- bash -e cycle.sh $PWD/notes 2>notes
    """)
    for path in "command.data", "all.data":
        assert marks_of_both(host, path) == [1, 2, 1, 2, 3]
        assert [event["cpu"] for event in read(host, path).events] == [1] * 4 + [2] * 6
    assert "its samples and names of tasks are missing until" in (guest.folder / "notes").read_text()


def test_few_capabilities_and_little_locked_memory(machine, host, compiled):
    marks = compiled(SCRIPT)
    debians_default = f"""
        ! {with_only("bpf", "perfmon")} probelet run {marks} -- true || exit
        trap 'sysctl -q kernel.perf_event_paranoid=3' EXIT
        sysctl -q kernel.perf_event_paranoid=2
    """
    result = machine.sh(f"""
        {debians_default if machine.is_guest else ""}
        ulimit -l 64
        {with_only("bpf", "perfmon")} probelet record -e {marks} -e cpu-clock -F 1 -- marks count 100
        ! {with_only("bpf")} probelet run {marks} -- true || exit
        ! {with_only("perfmon")} probelet run {marks} -- true || exit
        ! {with_only()} probelet run {marks} -- true
    """)
    assert [fields["pid"] for fields in read(host).fields("mark")] == up_to(100)
    assert re.findall(r"this process lacks (.*)", result.stderr) == \
        ["CAP_PERFMON", "CAP_BPF", "CAP_BPF and CAP_PERFMON"]
    assert "locked" not in result.stderr
    assert ("while kernel.perf_event_paranoid is 3" in result.stderr) == machine.is_guest


def test_few_descriptors(host, compiled):
    outcomes = set()
    for limit in *range(4, 12), *range(12, 200, 4):
        result = host.sh(f"ulimit -n {limit}; exec {record_both(compiled)} -- marks count 3", check=False)
        outcomes.add(result.status)
        if not result.status:
            break
        assert re.search("open files", result.stderr), f"with {limit}: {result.stderr}"
    assert outcomes == {0, 1}
    assert marks_of_both(host) == [1, 2, 3]


def test_a_kernel_without_btf(host, compiled):
    result = host.run("bash", "-c", f"""
        mount -t tmpfs none /sys/kernel/btf
        probelet record -e {TRACEPOINT} -- marks count 3 && probelet run {compiled(SCRIPT)} -- marks count 3
    """, check=False)
    assert marks_of(read(host)) == [1, 2, 3]
    assert (result.status, result.stdout) == (1, "") and "CONFIG_DEBUG_INFO_BTF" in result.stderr


@pytest.mark.parametrize("guest", ["6.12"], indirect=True)
def test_lockdown_is_named(guest, compiled):
    # Lockdown cannot be lifted, so it gets a guest of its own.
    kernel = KERNELS[guest.arch][guest.name]
    with contextlib.closing(Guest(kernel, guest.target.userland, guest.folder, [ROOT])) as own:
        result = Machine(guest.name, own, guest.folder, "/root", guest.target, guest.kernel).sh(f"""
            mount -t securityfs none /sys/kernel/security
            echo confidentiality >/sys/kernel/security/lockdown
            for event in {compiled(SCRIPT)} {TRACEPOINT} cpu-clock; do
                probelet record -e $event -- marks count 3 2>&1 | xargs -d '\\n' || true
            done
        """)
    script, tracepoint, samples = result.lines
    assert "lockdown (confidentiality)" in script and "wrote" not in script
    assert tracepoint.endswith(": 3 events, 0 lost, 0 filtered")
    assert re.search(r": [1-9]\d* events, 0 lost, 0 filtered$", samples)


def test_no_planted_link_is_followed(host, compiled):
    host.sh("""
        echo precious >victim
        mkdir -m 1777 public
        ln -s ../victim public/out; chown -h 4242 public/out
    """)
    for start in ["record", "-e"], ["run"]:
        result = host.probelet(*start, compiled(SCRIPT), "-o", "public/out", "marks", "count", 1, check=False)
        assert (host.folder / "victim").read_text() == "precious\n"
        assert result.status == 1 and "symbolic link" in result.stderr


def test_reading_needs_no_privileges(host, compiled):
    host.probelet("record", "-e", compiled(SCRIPT), "marks", "count", 3)
    assert len(host.sh(f"{with_only()} probelet script").lines) == 3


def test_a_helper_that_sends_signals_needs_a_flag(host, compiled):
    killer = compiled("""
        #include <probelet.h>
        SYSCALL_ENTER(getpgid) { bpf_send_signal(10); }
    """)
    result = host.probelet("run", killer, "marks", "count", 1, check=False)
    assert result.status in (1, 2) and "--unsafe" in result.stderr
    assert host.probelet("run", killer, "--unsafe", "marks", "count", 100, 10000, check=False).status == 128 + 10


@pytest.mark.parametrize("arguments, victim", [
    ("run test.c -o test.c true", "test.c"), ("trace -e test.c -o link true", "test.c"),
    ("record -e test.c -o test.c true", "test.c"), ("run test.c -o app true", "app"),
    ("trace -o app ./app", "app"), ("report -i data.svg --flamegraph data.svg", "data.svg")])
def test_an_output_never_replaces_an_input(host, script, workload, arguments, victim):
    script('#include <probelet.h>\nUPROBE("./app", plain) {}')
    host.sh(f"cp {workload('shapes')} app; ln -s test.c link; probelet record -o data.svg true")
    before = (host.folder / victim).read_bytes()
    result = host.probelet(*arguments.split(), check=False)
    assert result.status == 2 and "name another file" in result.stderr
    assert (host.folder / victim).read_bytes() == before


@pytest.mark.parametrize("mode", ["600", "644"])
def test_an_export_is_as_private_as_its_recording(host, mode):
    assert set(host.sh(f"""
        umask 022; probelet record -g true; chmod {mode} perf.data
        for format in json ctf perfetto pftrace pprof; do probelet convert --to-$format $format; done
        probelet report --flamegraph graph.svg
        stat -c %a json ctf/* perfetto pftrace pprof graph.svg
    """).lines) == {mode}
