"""Perfetto's own engine, as a judge of timelines. The field numbers are those of its trace_processor.proto."""
import struct
import subprocess
from collections import namedtuple
from io import BytesIO
from pathlib import Path

APPEND, FINALIZE, QUERY, RESET = 1, 2, 3, 11

# The owner is the tid of a thread's track, or the pid of a process's.
Slice = namedtuple("Slice", "name start end depth owner args")


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7f | 0x80]) + varint(number >> 7)


def nested(field, content):
    return varint(field << 3 | 2) + varint(len(content)) + content


def take_varint(take):
    number = shift = 0
    while (byte := take(1)[0]) & 0x80:
        number |= (byte & 0x7f) << shift
        shift += 7
    return number | byte << shift


def fields_of(message):
    """{field: [values]}, for a message of numbers and nested fields."""
    fields, stream = {}, BytesIO(message)
    while stream.tell() < len(message):
        tag, value = take_varint(stream.read), take_varint(stream.read)
        fields.setdefault(tag >> 3, []).append(stream.read(value) if tag & 7 == 2 else value)
    return fields


def cells_of(batch):
    kinds, integers, doubles, strings = (b"".join(batch.get(field, [])) for field in (1, 2, 3, 5))
    integers, doubles, strings = BytesIO(integers), BytesIO(doubles), iter(strings.split(b"\0"))
    take = {1: lambda: None,
            2: lambda: (take_varint(integers.read) + 2**63) % 2**64 - 2**63,
            3: lambda: struct.unpack("<d", doubles.read(8))[0],
            4: lambda: next(strings).decode()}
    return [take[kind]() for kind in kinds]


class Engine:
    """Holds one trace at a time."""

    def __init__(self, folder):
        # The flag spares the time of compiling the engine a second time, with optimizations.
        command = ["node", "--liftoff-only", Path(__file__).with_name("perfetto_engine.js"), folder]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.requests = 0

    def close(self):
        self.process.kill()
        self.process.communicate()

    def _send(self, method, arguments=b""):
        self.requests += 1
        self.process.stdin.write(nested(1, b"\x08" + varint(self.requests) + b"\x10" + varint(method) + arguments))
        self.process.stdin.flush()

    def _receive(self):
        read = self.process.stdout.read
        assert read(1) == b"\x0a", "the engine has crashed"
        return fields_of(read(take_varint(read)))

    def load(self, path):
        """Fails for any error or loss that the engine counts, and for a slice that it found no end of."""
        for method, arguments in (RESET, nested(107, b"")), (APPEND, nested(101, path.read_bytes())), (FINALIZE, b""):
            self._send(method, arguments)
            assert 2 not in fields_of(self._receive().get(201, [b""])[0]), "the engine refuses the file"
        assert self.query("select name, value from stats where severity != 'info' and value != 0") == []
        assert self.query("select name from slice where dur < 0") == []
        return self

    def query(self, sql):
        """The rows, as tuples."""
        self._send(QUERY, nested(103, nested(1, sql.encode())))
        columns, cells, is_last = [], [], False
        while not is_last:
            result = fields_of(self._receive()[203][0])
            assert not any(result.get(2, [])), result[2]
            columns += result.get(1, [])
            for batch in map(fields_of, result[3]):
                cells += cells_of(batch)
                is_last = batch.get(6) == [1]
        return [tuple(cells[start:start + len(columns)]) for start in range(0, len(cells), len(columns))]

    def slices(self, condition):
        """Those that meet an SQL condition, by their starts. The keys of "args" are paths, such as "fields.fd"."""
        chosen = f"select * from slice where {condition}"
        arguments = {}
        for owner, key, value in self.query(f"""
                select arg_set_id, key, coalesce(int_value, real_value, string_value) from args
                where arg_set_id in (select arg_set_id from ({chosen}))
                and (key glob 'debug.*' or key glob 'args.*')"""):
            arguments.setdefault(owner, {})[key.partition(".")[2]] = value
        return [Slice(*row, arguments.get(owner, {})) for owner, *row in self.query(f"""
            select one.arg_set_id, one.name, ts, ts + dur, depth, coalesce(tid, pid) from ({chosen}) as one
            left join thread_track on thread_track.id = track_id left join thread using (utid)
            left join process_track on process_track.id = track_id
            left join process on process.upid = process_track.upid
            order by ts, depth, one.id""")]

    def arrows(self):
        """(tid, time, tid, time, name of the slice that it points to)"""
        return self.query("""
            with placed as (select slice.*, tid from slice join thread_track on thread_track.id = track_id
                            join thread using (utid))
            select a.tid, a.ts, b.tid, b.ts, b.name from flow
            join placed a on a.id = slice_out join placed b on b.id = slice_in order by a.ts""")

    def samples(self):
        """(time, tid, CPU, the names of its frames from the innermost)"""
        sites = {site: rest for site, *rest in self.query("""
            select site.id, parent_id, name from stack_profile_callsite site
            join stack_profile_frame frame on frame.id = frame_id""")}

        def frames(site):
            return [] if site is None else [sites[site][1], *frames(sites[site][0])]

        return [(*row, frames(site)) for site, *row in self.query(
            "select callsite_id, ts, tid, cpu from perf_sample join thread using (utid) order by ts, tid")]
