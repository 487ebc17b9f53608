"""One recording gives the same values, order and counts in every format."""
import re
import subprocess

import pytest

import probelet
from exports import Profile, Timeline, babeltrace2, recover, strict_json, trace_collection

pytest_plugins = ["library_fixtures"]

AWKWARD = r"""
    #include <probelet.h>

    enum colour { RED, GREEN = 7, DARK = -3 };
    EVENT(awkward) {
        u8 before_hole;
        u64 largest;
        s64 smallest;
        struct __attribute__((packed)) { u8 a; u32 b; s16 c; } packed;
        int negative : 5;
        unsigned int three : 3;
        s64 wide_bits : 41;
        bool flag;
        union { u32 whole; u8 bytes[4]; } either;
        union { u16 unsigned_half; s16 signed_half; };
        enum colour colour, unnamed;
        s16 grid[2][3];
        struct { u8 x; enum colour c; } points[2];
        unsigned __int128 huge;
        __int128 below;
        char full[4];
        STRING(text, 16);
        BYTES(blob, 8);
    };
    EVENT(names) { int event, stream, align, _x, x, pid, perf_tid, host, time; };

    SYSCALL_ENTER(getpgid, int pid)
    {
        struct awkward *a = scratch(awkward);

        a->before_hole = 255;
        a->largest = -1;
        a->smallest = 1ULL << 63;
        a->packed.a = 1, a->packed.b = 0xdeadbeef, a->packed.c = -2;
        a->negative = -16, a->three = 5, a->wide_bits = -(1LL << 40);
        a->flag = true;
        a->either.whole = 0x04030201;
        a->signed_half = -1;
        a->colour = DARK, a->unnamed = 42;
        a->grid[0][0] = -1, a->grid[0][2] = 3, a->grid[1][1] = -32768;
        a->points[1].x = 9, a->points[1].c = GREEN;
        a->huge = -1;
        a->below = (unsigned __int128)1 << 127;
        __builtin_memcpy(a->full, "abcd", 4);
        __builtin_memcpy(a->text, "\xff\"\n\x1b\\x41\xc3\xa9\xe2\x82", 13);
        a->blob.length = 3;
        __builtin_memcpy(a->blob.data, "\0\xff\x07", 3);
        submit(awkward, a);
        emit(names, 1, 2, 3, 4, 5, 6, 7, 8, 9);
    }
"""
HARD_TO_QUOTE = b'\xff"\n\x1b\\x41\xc3\xa9\xe2\x82'
VALUES = {
    "before_hole": 255, "largest": 2**64 - 1, "smallest": -2**63, "packed": {"a": 1, "b": 0xdeadbeef, "c": -2},
    "negative": -16, "three": 5, "wide_bits": -2**40, "flag": True,
    "either": {"whole": 0x04030201, "bytes": [1, 2, 3, 4]}, "unsigned_half": 65535, "signed_half": -1,
    "colour": "DARK", "unnamed": 42, "grid": [[-1, 0, 3], [0, -32768, 0]],
    "points": [{"x": 0, "c": "RED"}, {"x": 9, "c": "GREEN"}], "huge": 2**128 - 1, "below": -2**127,
    "full": "abcd", "text": HARD_TO_QUOTE, "blob": [0, 255, 7],
}
AS_STRINGS = {name: str(VALUES[name]) for name in ["unnamed", "huge", "below"]}
NAMES = dict(zip("event stream align _x x pid perf_tid host time".split(), range(1, 10)))
NUMBERED = """
    #include <probelet.h>
    EVENT(step) { int number; };
    SYSCALL_ENTER(getpgid, int number) { emit(step, .number = number); }
"""


def recovered(fields):
    return {name: recover(value) if name == "text" else value for name, value in fields.items()}


def record_and_convert(machines, folder, source, commands, *selection):
    host = machines("host", folder)
    (folder / "test.c").write_text(source)
    host.sh(commands)
    for kind in "ctf", "json", "perfetto", "pftrace", "pprof":
        host.probelet("convert", f"--to-{kind}", kind, *selection)
    return host


@pytest.fixture(scope="module")
def awkward(machines, tmp_path_factory):
    return record_and_convert(machines, tmp_path_factory.mktemp("awkward"), AWKWARD,
                              "probelet record -e test.c -- exported named 2")


def test_awkward_types_in_text(awkward):
    line = awkward.probelet("script").lines[0]
    assert line.partition("test:awkward: ")[2] == (
        "before_hole=255 largest=18446744073709551615 smallest=-9223372036854775808 packed={a=1, b=3735928559, c=-2} "
        "negative=-16 three=5 wide_bits=-1099511627776 flag=true either={whole=67305985, bytes=[1, 2, 3, 4]} "
        "unsigned_half=65535 signed_half=-1 colour=DARK unnamed=42 grid=[[-1, 0, 3], [0, -32768, 0]] "
        f"points=[{{x=0, c=RED}}, {{x=9, c=GREEN}}] huge={2**128 - 1} below={-2**127} "
        r'full="abcd" text="\xff\"\n\x1b\\x41é\xe2\x82" blob="\x00\xff\x07"')


def test_awkward_types_in_each_json(awkward):
    lines = awkward.json("script").events
    samples = strict_json(awkward.folder / "json")["samples"]
    for first, second in lines[:2], samples[:2]:
        assert (recovered(first["fields"]), second["fields"]) == (VALUES, NAMES)
        assert recover(first["comm"]) == HARD_TO_QUOTE
    timeline = Timeline(awkward.folder / "perfetto")
    instant = timeline.find("i", "test:awkward")[0]
    assert recovered(instant["args"]) == VALUES | {"perf_cpu": lines[0]["cpu"]}
    assert recover(timeline.threads[instant["tid"]]) == recover(timeline.processes[instant["pid"]]) == HARD_TO_QUOTE


def flattened(value, path=""):
    if isinstance(value, dict):
        parts = [flattened(member, f"{path}.{name}".lstrip(".")) for name, member in value.items()]
    elif isinstance(value, list):
        parts = [flattened(element, f"{path}[{index}]") for index, element in enumerate(value)]
    else:
        return {path: value}
    return {key: leaf for part in parts for key, leaf in part.items()}


def test_awkward_types_in_perfetto(awkward, perfetto):
    first, second = perfetto.load(awkward.folder / "pftrace").slices("category = 'event'")[:2]
    cpu = {"perf_cpu": awkward.json("script").events[0]["cpu"]}
    # SQL has only signed integers.
    assert recovered(first.args) == flattened(VALUES) | cpu | {
        "largest": -1, "huge": AS_STRINGS["huge"], "below": AS_STRINGS["below"]}
    assert perfetto.query("select distinct value_type from args where key = 'debug.largest'") == [("uint",)]
    assert second.args == NAMES | cpu


@pytest.mark.parametrize("read", [lambda folder: babeltrace2(folder).events, trace_collection], ids=["2", "1"])
def test_awkward_types_in_ctf(awkward, read):
    events = read(awkward.folder / "ctf")
    lines = awkward.json("script").events
    assert [(event.name, event.time, event.cpu, event.fields["perf_tid"]) for event in events] == [
        (line["event"], line["time"], line["cpu"], line["tid"]) for line in lines]
    values, names = ({name: value for name, value in event.fields.items()
                      if name not in ("perf_tid", "perf_pid", "perf_id")} for event in events[2:])
    assert recovered(values) == VALUES | AS_STRINGS | {"blob_length": 3}
    renamed = {"perf_tid": "perf_tid_dupl_1"}
    assert names == {renamed.get(name, name): value for name, value in NAMES.items()}


def test_awkward_types_in_python(awkward):
    recording = probelet.open(awkward.folder / "perf.data")
    values, names, _, _ = recording
    assert recovered({name: getattr(values, name) for name in VALUES}) == VALUES
    assert {name: getattr(names, name) for name in NAMES} == names.fields == NAMES
    assert (names.common_event, names.common_pid, names["pid"]) == ("test:names", values.pid, 6)
    assert recover(values.comm) == HARD_TO_QUOTE

    columns = recording.to_numpy("awkward")
    frame = recording.to_pandas("awkward")
    for path in list(columns)[5:]:
        expected = VALUES
        for step in re.findall(r"\w+", path):
            expected = expected[int(step) if step.isdigit() else step]
        expected = values.text if path == "text" else expected
        assert columns[path].tolist() == [expected] * 2, path
        assert [list(cell) if isinstance(expected, list) else cell for cell in frame[path]] == [expected] * 2, path
    assert {re.match(r"\w+", path)[0] for path in columns} == {"time", "cpu", "pid", "tid", "comm", *VALUES}
    assert [str(columns[name].dtype) for name in ("largest", "negative", "flag", "packed.c")] == [
        "uint64", "int32", "bool", "int16"]
    columns = recording.to_numpy("names")
    assert [columns[name][0] for name in ("pid", "common_pid", "common_time")] == [6, values.pid, names.common_time]


def test_awkward_types_in_parquet(awkward, query_parquet):
    rows = query_parquet([awkward.folder / "perf.data"], "SELECT DISTINCT ON (event) * EXCLUDE wall_time FROM dataset")
    values, names = sorted(rows, key=lambda row: row["event"])
    plain = {name: value for name, value in VALUES.items() if name in values}
    assert recovered({name: values[name] for name in plain}) == plain | AS_STRINGS
    assert set(VALUES) - set(plain) == {"packed", "either", "grid", "points"}
    assert [values[name] for name in ("packed.b", "either.bytes", "grid[1]", "points[1].c")] == [
        0xdeadbeef, [1, 2, 3, 4], [0, -32768, 0], "GREEN"]
    assert (names["event"], names["event_"], names["host_"], names["time"]) == ("test:names", 1, 8, 9)


def test_awkward_types_in_c(awkward, print_events):
    line = awkward.run(print_events, "perf.data").lines[0]
    assert line.partition("test:awkward ")[2] == (
        "before_hole=255 largest=18446744073709551615 smallest=-9223372036854775808 packed.a=1 packed.b=3735928559 "
        "packed.c=-2 negative=-16 three=5 wide_bits=-1099511627776 flag=1 either.whole=67305985 either.bytes[0]=1 "
        "either.bytes[1]=2 either.bytes[2]=3 either.bytes[3]=4 unsigned_half=65535 signed_half=-1 colour=DARK "
        "unnamed=42 grid[0][0]=-1 grid[0][1]=0 grid[0][2]=3 grid[1][0]=0 grid[1][1]=-32768 grid[1][2]=0 "
        "points[0].x=0 points[0].c=RED points[1].x=9 points[1].c=GREEN "
        "huge=" + r"\xff" * 16 + " below=" + r"\x00" * 15 + r"\x80"
        r' full=abcd text=\xff"\x0a\x1b\x41\xc3\xa9\xe2\x82 blob=\x00\xff\x07')


def test_events_from_two_cpus_rise_in_every_export(machines, tmp_path):
    record_and_convert(machines, tmp_path, NUMBERED, "probelet record -e test.c -- exported relay 300")
    rising = list(range(1, 301))
    ctf = babeltrace2(tmp_path / "ctf").events
    assert len({event.cpu for event in ctf}) == 2
    assert [event.fields["number"] for event in ctf] == rising
    assert [event.fields["number"] for event in trace_collection(tmp_path / "ctf")] == rising
    assert [sample["fields"]["number"] for sample in strict_json(tmp_path / "json")["samples"]] == rising
    instants = sorted(Timeline(tmp_path / "perfetto").find("i"), key=lambda event: event["ts"])
    assert [event["args"]["number"] for event in instants] == rising
    recording = probelet.open(tmp_path / "perf.data")
    assert [event.number for event in recording] == recording.to_numpy("step")["number"].tolist() == rising


def test_every_export_accounts_for_all_that_was_sent(machines, tmp_path):
    sent = 20000
    host = record_and_convert(machines, tmp_path, NUMBERED, f"""
        probelet record -m 1 -e test.c --filter 'number > 10' -- \\
            sh -c 'kill -STOP $PPID; exported named {sent}; kill -CONT $PPID'""", "--filter", "number > 15")
    summary = host.json("script", "--filter", "number > 15").summary
    events, lost, filtered = summary["events"], summary["lost"], summary["filtered"]
    assert (events + lost + filtered, filtered) == (sent, 15) and events and lost

    ctf = babeltrace2(tmp_path / "ctf")
    assert (len(ctf.events), ctf.discarded) == (events, lost)
    assert [int(ctf.environment[f"probelet_{name}"]) for name in ("events", "lost", "filtered")] == [events, lost, 15]
    first = subprocess.run(["babeltrace", tmp_path / "ctf"], capture_output=True, text=True, check=True)
    assert len(first.stdout.splitlines()) == events
    assert sum(map(int, re.findall(r"discarded (\d+) events", first.stderr))) == lost

    document = strict_json(tmp_path / "json")
    assert (len(document["samples"]), document["summary"]) == (events, summary)
    timeline = Timeline(tmp_path / "perfetto")
    assert (len(timeline.find("i", "test:step")), timeline.summary) == (events, summary)
    assert sum(marker["args"]["count"] for marker in timeline.find("i", "lost events")) == lost
    profile = Profile(tmp_path / "pprof")
    assert profile.total("test:step_samples") == events
    assert list(map(int, re.findall(r"\d+", profile.comments[0].replace(",", "")))) == [events, lost, filtered]

    recording = probelet.open(tmp_path / "perf.data")
    with pytest.warns(probelet.TraceWarning, match=f"{lost} events were lost"):
        assert len(recording.to_numpy("step")["number"]) == events + 5
    assert recording.summary == probelet.Summary(events + 5, lost, 10)
