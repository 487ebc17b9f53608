"""script on files that probelet did not write. Stock perf is the judge wherever it can read them."""
import gzip
import random
import re

import pytest

from perfdata import (BPF_OUTPUT, SAMPLE_BITS, TRACEPOINT, USUAL, WRITE_BACKWARD_BIT, PerfData, keep_as_seed,
                      tracepoint_format)

RECORD = "perf record -q --no-bpf-event --no-buildid"
WRITES = "for size in 7 9; do dd if=/dev/zero of=/dev/null bs=$size count=300 status=none & done; wait"


def perfs_samples(host, path):
    lines = host.run("perf", "script", "-f", "-i", path, "-G", "--ns", "--no-itrace", "-F",
                     "comm,pid,tid,time,period,event").lines
    found = [re.fullmatch(r" *(.*?) +(-?\d+)/(-?\d+) +(\d+)\.(\d+): +(\d+) +(.*): *", line) for line in lines]
    return [(m[1], int(m[2]), int(m[3]), int(m[4] + m[5]), int(m[6]), m[7]) for m in found]


def our_samples(output):
    return [(e["comm"], e["pid"], e["tid"], e["time"], e.get("period", 1), e["event"]) for e in output.events]


def names_at_exit(host, path):
    """The name that each thread had when it first exited."""
    text = host.run("perf", "script", "-f", "-i", path, "-G", "--no-itrace", "--show-task-events", "-F",
                    "comm,tid").stdout
    exits = re.findall(r"^ *(.*?) +(\d+) +PERF_RECORD_EXIT", text, re.MULTILINE)
    return {f":{tid}": name for name, tid in reversed(exits)}


def test_public_recordings(host, shared):
    too_new_for_perf = {"sleep.compressed.data": 8, "sleep.compressed2.data": 7, "sleep.data": 7}
    paths = sorted([*shared.glob("corpus/perf.data.*"), *shared.glob("corpus/*.data")])
    assert len(paths) >= 16
    for path in paths:
        ours = our_samples(host.json("script", "-i", path))
        if path.name in too_new_for_perf:
            assert len(ours) == too_new_for_perf[path.name] and ours[-1][0] == "sleep", path.name
        else:
            # Old kernels record an exit twice, after which a perf newer than 6.1 calls the thread :TID.
            names = names_at_exit(host, path)
            theirs = [(names.get(name, name), *rest) for name, *rest in perfs_samples(host, path)]
            if path.name == "perf.data.piped.target-3.4":
                # perf makes this event's name up from its attr, and 7.2 adds the modifier for "host only".
                theirs = [(*rest, event.removesuffix(":H")) for *rest, event in theirs]
            assert ours == theirs, path.name


@pytest.mark.parametrize("options", ["-o perf.data", "-z -o perf.data", "-o - > perf.data", "-z -o - > perf.data",
                                     "--threads -o perf.data", "--threads -z -o perf.data"])
def test_perfs_tracepoints(host, tmp_path, options):
    (tmp_path / "writes").write_text(WRITES)
    host.sh(f"{RECORD} -m 64 -e syscalls:sys_enter_write -e sched:sched_process_exec {options} sh writes")
    output = host.json("script")
    # With --threads, perf's order of two samples of the same time depends on the order of the folder.
    assert sorted(our_samples(output)) == sorted(perfs_samples(host, "perf.data"))
    assert times(output) == sorted(times(output))
    assert sorted((f["fd"], f["count"]) for f in output.fields("sys_enter_write")) == [(1, 7)] * 300 + [(1, 9)] * 300
    assert [f["filename"] for f in output.fields("sched_process_exec")].count("/usr/bin/dd") == 2
    assert output.stderr == ""
    if "threads" not in options:
        assert host.sh("cat perf.data | probelet script --format json -i -").json().records == output.records
    if options.startswith("-z -o"):
        keep_as_seed(tmp_path / "perf.data", f"perf-compressed-{len(options)}")


@pytest.mark.parametrize("options", [
    "-e page-faults -c 1 -d -W --phys-data --data-page-size --code-page-size --all-cgroups --call-graph dwarf -I -R",
    "-e '{page-faults,cpu-clock,minor-faults}:S' -c 5 -g --switch-events --namespaces -T",
])
def test_perfs_sample_types(host, options):
    host.sh(f"{RECORD} {options} -m 2M true")
    ours = our_samples(host.json("script"))
    assert len(ours) > 5 and ours == perfs_samples(host, "perf.data")


def test_what_perf_lost_is_counted_once(host):
    """The command stops perf twice. The kernel tells of the first loss; only perf's total has the second."""
    command = "calls() { kill -STOP $PPID; getpgid_loop 5000; kill -CONT $PPID; }; calls; sleep 0.2; calls"
    host.sh(f"taskset -c 0 {RECORD} -m 4 -e syscalls:sys_enter_getpgid sh -c '{command}'")
    totals = re.findall(r"lost samples :(\d+)", host.run("perf", "script", "-i", "perf.data", "-D").stdout)
    summary = host.json("script").summary
    assert summary["lost"] == sum(map(int, totals)) >= 10000 - summary["events"] > 5000


def every_part(order="<", long_size=8):
    data = PerfData(order, long_size, has=SAMPLE_BITS)
    data.event("test:all", TRACEPOINT, 7, tracepoint_format("all", 7, [
        "short small;\toffset:8;\tsize:2;\tsigned:1", "char tag[2];\toffset:10;\tsize:2;\tsigned:0",
        "__data_loc char[] text;\toffset:12;\tsize:4;\tsigned:0", "u64 wide;\toffset:16;\tsize:8;\tsigned:0",
        "int pair[2];\toffset:24;\tsize:8;\tsigned:1", "__data_loc u16[] list;\toffset:32;\tsize:4;\tsigned:0",
    ], '"wide=%llx text=%s", REC->wide, __get_str(text)'))
    data.comm(12, b"worker", time=1)
    data.mmap(12, 0x1000, 0x1000, b"/no/such/file", time=2)
    raw = data.pack("HBBih2sIQiiI2H", 7, 0, 0, 12, -2, b"ab", 3 << 16 | 40, 0x0102030405060708, -1, 2, 4 << 16 | 36, 3,
                    4) + b"hi\0"
    data.sample(ip=0x1234, pid=12, tid=12, time=5_000_000_007, addr=0xabc, stream_id=1, cpu=3, period=9, read=9,
                callchain=[2**64 - 512, 0x1234, 0x1456], raw=raw, branch_stack=[(0x1100, 0x1200)], regs_user=[1, 2, 3],
                stack_user=b"the user's stack", weight=21, data_src=22, transaction=23, regs_intr=[4, 5, 6],
                phys_addr=24, cgroup=25, data_page_size=4096, code_page_size=8192, aux=b"aux data")
    data.lost(4, time=6_000_000_000, cpu=2)
    return data


@pytest.mark.parametrize("order, long_size, pipe", [("<", 8, False), ("<", 4, True), (">", 8, False), (">", 4, False),
                                                    (">", 8, True)])
def test_every_sample_part_in_every_byte_order(host, tmp_path, order, long_size, pipe):
    path = every_part(order, long_size).save(tmp_path / "perf.data", pipe)
    keep_as_seed(path, f"parts-{order == '>'}-{long_size}-{pipe}")
    last_parts = "weight == 21 && txn == 23 && phys_addr == 24 && data_pgsz == 4096 && code_pgsz == 8192"
    output = host.json("script", "--filter", last_parts)
    assert [(frame["ip"], frame["dso"]) for frame in output.events[0].pop("stack")] == [
        ("0x1234", "/no/such/file"), ("0x1456", "/no/such/file")]
    assert output.records == [
        {"type": "event", "event": "test:all", "time": 5_000_000_007, "cpu": 3, "pid": 12, "tid": 12, "comm": "worker",
         "fields": {"small": -2, "tag": "ab", "text": "hi", "wide": 0x0102030405060708, "pair": [-1, 2],
                    "list": [3, 4]}, "ip": "0x1234", "addr": "0xabc", "period": 9},
        {"type": "lost", "cpu": 2, "count": 4},
        {"type": "summary", "events": 1, "lost": 4, "filtered": 0}]


def test_perf_reads_every_sample_part_back_from_our_writer(host, tmp_path):
    def dump(name):
        return host.run("perf", "script", "-i", name, "-F", "comm,tid,cpu,time,event,trace,ip,addr,weight,brstack,"
                        "uregs,iregs,phys_addr,data_page_size,code_page_size").stdout

    expected = dump(every_part().save(tmp_path / "whole.data"))
    assert "wide=102030405060708 text=hi" in expected and "0x1100/0x1200" in expected
    for order in "<>":
        (tmp_path / "cut.data").write_bytes(every_part(order).pipe_mode() + b"\0\0\0")
        host.probelet("repair", "cut.data")
        assert dump("cut.data") == expected
        assert every_part().records[2] in (tmp_path / "cut.data").read_bytes()


def counted(count=5, **options):
    data = PerfData(**options)
    data.event("cpu-clock")
    for time in range(1, count + 1):
        data.sample(tid=1, time=time)
    return data


def times(output):
    return [event["time"] for event in output.events]


@pytest.mark.parametrize("attr_size", [64, 96, 136, 512])
@pytest.mark.parametrize("pipe", [False, True])
def test_attrs_of_any_size(host, tmp_path, attr_size, pipe):
    counted(attr_size=attr_size).save(tmp_path / "perf.data", pipe)
    assert times(host.json("script")) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("pipe", [False, True])
def test_what_is_unknown_is_skipped_and_counted(host, tmp_path, pipe):
    data = counted(2)
    data.event("page-faults", config=2)
    data.record(50, bytes(24))
    data.record(300, bytes(40))
    data.sample(event=8, tid=1, time=3)
    data.sample(event=1, tid=1, time=4)
    data.extra_features[200] = b"new"
    data.save(tmp_path / "perf.data", pipe)
    output = host.json("script")
    assert times(output) == [1, 2, 4]
    assert output.stderr.splitlines() == [
        "probelet: perf.data: skipped records of unknown types: 2",
        "probelet: perf.data: skipped unknown header features: 1",
        "probelet: perf.data: skipped samples of events that it does not describe: 1"]


@pytest.mark.parametrize("pipe", [False, True])
def test_cpus_are_merged_as_perf_merges_them(host, tmp_path, pipe):
    data, generator, now = counted(0), random.Random(1), [1] * 40
    for round_number in range(1, 30):
        for cpu in range(len(now)):
            while now[cpu] < round_number * 1000 + cpu * 20:
                data.sample(tid=cpu + 1, cpu=cpu, time=now[cpu])
                now[cpu] += generator.randrange(200)
        data.end_round()
    data.save(tmp_path / "perf.data", pipe)
    output = host.sh(f"{'cat perf.data | probelet script -i -' if pipe else 'probelet script'} --format json").json()
    assert times(output) == sorted(times(output)) and output.stderr == ""
    assert our_samples(output) == perfs_samples(host, "perf.data")


def test_a_record_that_comes_too_late_is_counted(host, tmp_path):
    data = counted()
    data.end_round()
    data.end_round()
    data.sample(tid=1, time=2)
    data.save(tmp_path / "perf.data")
    output = host.json("script")
    assert times(output) == [1, 2, 3, 4, 5, 2] and "records out of time order: 1" in output.stderr


def test_memory_does_not_grow_with_the_file(host, tmp_path):
    """96 MB without a round, in 1,600 runs that all overlap."""
    data = counted(0, has=[*USUAL, "aux"])
    for run in range(1600):
        data.sample(tid=1, time=1 + run, aux=bytes(30000))
        data.sample(tid=1, time=1601 + run, aux=bytes(30000))
    data.save(tmp_path / "perf.data", pipe=True)
    for command in "probelet script", "cat perf.data | probelet script -i -":
        assert times(host.sh(f"ulimit -v 64000; {command} --format json").json()) == list(range(1, 3201))
    (tmp_path / "perf.data").unlink()


def test_a_long_run_through_a_pipe_outgrows_the_memory(host, tmp_path):
    data = counted(0, has=[*USUAL, "aux"])
    for time in *range(2, 1000, 2), 501:
        data.sample(tid=1, time=time, aux=bytes(30000))
    data.save(tmp_path / "perf.data", pipe=True)
    assert times(host.json("script")) == times(host.sh("cat perf.data | probelet script --format json -i -").json()) \
        == sorted([*range(2, 1000, 2), 501])
    assert "TMPDIR" in host.sh("cat perf.data | TMPDIR=missing probelet script -i -", check=False).stderr


def test_an_overwritten_ring_comes_out_in_order_whatever_its_size(host):
    """It has its newest record first, and more records than there can be runs."""
    host.sh(f"{RECORD} --overwrite -m 16M -e syscalls:sys_enter_getpgid -- getpgid_loop 70000 2")
    ours = host.sh("probelet script | awk '{ print $4 }'")
    assert ours.lines == host.sh("perf script -i perf.data --ns -F time | tr -d ' '").lines
    assert (len(ours.lines), ours.stderr) == (140000, "")


@pytest.mark.parametrize("rings, size", [(3, 8), (1000, 3000)], ids=["few", "more-than-memory-holds"])
def test_backward_rings_are_merged(host, tmp_path, rings, size):
    """Samples of the same time stay in the order of the file."""
    data = PerfData(has=[*USUAL, "aux"])
    data.event("cpu-clock", flag_bits=[WRITE_BACKWARD_BIT])
    written = [(ring + 1, step * rings // 2 + ring // 2) for ring in range(rings) for step in (*range(11, 1, -1), 2)]
    for number, (tid, time) in enumerate(written):
        data.sample(tid=tid, time=time, period=number, aux=bytes(size))
    data.save(tmp_path / "perf.data", pipe=True)
    for command in "probelet script", "cat perf.data | probelet script -i -":
        events = host.sh(f"{command} --format json").json().events
        assert [(event["time"], event["period"]) for event in events] == sorted(
            (time, number) for number, (_, time) in enumerate(written))
    if rings > 3:
        (tmp_path / "perf.data").unlink()


def test_an_address_follows_its_processs_mappings(host, tmp_path):
    data = counted(0, has=[*USUAL, "callchain"])
    steps = [(1, b"/a"), (2, b"/b"), (1, None), (1, b"/c"), (2, None)]
    for time, (pid, path) in enumerate(steps, 1):
        if path:
            data.mmap(pid, 0x1000, 0x1000, path, time=time)
        data.sample(tid=pid, time=time, callchain=[0x1800])
    data.save(tmp_path / "perf.data")
    assert re.findall(r"^\t.*\((.*)\)", host.probelet("script").stdout, re.MULTILINE) == ["/a", "/b", "/a", "/c", "/b"]


def test_a_cut_file_gives_every_whole_record(host, tmp_path):
    data = counted()
    whole = data.file_mode()
    fourth = whole.index(data.records[3])
    never_finished = whole[:48] + bytes(8) + whole[56:fourth]
    for cut in whole[:fourth + 20], never_finished:
        (tmp_path / "perf.data").write_bytes(cut)
        output = host.json("script")
        assert times(output) == [1, 2, 3] and output.summary["cut"] and output.events[0]["event"] == "cpu-clock"
        assert f"perf.data was cut short; every whole record, up to offset {fourth}, was read" in output.stderr
        host.probelet("repair", "perf.data")
        assert (tmp_path / "perf.data.old").read_bytes() == cut
        assert [sample[3] for sample in perfs_samples(host, "perf.data")] == [1, 2, 3]
    repaired = (tmp_path / "perf.data").read_bytes()
    assert "nothing to repair" in host.probelet("repair", "perf.data").stderr
    assert (tmp_path / "perf.data").read_bytes() == repaired


@pytest.mark.parametrize("size, problem", [(0, "an impossible size"), (44, "an impossible size"),
                                           (4000, "past the end of the data"), (40, "too short")])
def test_a_damaged_file_gives_what_came_before(host, tmp_path, size, problem):
    data = counted()
    data.records[3] = data.records[3][:6] + data.pack("H", size) + data.records[3][8:size if size == 40 else None]
    offset = data.save(tmp_path / "perf.data").read_bytes().index(data.records[3])
    result = host.probelet("script", "--format", "json", check=False)
    assert result.status == 1 and times(result.json()) == [1, 2, 3]
    assert f"damaged at offset {offset}: " in result.stderr and problem in result.stderr
    host.probelet("repair", "perf.data")
    assert times(host.json("script")) == [1, 2, 3]


def test_other_files_are_named(host, tmp_path):
    whole = counted().file_mode()
    (tmp_path / "folder").mkdir()
    for name, contents, message in [
        ("empty", b"", "it is empty"), ("packed", gzip.compress(whole), "gzip"), ("folder", None, "it is a folder"),
        ("notes", "café\n".encode() * 500, "it is text"), ("/usr/bin/true", None, "an ELF program"),
        ("noise", bytes(range(200, 256)), "some other kind"), ("absent", None, "No such file"),
        ("short", whole[:50], "cut short at offset 50"), ("bare", counted().pipe_mode()[:16], "describes no events"),
    ]:
        if contents is not None:
            (tmp_path / name).write_bytes(contents)
        result = host.probelet("script", "-i", name, check=False)
        assert (result.status, result.stdout) == (1, "") and message in result.stderr and name in result.stderr


def too_many_events():
    data = PerfData(attr_size=64)
    for _ in range(65537):
        data.event("")
    return data.file_mode()


def too_many_fields():
    data = counted(0)
    fields = [f"int f{index};\toffset:8;\tsize:4;\tsigned:1" for index in range(4097)]
    data.event("a:b", TRACEPOINT, 7, tracepoint_format("b", 7, fields))
    return data.pipe_mode()


def huge_formats():
    data = counted(0)
    data.record(66, data.pack("I", 2**32 - 8))
    return data.pipe_mode()


def huge_feature():
    data = counted()
    data.extra_features[11] = bytes(33 << 20)
    return data.file_mode()


def huge_call_chain():
    data = counted(0, has=[*USUAL, "callchain"])
    data.sample(tid=1, time=1, callchain=[])
    data.records[0] = data.records[0][:-8] + data.pack("Q", 2**61)
    return data.file_mode()


def with_catalog(contents, version=1):
    data = counted(0)
    data.record(65, b"PROBELET" + data.pack("HBBI", version, 1, 0, len(contents)) + contents)
    return data.file_mode()


def nested_arrays(depth, count):
    """Arrays of arrays of an empty struct, which take no room in a record."""
    pack = PerfData().pack
    types = pack("3Bx3I", 6, 0, 0, 0, 0, 0) + b"".join(pack("3Bx3I", 5, 0, 0, 0, count, n + 1) for n in range(depth))
    return with_catalog(pack("3I", 258, 4 + len(types), len(types)) + types)


@pytest.mark.parametrize("message, make", {
    "65536 events": too_many_events,
    "more than 4096 fields": too_many_fields,
    "formats pass the limit of 32 MiB": huge_formats,
    "past the limit of 32 MiB": huge_feature,
    "too short": huge_call_chain,
    "more than 32 deep": lambda: nested_arrays(2000, 1),
    "1048576 values": lambda: nested_arrays(8, 1000),
    "format version 2": lambda: with_catalog(b"", version=2),
}.items())
def test_limits(host, tmp_path, message, make):
    (tmp_path / "perf.data").write_bytes(make())
    result = host.sh("ulimit -v 100000; timeout 20 probelet script", check=False)
    assert result.status == 1 and message in result.stderr


def test_selection(host, tmp_path):
    data = counted(0)
    data.event("page-faults:u", config=2)
    for index in range(8):
        data.sample(index % 2, pid=10 + index // 4, tid=20 + index, time=9_000_000 * 10**9 + index, ip=index)
    data.save(tmp_path / "perf.data")
    for options, kept in [
        ("--time 9000000.000000002,9000000.000000004", [2, 3, 4]), ("--time 9000000.000000006,", [6, 7]),
        ("--pid 11", [4, 5, 6, 7]), ("--tid 21,23 --tid 20", [0, 1, 3]), ("--event page-faults", [1, 3, 5, 7]),
        ("-e cpu-* --pid 10", [0, 2]), ("--filter ip>5", [6, 7]),
    ]:
        output = host.json("script", "perf.data", *options.split())
        assert [time % 10 for time in times(output)] == kept and output.summary["filtered"] == 8 - len(kept)
    for options, message in [
        ("--time 5", "START,END"), ("--time 2,1", "ends before"), ("--pid x", "not a list of ids"),
        ("--event cpu-clok", "did you mean 'cpu-clock'"), ("--filter addr>1", "addr"), ("a b", "one recording"),
        ("--format xml", "text and json"),
    ]:
        result = host.probelet("script", *options.split(), check=False)
        assert (result.status, result.stdout) == (2, "") and message in result.stderr


def test_bpf_output_is_printed_as_perf_prints_it(host, tmp_path):
    data = PerfData(has=[*USUAL, "raw"])
    data.event("evt", config=BPF_OUTPUT)
    for time, raw in enumerate([b"Raise a BPF event!\0", b"\1\2\x7f\x1b[2J", b"line\n", b"twelve bytes", b"ab"], 1):
        data.sample(tid=1, time=time, raw=raw)
    data.save(tmp_path / "perf.data")
    ours, theirs = ([line for line in host.run(tool, "script", "-i", "perf.data").lines if " evt:" not in line]
                    for tool in ("probelet", "perf"))
    assert '      BPF string: "Raise a BPF event!"' in ours and ours == theirs
    assert [(event["raw"], event.get("text")) for event in host.json("script").events[3:]] == [
        (b"twelve bytes".hex(), None), ("61620000", "ab")]


def test_output_that_goes_nowhere(host, tmp_path):
    counted(20000).save(tmp_path / "perf.data")
    result = host.sh("probelet script | head -n 1")
    assert result.stdout == "              :1       1 [000]     0.000000001: cpu-clock: period=1 ip=0x0 " \
                            "[unknown] ([unknown])\n"
    assert result.stderr == ""
    result = host.sh("probelet script > /dev/full", check=False)
    assert result.status == 1 and "No space left" in result.stderr
