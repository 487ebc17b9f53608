"""Reads what convert writes, with other people's readers."""
import gzip
import json
import re
import subprocess
import warnings
from dataclasses import dataclass, field

import pytest

PROFILE_PROTO = "/usr/share/gocode/src/github.com/google/pprof/proto"


def need_perf_with_ctf(host):
    if re.search(r"babeltrace\S*: \[ OFF \]", host.run("perf", "version", "--build-options").stdout):
        pytest.skip("this perf was built without CTF")


def recover(text):
    """The bytes behind a string of any output."""
    return re.sub(rb"\\x([0-9a-f]{2})", lambda found: bytes.fromhex(found[1].decode()), text.encode())


def strict_json(path):
    def refuse(what):
        raise ValueError(what)

    def unique(pairs):
        return dict(pairs) if len(dict(pairs)) == len(pairs) else refuse(pairs)

    return json.loads(path.read_bytes().decode(), parse_constant=refuse, object_pairs_hook=unique)


@dataclass
class CtfEvent:
    name: str
    time: int
    cpu: int
    fields: dict


@dataclass
class Ctf:
    events: list = field(default_factory=list)
    discarded: int = 0
    environment: dict = field(default_factory=dict)


def _plain(value):
    import bt2

    if isinstance(value, bt2._EnumerationFieldConst):
        return value.labels[0]
    if isinstance(value, bt2._StructureFieldConst):
        return {name: _plain(member) for name, member in value.items()}
    if isinstance(value, bt2._ArrayFieldConst):
        return [_plain(element) for element in value]
    return str(value) if isinstance(value, bt2._StringFieldConst) else int(value)


def babeltrace2(folder):
    import bt2

    ctf = Ctf()
    for message in bt2.TraceCollectionMessageIterator(str(folder)):
        if isinstance(message, bt2._StreamBeginningMessageConst):
            ctf.environment = {name: str(value) for name, value in message.stream.trace.environment.items()}
        elif isinstance(message, bt2._DiscardedEventsMessageConst):
            ctf.discarded += message.count
        elif isinstance(message, bt2._EventMessageConst):
            event = message.event
            ctf.events.append(CtfEvent(event.name, message.default_clock_snapshot.ns_from_origin,
                                       int(event["cpu_id"]), _plain(event.payload_field)))
    return ctf


def trace_collection(folder):
    """Babeltrace 1's events, through its Python bindings."""
    with warnings.catch_warnings(action="ignore"):
        import babeltrace

    traces = babeltrace.TraceCollection()
    assert traces.add_trace(str(folder), "ctf")
    scope = babeltrace.CTFScope.EVENT_FIELDS
    return [CtfEvent(event.name, event.timestamp, event["cpu_id"],
                     {name: event.field_with_scope(name, scope) for name in event.field_list_with_scope(scope)})
            for event in traces.events]


def _parse_message(lines):
    message = {}
    for line in lines:
        if line.strip() == "}":
            break
        name, _, value = line.strip().partition(" ")
        value = _parse_message(lines) if value == "{" else value[1:-1] if value[0] == '"' else json.loads(value)
        message.setdefault(name.rstrip(":"), []).append(value)
    return message


def decode_profile(path):
    return subprocess.check_output(["protoc", "--decode=perftools.profiles.Profile", "-I", PROFILE_PROTO,
                                    "profile.proto"], input=gzip.decompress(path.read_bytes())).decode()


class Profile:
    """A profile as protoc decodes it. A sample is (function names, values by type, labels)."""

    def __init__(self, path):
        profile = _parse_message(iter(decode_profile(path).splitlines()))
        strings = profile["string_table"]
        assert strings[0] == ""
        functions = {function["id"][0]: strings[function["name"][0]] for function in profile.get("function", [])}
        places = {place["id"][0]: functions[place["line"][0]["function_id"][0]] if "line" in place else None
                  for place in profile.get("location", [])}
        self.units = {strings[kind["type"][0]]: strings[kind["unit"][0]] for kind in profile["sample_type"]}
        self.comments = [strings[number] for number in profile["comment"]]
        self.samples = [([places[place] for place in sample.get("location_id", [])],
                         dict(zip(self.units, sample["value"], strict=True)),
                         {strings[label["key"][0]]: strings[label["str"][0]] if "str" in label
                          else label.get("num", [0])[0]
                          for label in sample["label"]})
                        for sample in profile.get("sample", [])]

    def total(self, kind):
        return sum(values[kind] for _, values, _ in self.samples)


class Timeline:
    """Trace Event JSON, without the lifetimes of processes, which test_perfetto.py looks at."""

    def __init__(self, path):
        document = strict_json(path)
        self.origin = document.get("timeOrigin", 0) * 1000
        self.events = [event for event in document["traceEvents"] if event["cat"] != "process"]
        self.summary = document["otherData"]
        self.processes = {event["pid"]: event["args"]["name"] for event in self.find("M", "process_name")}
        self.threads = {event["tid"]: event["args"]["name"] for event in self.find("M", "thread_name")}
        self._check_nesting()

    def find(self, phase, name=None):
        return [event for event in self.events if event["ph"] == phase and name in (None, event["name"])]

    def span(self, event):
        """A slice's start and end in nanoseconds."""
        start = self.origin + round(event["ts"] * 1000)
        return start, start + round(event.get("dur", 0) * 1000)

    def _check_nesting(self):
        ends = {}
        for event in sorted(self.find("X"), key=lambda event: (event["ts"], -event["dur"])):
            start, end = self.span(event)
            around = ends[event["tid"]] = [later for later in ends.get(event["tid"], []) if later > start]
            assert not around or end <= around[-1], f"{event} overlaps a slice without nesting"
            around.append(end)
