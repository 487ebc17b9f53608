"""The C library and the Python package."""
import datetime
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time

import pytest

import probelet
from perfdata import BPF_OUTPUT, PerfData
from rig import BUILD, ROOT

pytest_plugins = ["library_fixtures"]

STEPS = """
    #include <probelet.h>
    PARAM(int, above, 0, "");
    EVENT(step) { int number; as_port port; as_ipv4 address; };
    COUNTS(steps);
    SYSCALL_ENTER(getpgid, int number)
    {
        count_add(steps, 1);
        if (number > above)
            emit(step, .number = number, .port = 0x5000, .address = 0x0100007f);
    }
"""
PACKAGE = {"PYTHONPATH": ROOT / "python"}


@pytest.fixture(scope="module")
def steps(machines, tmp_path_factory):
    host = machines("host", tmp_path_factory.mktemp("steps"))
    (host.folder / "steps.c").write_text(STEPS)
    host.sh("""probelet build steps.c -o steps.o
               probelet record -e steps.o -- exported relay 10
               probelet record -g -e page-faults -c 1 -d -o faults.data -- exported relay 1""")
    return host


def test_the_library_exports_its_header_and_nothing_else(host):
    header = (ROOT / "include/probelet/probelet.h").read_text()
    listed = host.run("nm", "-D", "--defined-only", BUILD / "src/api/libprobelet.so").lines
    symbols = [line.split()[-1] for line in listed if " A " not in line and "probelet_private_" not in line]
    versions = dict.fromkeys(re.findall(r"\b(probelet_\w+)\(", header), 1)
    versions |= {"probelet_error_code": 2, "probelet_fd": 2}
    assert set(symbols) == {f"{name}@@PROBELET_{version}" for name, version in versions.items()}


def test_the_c_example_reads_and_runs(steps, print_events):
    assert steps.run(print_events, "perf.data").lines == [
        f"{event['time']} [{event['cpu']}] {event['pid']}/{event['tid']} exported steps:step "
        f"number={event['fields']['number']} port={0x5000} address={0x0100007f}"
        for event in steps.json("script").events]
    live = steps.run(print_events, "steps.o", "sh", "-c", "exported relay 3; exit 7", check=False)
    assert (live.status, re.findall(r"number=(\d+)", live.stdout)) == (7, ["1", "2", "3"])
    assert live.stderr.endswith("3 events, 0 lost\n")
    for arguments, message in (["steps.c"], "text"), (["missing.c", "true"], "missing.c"):
        failed = steps.run(print_events, *arguments, check=False)
        assert failed.status == 1 and message in failed.stderr and not failed.stdout


def test_events_and_columns_equal_the_commands(steps):
    printed = steps.json("script")
    recording = probelet.open(steps.folder / "perf.data")
    events, frame = list(recording), recording.to_pandas("steps:step")
    assert (recording.event_names, recording.host) == (["steps:step"], socket.gethostname())
    for key in "time", "cpu", "pid", "tid", "comm":
        assert [getattr(event, key) for event in events] == list(frame[key]) == [line[key] for line in printed.events]
    assert list(frame["number"]) == [event.number for event in events] == list(range(1, 11))
    assert (events[0].port, events[0].address) == (frame["port"][0], frame["address"][0]) == (80, "127.0.0.1")
    assert (recording.summary, recording.maps) == (probelet.Summary(10, 0, 0), printed.maps)
    assert list(recording.to_numpy("step", ["number", "time"])) == ["number", "time"]


def test_samples_have_addresses_and_stacks(steps):
    printed = steps.json("script", "-i", "faults.data").events
    recording = probelet.open(steps.folder / "faults.data")
    events, columns = list(recording), recording.to_numpy("page-faults")
    for key in "ip", "addr":
        assert [getattr(event, key) for event in events] == list(columns[key]) == [int(e[key], 16) for e in printed]
    assert [event.period for event in events] == list(columns["period"]) == [1] * len(printed) != []
    assert [event.stack for event in events] == list(columns["stack"]) == [
        [(int(frame["ip"], 16), frame["symbol"], frame["dso"]) for frame in line["stack"]] for line in printed]


def test_samples_that_hold_nothing_have_no_columns(tmp_path):
    """The file also seeds the fuzzers, which run under UBSan."""
    empty = PerfData(has=[])
    empty.event("evt", config=BPF_OUTPUT)
    empty.sample()
    empty.save(tmp_path / "perf.data")
    recording = probelet.open(tmp_path / "perf.data")
    assert recording.to_numpy("evt") == {}
    assert recording.summary.events == 1


def test_mistakes_are_named(steps, tmp_path):
    recording = probelet.open(steps.folder / "perf.data")
    for error, message, mistake in [
        (probelet.Error, "No such file", lambda: probelet.open(tmp_path / "missing")),
        (probelet.Error, "no event called 'stop'.*'steps:step'", lambda: recording.to_numpy("stop")),
        (probelet.Error, "no column 'numbr'.*number", lambda: recording.to_numpy("step", ["numbr"])),
        (AttributeError, "no 'numbr'.*number", lambda: next(iter(recording)).numbr),
        (TypeError, "a list", lambda: probelet.run(steps.folder / "steps.o", "true")),
        (probelet.Error, "empty", lambda: probelet.run(steps.folder / "steps.o", [])),
        (probelet.Error, "below", lambda: probelet.run(steps.folder / "steps.o", ["true"], params={"below": 1})),
        (ValueError, "process id", lambda: probelet.run(steps.folder / "steps.o", pid=0)),
    ]:
        with pytest.raises(error, match=message):
            mistake()
    assert len(list(recording)) == 10


def test_a_cut_recording_warns_and_a_pipe_reads_once(steps, tmp_path):
    piped = steps.probelet("record", "-o", "-", "-e", "steps.o", "--", "exported", "named", 1000).raw
    (tmp_path / "cut").write_bytes(piped[:-20001])
    recording = probelet.open(tmp_path / "cut")
    with pytest.warns(probelet.TraceWarning, match="cut"):
        numbers = recording.to_numpy("step")["number"].tolist()
    assert numbers == list(range(1, len(numbers) + 1)) and 0 < len(numbers) < 1000 and recording.summary.cut
    twice = steps.run(sys.executable, "-c", "import probelet; r = probelet.open('-'); print(len(list(r))); list(r)",
                      stdin=piped, env=PACKAGE, check=False)
    assert twice.stdout == "1000\n" and "only once" in twice.stderr


def test_run_gives_live_events_then_results(steps, workload):
    run = probelet.run(steps.folder / "steps.o", ["sh", "-c", '"$0" relay 5; exit 3', workload("exported")],
                       params={"above": 2}, stacks=True)
    assert run.summary is None
    events = list(run)
    assert [event.number for event in events] == [3, 4, 5]
    assert all(any(frame.symbol and "getpgid" in frame.symbol for frame in event.stack) for event in events)
    assert (run.exit_status, run.summary) == (3, probelet.Summary(3, 0, 0))
    assert run.maps["steps"] == steps.json("run", "steps.o", "--", "exported", "relay", 5).maps["steps"]


def test_a_run_ends_in_each_way_and_leaves_nothing(steps, tmp_path):
    script = steps.folder / "steps.o"
    endless = [sys.executable, "-ISc", "import os, time; os.getpgid(1); time.sleep(600)"]
    descriptors = len(os.listdir("/proc/self/fd"))
    with probelet.run(script, endless) as run:
        pids = [next(run).pid]
    assert run.summary.events == 1 and list(run) == []

    run = probelet.run(script, endless)
    pids.append(next(run).pid)
    threading.Timer(0.1, run.stop).start()
    assert list(run) == []

    # A shell starts a job in the background with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), probelet.run(script, endless) as run:
        for event in run:
            pids.append(event.pid)
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()

    for event in probelet.run(script, endless):
        pids.append(event.pid)
        break

    with probelet.run(script, endless):
        pass
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        assert list(probelet.run(script, pid=other.pid, timeout=0.05)) == []
    assert not any(os.path.exists(f"/proc/{pid}") for pid in pids)
    assert len(os.listdir("/proc/self/fd")) == descriptors


def test_a_run_that_is_never_iterated_still_runs(steps, tmp_path, workload):
    run = probelet.run(steps.folder / "steps.o", ["sh", "-c", '"$0" named 3; : >"$1"; exit 4', workload("exported"),
                                                  tmp_path / "ran"])
    while not (tmp_path / "ran").exists():
        time.sleep(0.01)
    assert (run.wait(), run.summary.events, run.maps["steps"]["value"], run.statistics) == (4, 3, 3, [])


CALLER = r"""
    #include <poll.h>
    #include <pthread.h>
    #include <stdio.h>
    #include <sys/resource.h>
    #include <unistd.h>
    #include <probelet/probelet.h>

    static void *start(void *script)
    {
        /* The options as the first release had them. */
        struct { size_t size; const char *const *command, *const *params; uint64_t a, b; int32_t c, d; } options = {
            sizeof(options), (const char *[]){ "sh", "-c", "sleep 1; exported named 3", NULL } };
        return probelet_start(script, (void *)&options);
    }

    int main(int argc, char **argv)
    {
        struct probelet_trace *trace;
        const struct probelet_event *event;
        enum probelet_step step;
        struct rlimit limit;
        pthread_t starter;
        int ends[2], wakes = 0;
        char byte;

        if (pipe2(ends, 02000000 /* O_CLOEXEC */) || pthread_create(&starter, NULL, start, argv[1]))
            return 1;
        pthread_join(starter, (void **)&trace);
        close(ends[1]);
        printf("pipe %zd\n", read(ends[0], &byte, 1));
        do {
            wakes += poll(&(struct pollfd){ probelet_fd(trace), POLLIN }, 1, -1);
            while ((step = probelet_next(trace, &event)) == PROBELET_EVENT)
                continue;
        } while (step == PROBELET_IDLE);
        getrlimit(RLIMIT_NOFILE, &limit);
        printf("events %d\n", (int)probelet_count(trace, PROBELET_COUNT_EVENTS));
        printf("limit %d\nspins %d\n", (int)limit.rlim_cur, wakes > 5000);
        printf("codes %d %d", probelet_error_code(trace), probelet_error_code(probelet_open("absent")));
        printf(" %d\n", probelet_error_code(probelet_open("caller.c")));
    }
"""


def test_the_library_fits_into_its_callers_event_loop(steps, host):
    (host.folder / "caller.c").write_text(CALLER)
    host.run("gcc", "-D_GNU_SOURCE", "caller.c", "-o", "caller", f"-I{ROOT}/include", f"-L{BUILD}/src/api",
             f"-Wl,-rpath,{BUILD}/src/api", "-lprobelet")
    assert host.run("prlimit", "--nofile=1024:4096", "./caller", steps.folder / "steps.o").lines == [
        "pipe 0", "events 3", "limit 1024", "spins 0", "codes 0 2 5"]


def test_a_recording_that_was_made_again_is_not_mixed_with_the_old(steps, host):
    record = ["record", "-e", steps.folder / "steps.o", "--", "exported", "named"]
    host.probelet(*record, 3)
    recording = probelet.open(host.folder / "perf.data")
    assert recording.summary.events == 3
    host.probelet(*record, 7)
    with pytest.raises(probelet.Error, match="replaced"):
        list(recording)


def test_a_dataset_is_private_and_follows_no_planted_link(steps, host, query_parquet):
    recordings = [steps.folder / "perf.data"]
    host.sh("mkdir victim dataset; ln -s ../victim dataset/_recordings; chown -h 65534 dataset/_recordings")
    with pytest.raises(BaseException, match="belongs to another user"):
        query_parquet(recordings, "SELECT 1")
    assert not os.listdir(host.folder / "victim")
    host.sh("rm -r dataset")
    query_parquet(recordings, "SELECT 1")
    assert set(host.sh("find dataset -printf '%m\\n'").lines) == {"600", "700"}


def test_a_slow_loop_is_told_of_its_losses(steps, workload):
    command = ["sh", "-c", '"$0" named 20000', workload("exported")]
    with pytest.warns(probelet.TraceWarning, match="lost"), \
            probelet.run(steps.folder / "steps.o", command, buffer_size=1) as run:
        first = next(run)
        while os.path.exists(f"/proc/{first.pid}/fd/0"):
            time.sleep(0.01)
        received = 1 + len(list(run))
    assert (run.summary.events, run.summary.lost) == (received, 20000 - received)


def test_parquet_holds_many_machines(steps, tmp_path, query_parquet):
    name = "web 2/é"
    steps.run("unshare", "-u", "python3", "-c", "import os, socket, sys; socket.sethostname(sys.argv[1]);"
              "os.execvp('probelet', sys.argv[2:])", name,
              "probelet", "record", "-o", tmp_path / "other", "-e", "steps.o", "--", "exported", "relay", 4)
    files = [steps.folder / "perf.data", tmp_path / "other", tmp_path / "other", steps.folder / "faults.data"]
    rows = query_parquet(files, """
        SELECT event, host, count(*) AS events, sum(number) AS total, max(stack[1].dso) AS dso,
               max(epoch_us(wall_time)) AS last FROM dataset GROUP BY ALL ORDER BY total""")
    faults = steps.json("script", "-i", "faults.data").events
    assert [tuple(row.values())[:-1] for row in rows] == [
        ("steps:step", name, 4, 10, None), ("steps:step", socket.gethostname(), 10, 55, None),
        ("page-faults", socket.gethostname(), len(faults), None, max(fault["stack"][0]["dso"] for fault in faults))]
    assert abs(rows[0]["last"] / 1e6 - datetime.datetime.now().timestamp()) < 600
    accounts = [json.loads(path.read_text()) for path in (tmp_path / "dataset/_recordings").iterdir()]
    assert sorted((account["events"], account["lost"]) for account in accounts) == [(4, 0), (10, 0), (len(faults), 0)]


def test_the_worked_example_plots(host):
    host.probelet("record", "-e", "writes", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=4096", "count=10",
                  "status=none")
    result = host.run(sys.executable, ROOT / "examples/python/plot_writes.py", "perf.data", "writes.png", env=PACKAGE)
    assert result.lines[-1].split() == ["dd", "40960"]
    assert (host.folder / "writes.png").read_bytes().startswith(b"\x89PNG")
