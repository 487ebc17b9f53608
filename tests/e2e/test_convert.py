"""probelet convert: CTF, JSON and pprof beside perf's own, and how output is written."""
import os
import pty
import re
import subprocess
import time

import pytest

from exports import Profile, Timeline, babeltrace2, decode_profile, need_perf_with_ctf, strict_json, trace_collection
from perfdata import TRACEPOINT, USUAL, PerfData, tracepoint_format
from rig import PROBELET

FORMATS = ["ctf", "json", "perfetto", "pftrace", "pprof"]
CALLS = "import ctypes, os, select; select.epoll().register(os.pipe()[0]); ctypes.CDLL(None).syscall(209, 0, 5, 0)"


@pytest.fixture(scope="module")
def by_perf(machines, tmp_path_factory):
    """What stock perf recorded: samples.data with stacks, and perf.data with tracepoints."""
    host = machines("host", tmp_path_factory.mktemp("by_perf"))
    host.run("sh", "-ec", """
        perf record -q --no-bpf-event -N -g -e cpu-clock:u -c 100000 -o samples.data getpgid_loop 100000 &
        perf record -q --no-bpf-event -N -k mono -e syscalls:sys_enter_io_submit,syscalls:sys_enter_epoll_ctl \\
            -e sched:sched_process_exec,raw_syscalls:sys_enter python3 -ISc "$0"
        wait $!""", CALLS)
    return host


@pytest.mark.parametrize("recording", ["perf.data", "samples.data"])
def test_ctf_equals_perfs(by_perf, tmp_path, recording):
    need_perf_with_ctf(by_perf)
    by_perf.run("perf", "data", "convert", "--all", "-i", recording, "--to-ctf", tmp_path / "theirs")
    by_perf.probelet("data", "convert", "--all", "-i", recording, "--to-ctf", tmp_path / "ours")
    ours = babeltrace2(tmp_path / "ours").events
    assert ours == babeltrace2(tmp_path / "theirs").events
    assert trace_collection(tmp_path / "ours") == ours
    assert by_perf.run("babeltrace2", tmp_path / "ours").lines == by_perf.run("babeltrace2", tmp_path / "theirs").lines
    assert {"perf_comm", "perf_mmap2", "perf_exit"} < {event.name for event in ours}


def test_ctf_takes_reserved_and_repeated_names_and_the_time_of_day(by_perf, tmp_path):
    by_perf.probelet("data", "convert", "--tod", "--to-ctf", tmp_path / "ctf")
    for events in babeltrace2(tmp_path / "ctf").events, trace_collection(tmp_path / "ctf"):
        by_name = {event.name: event for event in events}
        assert by_name["syscalls:sys_enter_io_submit"].fields["nr"] == 5
        assert by_name["syscalls:sys_enter_epoll_ctl"].fields["event"]
        assert abs(events[0].time / 1e9 - (by_perf.folder / "perf.data").stat().st_mtime) < 600
    refused = by_perf.probelet("convert", "-i", "samples.data", "--tod", "--to-ctf", tmp_path / "other", check=False)
    assert refused.status == 1 and "-k mono" in refused.stderr and not (tmp_path / "other").exists()


def test_json_has_all_of_perfs(by_perf, tmp_path):
    by_perf.run("perf", "data", "convert", "-i", "samples.data", "--to-json", tmp_path / "theirs")
    by_perf.probelet("data", "convert", "-i", "samples.data", "--to-json", tmp_path / "ours")
    ours, theirs = strict_json(tmp_path / "ours"), strict_json(tmp_path / "theirs")
    assert (ours["linux-perf-json-version"], ours["headers"]) == (1, theirs["headers"])

    def outline(sample):
        chain = sample["callchain"]
        return ([sample[key] for key in ("timestamp", "pid", "tid", "comm")], chain[0]["ip"],
                [frame for frame in chain if frame.get("symbol") == "main"][:1])

    assert list(map(outline, ours["samples"])) == list(map(outline, theirs["samples"]))
    assert any(outline(sample)[2] for sample in ours["samples"])
    assert {(sample["event"], sample["period"]) for sample in ours["samples"]} == {("cpu-clock:u", 100000)}


def test_pprof_has_every_sample_and_its_stack(by_perf, tmp_path):
    by_perf.probelet("convert", "samples.data", "--to-pprof", tmp_path / "profile")
    profile = Profile(tmp_path / "profile")
    events = by_perf.json("script", "-i", "samples.data").events
    assert profile.units == {"cpu-clock:u_samples": "count", "cpu-clock:u": "nanoseconds"}
    assert profile.total("cpu-clock:u") == len(events) * 100000 > 0
    assert len(profile.samples) < len(events)
    assert sorted(repr((names, labels)) for names, values, labels in profile.samples
                  for _ in range(values["cpu-clock:u_samples"])) == sorted(
        repr(([frame["symbol"] for frame in event["stack"]], {key: event[key] for key in ("comm", "pid", "tid")}))
        for event in events)


def test_selection(by_perf, tmp_path):
    everything = by_perf.json("script").events
    middle = everything[len(everything) // 2]
    by_perf.probelet("convert", "--to-json", tmp_path / "json", "--pid", middle["pid"], "--event",
                     "raw_syscalls:sys_enter", "--time", "{}.{:09},".format(*divmod(middle["time"], 10**9)),
                     "--filter", "args[1] == 5")
    document = strict_json(tmp_path / "json")
    assert [sample["timestamp"] for sample in document["samples"]] == [
        event["time"] for event in everything if event["event"] == "raw_syscalls:sys_enter"
        and event["time"] >= middle["time"] and event["fields"]["args"][1] == 5] != []
    assert document["summary"]["filtered"] == len(everything) - len(document["samples"])


def test_a_selection_of_nothing_gives_outputs_that_read(by_perf, tmp_path):
    for kind in FORMATS:
        by_perf.probelet("convert", f"--to-{kind}", tmp_path / kind, "--time", "0,0.001")
    assert babeltrace2(tmp_path / "ctf").events == trace_collection(tmp_path / "ctf") == []
    assert strict_json(tmp_path / "json")["samples"] == Timeline(tmp_path / "perfetto").events == []
    assert Profile(tmp_path / "pprof").samples == []


def test_json_follows_a_thread_that_changes_its_name_and_mappings(host, tmp_path):
    data = PerfData()
    data.event("cpu-clock")
    for moment, name in (10, b"before"), (20, b"after"):
        data.comm(7, name, time=moment)
        data.sample(tid=7, ip=0x1000, time=moment + 1)
        data.mmap(7, 0x1000, 0x1000, b"/missing/" + name, time=moment + 2)
        data.sample(tid=7, ip=0x1000, time=moment + 3)
        data.sample(tid=7, ip=0x1000, time=moment + 4, period=5)
    host.probelet("convert", data.save(tmp_path / "in"), "--to-json", "json")
    assert [(sample["comm"], sample["callchain"][0].get("dso"), sample["period"])
            for sample in strict_json(tmp_path / "json")["samples"]] == [
        ("before", None, 1), ("before", "before", 1), ("before", "before", 5),
        ("after", "before", 1), ("after", "after", 1), ("after", "after", 5)]


def test_ctf_keeps_hostile_names_as_text_and_says_what_it_cannot_hold(host, tmp_path):
    name = 'a:"; }; event { /* \\'
    data = PerfData(has=[*USUAL, "raw"])
    data.event(name, TRACEPOINT, 9, tracepoint_format("b", 9, [
        f"int {field};\toffset:{8 + 4 * place};\tsize:4;\tsigned:1" for place, field in enumerate(["nr", "nr", "9"])]))
    for moment in 30, 40, 10:
        data.sample(time=moment, raw=data.pack("8x3i", 1, 2, 3))
        data.end_round()
        data.end_round()
    assert "out of order" in host.probelet("convert", data.save(tmp_path / "in"), "--to-ctf", "ctf").stderr
    for events in babeltrace2(tmp_path / "ctf").events, trace_collection(tmp_path / "ctf"):
        assert [(event.name, event.time) for event in events] == [(name, 30), (name, 40), (name, 40)]
        assert [events[0].fields[field] for field in ("nr", "nr_dupl_1", "9")] == [1, 2, 3]
    data.sample(time=50, cpu=8192, raw=bytes(20))
    refused = host.probelet("convert", data.save(tmp_path / "in"), "--to-ctf", "other", check=False)
    assert refused.status == 1 and "8192 CPUs" in refused.stderr


def test_pprof_is_right_when_its_tables_are_emptied_on_the_way(host, tmp_path):
    data = PerfData(has=[*USUAL, "callchain"])
    data.event("cpu-clock")
    stacks = [range(number << 20, (number << 20) + 100) for number in range(1, 2200)]
    for moment, stack in enumerate(stacks + stacks[:10]):
        data.sample(tid=7, time=moment, callchain=stack, period=3)
    host.probelet("convert", data.save(tmp_path / "in"), "--to-pprof", "profile")
    text = decode_profile(tmp_path / "profile")
    addresses = dict(re.findall(r"location {\s+id: (\d+)\s+mapping_id: \d+\s+address: (\d+)", text))
    assert sorted(int(addresses[place]) for place in re.findall(r"location_id: (\d+)", text)) == sorted(
        address for stack in stacks + stacks[:10] for address in stack)
    assert re.findall(r"value: (\d+)", text) == ["1", "3"] * (len(stacks) + 10)


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("kind", ["ctf", "json"])
def test_output_is_whole_or_absent_and_replaced_only_with_force(by_perf, tmp_path, tmp_path_factory, kind):
    convert = "convert", f"--to-{kind}", tmp_path / "out"
    whole = (by_perf.folder / "samples.data").read_bytes()
    start, size = (int.from_bytes(whole[at:at + 8], "little") for at in (40, 48))
    damaged = tmp_path_factory.mktemp("damaged") / "perf.data"
    damaged.write_bytes(whole[:start + size // 2] + bytes(size - size // 2) + whole[start + size:])

    failed = by_perf.probelet(*convert, "-i", damaged, check=False)
    assert failed.status == 1 and "offset" in failed.stderr and "repair" in failed.stderr
    assert contents(tmp_path) == {}
    by_perf.probelet(*convert)
    before = contents(tmp_path)
    assert "-f" in by_perf.probelet(*convert, check=False).stderr
    assert by_perf.probelet(*convert, "-f", "-i", damaged, check=False).status == 1
    full = by_perf.run("sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec probelet "$@"', "-", *convert, "-f", check=False)
    assert full.status == 1 and "File too large" in full.stderr
    assert contents(tmp_path) == before
    by_perf.probelet(*convert, "-f", "-i", "samples.data")
    assert contents(tmp_path) != before and os.listdir(tmp_path) == ["out"]


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "exactly one of"),
    (["--to-json", "a", "--to-ctf", "b"], 2, "exactly one of"),
    (["--to-json", "a", "--all"], 2, "--all goes only with --to-ctf"),
    (["--to-json", ""], 2, "empty"),
    (["--to-ctf", "."], 2, "a folder of its own"),
    (["-f", "--to-json", "./perf.data"], 2, "is the recording itself"),
    (["-f", "--to-ctf", "perf.data"], 1, "Not a directory"),
    (["-f", "--to-ctf", "mine"], 1, "holds 'notes'"),
    (["--to-json", "missing/a"], 1, "No such file"),
])
def test_refusals_destroy_nothing(by_perf, tmp_path, arguments, status, message):
    (tmp_path / "perf.data").write_bytes((by_perf.folder / "perf.data").read_bytes())
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes").write_text("keep")
    before = contents(tmp_path)
    result = by_perf.probelet("convert", *arguments, cwd=tmp_path, check=False)
    assert result.status == status and message in result.stderr
    assert contents(tmp_path) == before


def test_a_terminal_gets_progress_and_a_kill_leaves_nothing(host, tmp_path):
    piped = host.probelet("record", "-o", "-", "-e", "page-faults", "-c", 1, "--", "python3", "-c", "b'x' * 10**8").raw
    terminal, other_end = pty.openpty()
    os.set_blocking(terminal, False)
    shown = b""
    with subprocess.Popen([PROBELET, "convert", "-i", "-", "--to-ctf", "ctf"], cwd=tmp_path, stdin=subprocess.PIPE,
                          stderr=other_end, bufsize=0) as convert:
        for start in range(0, len(piped) - 32768, 16384):
            convert.stdin.write(piped[start:start + 16384])
            time.sleep(0.02)
        while not shown:
            os.set_blocking(terminal, True)
            shown = os.read(terminal, 4096)
        convert.kill()
    assert re.match(rb"\r[\d.]+\S* ?\S*B", shown)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("guest", ["6.1"], indirect=True)
def test_perfs_bpf_output_pipeline(guest, host, compiled, tmp_path):
    compiled("""
        struct bpf_map_def SEC("maps") channel = {
            .type = BPF_MAP_TYPE_PERF_EVENT_ARRAY, .key_size = 4, .value_size = 4, .max_entries = __NR_CPUS__,
        };

        SEC("on_write=sys_write")
        int on_write(void *ctx)
        {
            u32 cpu = bpf_get_smp_processor_id();
            u64 now = bpf_ktime_get_ns();
            u32 words[] = { now, now >> 32, cpu };

            perf_event_output(ctx, &channel, cpu, words, sizeof(words));
            return 0;
        }
    """)
    check_pipeline(guest, host, "./test.o/maps.channel.event=evt/")


@pytest.mark.parametrize("guest", ["6.12"], indirect=True)
def test_perfs_bpf_output_pipeline_with_the_original_script(guest, host, shared, compiled):
    compiled(shared / "compat/test_bpf_output.c")
    check_pipeline(guest, host, "./test_bpf_output.o/maps.map_channel.event=evt/")


def check_pipeline(guest, host, script):
    guest.probelet("record", "-g", "-e", "evt=bpf-output/no-inherit/", "-e", script, "-a", "ls", "/")
    host.probelet("data", "convert", "--to-ctf", "./out.ctf")
    events = [event for event in trace_collection(host.folder / "out.ctf") if event.name.startswith("evt=")]
    assert events == babeltrace2(host.folder / "out.ctf").events != []
    previous = {}
    for event in events:
        low, high, cpu = event.fields["raw_data"]
        assert previous.get(cpu, 0) <= low + (high << 32) <= event.time and cpu == event.cpu
        previous[cpu] = event.time
    assert low + (high << 32) > event.time - 10**9
    for reader in "babeltrace", "babeltrace2":
        assert host.run(reader, "./out.ctf").stdout.count("raw_len = 3, raw_data = [ [0] = 0x") == len(events)


def test_other_peoples_recordings_convert(host, shared, tmp_path):
    for recording in sorted((shared / "corpus").glob("*.data*")):
        if recording.name.startswith("LICENSE"):
            continue
        count = host.json("script", "-i", recording).summary["events"]
        for kind in FORMATS:
            host.probelet("convert", "-f", "-i", recording, f"--to-{kind}", kind)
        for reader in "babeltrace", "babeltrace2":
            assert len(host.run(reader, "ctf").lines) == count, recording
        assert len(strict_json(tmp_path / "json")["samples"]) == count, recording
        assert Timeline(tmp_path / "perfetto").summary["events"] == count, recording
        profile = Profile(tmp_path / "pprof")
        assert sum(sum(values[kind] for kind in values if kind.endswith("_samples"))
                   for _, values, _ in profile.samples) == count, recording
