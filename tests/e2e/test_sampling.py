"""record with the kernel's own events. Stock perf judges the recordings."""
import re
from collections import Counter

import pytest

from marking import POWERLESS, SCRIPT, TRACEPOINT, attributes, marks_by_perf, marks_of, perf, read, up_to


def test_default_sampling_finds_the_busy_function(machine, host):
    machine.sh("probelet record -g -F 100 -- marks spin 1.5" if machine.is_guest else
               "probelet record -g -- marks spin 0.2")
    output = read(host)
    assert {event["event"] for event in output.events} in ({"cycles"}, {"cpu-clock"})
    stacks = Counter(tuple(frame["symbol"] for frame in event["stack"][:2]) for event in output.events
                     if event["stack"][0]["dso"].endswith("/marks"))
    assert stacks.most_common(1)[0][0] == ("spin", "main")
    report = perf(host, "report", "--stdio", "-q", "--no-children", "-g", "none", "--sort", "comm,sym",
                  "--dsos", "marks")
    assert report.lines[0].split()[1:4] == ["marks", "[.]", "spin"]
    assert report.stderr == "" or machine.is_guest


def test_a_running_process_has_its_names_and_build_ids(host, workload):
    host.sh("""
        marks spin 100 &
        until [ "$(cat /proc/$!/comm)" = marks ]; do sleep 0.01; done
        probelet record -e cpu-clock -p $! -- marks spin 0.1
    """)
    symbols = perf(host, "script", "-F", "comm,ip,sym").lines
    assert Counter(tuple(line.split()[::2]) for line in symbols).most_common(1)[0][0] == ("marks", "spin")
    build_id = host.run("perf", "buildid-list", "-i", workload("marks")).stdout.strip()
    assert f"{build_id} {workload('marks')}" in perf(host, "buildid-list").lines


def test_kernel_addresses_resolve(host):
    host.probelet("record", "-g", "-e", "sched:sched_process_exit", "true")
    assert "do_exit" in [frame["symbol"] for frame in read(host).events[0]["stack"]]
    assert " do_exit" in perf(host, "script").stdout


def test_flags_and_terms_reach_the_kernel(host):
    host.probelet("record", "-d", "-W", "-T", "-R", "--sample-cpu", "--phys-data", "--data-page-size", "-c", 3,
                  "--code-page-size", "--all-cgroups", "-k", "mono", "-m", 64, "--call-graph", "dwarf,1024",
                  "--ev", "faults:u", "--event", "cpu-clock/freq=123,call-graph=no,name=clock/k",
                  "-e", "software/config=5,period=1,call-graph=fp,name=minor/", "true")
    faults, clock, minor = (attributes(host)[name] for name in ("faults:u", "clock", "minor"))
    assert set(faults["sample_type"].split("|")) == {
        "IP", "TID", "TIME", "ADDR", "CALLCHAIN", "CPU", "RAW", "REGS_USER", "STACK_USER", "IDENTIFIER", "DATA_SRC",
        "PHYS_ADDR", "CGROUP", "DATA_PAGE_SIZE", "CODE_PAGE_SIZE", "WEIGHT_STRUCT"}
    assert (faults["sample_freq"], faults["sample_stack_user"], faults["exclude_kernel"]) == ("3", "1024", "1")
    assert (clock["sample_freq"], clock["freq"], clock["exclude_user"]) == ("123", "1", "1")
    assert "CALLCHAIN" not in clock["sample_type"]
    assert minor["config"] == "0x5" and "CALLCHAIN" in minor["sample_type"] and "STACK_USER" not in minor["sample_type"]
    ours = [(event["ip"], event["addr"]) for event in read(host).events]
    theirs = [line.split() for line in perf(host, "script", "-G", "-F", "ip,addr").lines]
    assert ours == [(f"0x{ip}", f"0x{address}") for address, ip in theirs] != []


def test_periods_groups_and_globs(host):
    host.probelet("record", "-e", f"{TRACEPOINT}/period=10/", "-o", "tenth.data", "taskset", "-c", 0,
                  "marks", "count", 100)
    assert marks_of(read(host, "tenth.data")) == list(range(10, 101, 10))
    host.probelet("record", "-e", "{faults,syscalls:sys_*_getpgid}", "marks", "family")
    names = Counter(event["event"] for event in read(host).events)
    assert (names[TRACEPOINT], names["syscalls:sys_exit_getpgid"]) == (4, 4)
    assert names["faults"] > 0


def test_breakpoints(guest, host):
    address = guest.run("marks", "address").stdout.strip()
    guest.probelet("record", "-d", "-e", f"mem:{address}/8:w:u", "marks", "store", 50)
    assert [event["addr"] for event in read(host).events] == [address] * 50


@pytest.mark.arch("x86_64")
def test_a_missing_hardware_counter_is_explained(guest):
    result = guest.sh("for event in cycles L1-dcache-loads r1c2; do ! probelet record -e $event true; done")
    assert result.stderr.count("no such hardware counter") == 3


def test_cgroups(guest, host):
    guest.sh(f"""
        mkdir /sys/fs/cgroup/chosen; trap 'rmdir /sys/fs/cgroup/chosen' EXIT
        # This brings the perf_event controller to life, as a service manager would have.
        for change in +pids -pids; do echo $change >/sys/fs/cgroup/cgroup.subtree_control; done
        marks bystander &
        probelet record -a --all-cgroups -e {TRACEPOINT} -G chosen \
            -- sh -c 'echo $$ >/sys/fs/cgroup/chosen/cgroup.procs; exec marks count 5'
    """)
    assert marks_of(read(host)) == up_to(5)
    assert perf(host, "report", "--stdio", "-q", "--sort", "cgroup").lines[0].split()[1] == "/chosen"


@pytest.mark.arch("x86_64")
def test_sampling_without_root(guest, host):
    result = guest.sh(f"""
        old=$(sysctl -n kernel.perf_event_paranoid); trap 'sysctl -qw kernel.perf_event_paranoid=$old' EXIT
        sysctl -qw kernel.perf_event_paranoid=2
        ulimit -l 64
        {' '.join(POWERLESS)} probelet record -F 200 -- marks spin 0.5
        ! {' '.join(POWERLESS)} probelet record -o refused.data -e cpu-clock:k true || exit
        ! {' '.join(POWERLESS)} probelet record -o refused.data -m 16M true || exit
        sysctl -qw kernel.perf_event_paranoid=3
        ! {' '.join(POWERLESS)} probelet record -o refused.data true
    """)
    addresses = [int(event["ip"], 16) for event in read(host).events]
    assert addresses and max(addresses) < 2**63
    assert re.search(r"only user code is sampled.*lower that setting to 1.*locked memory.* 64 KiB by 'ulimit -l'"
                     r".*perf_event_paranoid is 3\n.*lower that setting to 2", result.stderr, re.S)


@pytest.mark.parametrize("options", [[], ["-z"], ["--compression-level=9"]])
def test_files_and_pipes(host, compiled, options):
    record = f"probelet record {' '.join(options)} -e {compiled(SCRIPT)}"
    host.sh(f"""
        {record} marks count 1
        {record} marks count 3000
        {record} -o - -- sh -c 'echo noise; marks count 3000' | cat >piped
    """)
    assert (host.folder / "perf.data").stat().st_mode & 0o777 == 0o600
    assert ((host.folder / "perf.data").stat().st_size < 3000 * 32) == bool(options)
    assert marks_of(read(host, "perf.data.old")) == [1]
    for path in "perf.data", "piped":
        assert marks_of(read(host, path)) == marks_by_perf(host, path) == up_to(3000)
