"""The tests' own writer of perf.data, for what stock perf cannot be made to write on this machine."""
import shutil
import struct

from rig import BUILD

SAMPLE_BITS = """ip tid time addr read callchain id cpu period stream_id raw branch_stack regs_user stack_user weight
    data_src identifier transaction regs_intr phys_addr aux cgroup data_page_size code_page_size""".split()
SAMPLE_ORDER = """identifier ip tid time addr id stream_id cpu period read callchain raw branch_stack regs_user
    stack_user weight data_src transaction regs_intr phys_addr cgroup data_page_size code_page_size aux""".split()
TRAILER_ORDER = "tid time id stream_id cpu identifier".split()
USUAL = "identifier ip tid time cpu period".split()
SOFTWARE, TRACEPOINT = 1, 2
BPF_OUTPUT = 10
SAMPLE_ID_ALL_BIT, WRITE_BACKWARD_BIT, DEFER_CALLCHAIN_BIT, DEFER_OUTPUT_BIT = 18, 27, 38, 39
READ_ID = 4
REGISTERS = 0b111

COMMON_FIELDS = ["unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0",
                 "unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0",
                 "unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0",
                 "int common_pid;\toffset:4;\tsize:4;\tsigned:1"]


def keep_as_seed(path, name):
    """For the fuzzer."""
    (BUILD / "recordings").mkdir(exist_ok=True)
    shutil.copyfile(path, BUILD / "recordings" / name)


def padded(data, step=8):
    return data + bytes(-len(data) % step)


def tracepoint_format(name, number, fields, printed='""'):
    common, own = ("".join(f"\tfield:{field};\n" for field in part) for part in (COMMON_FIELDS, fields))
    return f"name: {name}\nID: {number}\nformat:\n{common}\n{own}\nprint fmt: {printed}\n"


class PerfData:
    """Event N, counted from 0, has the sample id N + 1."""

    def __init__(self, order="<", long_size=8, attr_size=128, has=USUAL):
        self.order, self.long_size, self.attr_size, self.has = order, long_size, attr_size, has
        self.events, self.formats, self.records = [], [], []
        self.extra_features = {}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def string(self, text):
        body = padded(text.encode() + b"\0", 64)
        return self.pack("I", len(body)) + body

    def event(self, name, kind=SOFTWARE, config=0, format=None, flag_bits=()):
        flags = sum(1 << (bit if self.order == "<" else 63 - bit) for bit in (SAMPLE_ID_ALL_BIT, *flag_bits))
        sample_type = sum(1 << SAMPLE_BITS.index(part) for part in self.has)
        attr = self.pack("IIQQQQQ32xQ8xQ", kind, self.attr_size, config, 1, sample_type, READ_ID, flags,
                         REGISTERS * ("regs_user" in self.has), REGISTERS * ("regs_intr" in self.has))
        self.events.append((name, attr.ljust(self.attr_size, b"\0")[:self.attr_size]))
        if format:
            self.formats.append((name.partition(":")[0], format.encode()))

    def framed(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def record(self, kind, body=b"", misc=0):
        self.records.append(self.framed(kind, padded(body), misc))

    def part(self, name, values):
        value = values.get(name, 0)
        if name == "tid":
            return self.pack("II", values.get("pid", value), value)
        if name == "cpu":
            return self.pack("II", value, 0)
        if name == "read":
            return self.pack("QQ", value, values["id"])
        if name == "callchain":
            return self.pack(f"{1 + len(value)}Q", len(value), *value)
        if name == "raw":
            body = padded(bytes(4) + value)[4:]
            return self.pack("I", len(body)) + body
        if name == "branch_stack":
            return self.pack("Q", len(value)) + b"".join(self.pack("QQQ", *jump, 0) for jump in value)
        if name in ("regs_user", "regs_intr"):
            return self.pack("4Q", 2, *value)
        if name in ("stack_user", "aux"):
            return self.pack("Q", len(value)) + value + self.pack("Q", len(value)) * (name == "stack_user")
        return self.pack("Q", value)

    def parts(self, order, event, values):
        values = {"identifier": event + 1, "id": event + 1, "period": 1, **values}
        return b"".join(self.part(name, values) for name in order if name in self.has)

    def sample(self, event=0, **values):
        self.record(9, self.parts(SAMPLE_ORDER, event, values), misc=2)

    def side_band(self, kind, body, misc=0, **values):
        self.record(kind, padded(body) + self.parts(TRAILER_ORDER, 0, values), misc)

    def comm(self, tid, name, **values):
        self.side_band(3, self.pack("II", tid, tid) + name + b"\0", tid=tid, **values)

    def fork(self, tid, parent, time, pid=None):
        self.side_band(7, self.pack("IIIIQ", pid or tid, parent, tid, parent, time), tid=parent, time=time)

    def mmap(self, pid, start, size, path, **values):
        self.side_band(10, self.pack("IIQQQ24xII", pid, pid, start, size, 0, 5, 2) + path + b"\0", 2, tid=pid, **values)

    def lost(self, count, **values):
        self.side_band(2, self.pack("QQ", 1, count), **values)

    def exit(self, tid, time, pid=None):
        self.side_band(4, self.pack("IIIIQ", pid or tid, 1, tid, 1, time), tid=tid, time=time)

    def deferred_chain(self, cookie, addresses, **values):
        self.side_band(22, self.pack(f"{2 + len(addresses)}Q", cookie, len(addresses), *addresses), 2, **values)

    def end_round(self):
        self.record(68)

    def tracing_data(self):
        def sized(data):
            return self.pack("Q", len(data)) + data

        return b"".join([
            b"\x17\x08Dtracing0.6\0", self.pack("BBI", self.order == ">", self.long_size, 4096),
            b"header_page\0", sized(b"\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"),
            b"header_event\0", sized(b""), self.pack("II", 0, len(self.formats)),
            *(system.encode() + b"\0" + self.pack("I", 1) + sized(text) for system, text in self.formats),
            self.pack("IIQ", 0, 0, 0)])

    def features(self):
        names = b"".join(attr + self.pack("I", 1) + self.string(name) + self.pack("Q", index + 1)
                         for index, (name, attr) in enumerate(self.events))
        features = {3: self.string("elsewhere"), 6: self.string("x86_64"),
                    12: self.pack("II", len(self.events), self.attr_size) + names}
        return dict(sorted((features | ({1: self.tracing_data()} if self.formats else {})
                            | self.extra_features).items()))

    def file_mode(self):
        count, data, features = len(self.events), b"".join(self.records), self.features()
        ids = self.pack(f"{count}Q", *range(1, count + 1))
        attrs = b"".join(attr + self.pack("QQ", 104 + 8 * index, 8) for index, (_, attr) in enumerate(self.events))
        data_offset = 104 + len(ids) + len(attrs)
        table, offset = b"", data_offset + len(data) + 16 * len(features)
        for body in features.values():
            table += self.pack("QQ", offset, len(body))
            offset += len(body)
        bits, width = sum(1 << feature for feature in features), 8 * self.long_size
        bitmap = b"".join(self.pack("Q" if width == 64 else "I", bits >> at & (1 << width) - 1)
                          for at in range(0, 256, width))
        header = self.pack("7Q16x", int.from_bytes(b"PERFILE2", "little"), 104, self.attr_size + 16, 104 + len(ids),
                           len(attrs), data_offset, len(data))
        return b"".join([header, bitmap, ids, attrs, data, table, *features.values()])

    def pipe_mode(self):
        features = self.features()
        formats = padded(features.pop(1, b""))
        return b"".join([
            self.pack("QQ", int.from_bytes(b"PERFILE2", "little"), 16),
            *(self.framed(64, attr + self.pack("Q", index + 1)) for index, (_, attr) in enumerate(self.events)),
            *(self.framed(80, self.pack("Q", feature) + body) for feature, body in features.items()),
            self.framed(66, self.pack("I4x", len(formats))) + formats if formats else b"",
            *self.records])

    def save(self, path, pipe=False):
        path.write_bytes(self.pipe_mode() if pipe else self.file_mode())
        return path
