"""
Runs in gdb. Stops wherever gdb stops for each function that $FUNCTIONS matches, and writes the arguments that it shows
to gdb.json, in the form of probelet's JSON. What gdb cannot show, or what has no such form, is left out.
"""
import json
import os

import gdb

UNKNOWN = object()
MAX_ELEMENTS = 4
# The name's start, and the members with the data and the length or the end.
TEXTS = [("std::__cxx11::basic_string<char", "_M_p", "_M_string_length"), ("&str", "data_ptr", "length"),
         ("std::basic_string_view<char", "_M_str", "_M_len"), ("alloc::string::String", "pointer", "len"),
         ("string", "str", "len")]
LISTS = [("std::vector<", "_M_start", "_M_finish"), ("&[", "data_ptr", "length"), ("[]", "array", "len"),
         ("alloc::vec::Vec<", "pointer", "len")]


def members(value):
    for field in value.type.strip_typedefs().fields():
        if not hasattr(field, "bitpos") or field.artificial:
            continue
        if field.is_base_class or not field.name:
            yield from members(value[field])
        else:
            yield field.name, value[field]


def find(value, wanted):
    for name, member in members(value):
        if member.type.strip_typedefs().code == gdb.TYPE_CODE_STRUCT:
            if (found := find(member, wanted)) is not None:
                return found
        elif name == wanted:
            return member
    return None


def as_struct(value, kind, depth):
    name = kind.name or ""
    for start, data, length in TEXTS:
        if name.startswith(start):
            return bytes(gdb.selected_inferior().read_memory(int(find(value, data)), int(find(value, length)))).decode()
    for start, data, length in LISTS:
        if name.startswith(start):
            first, count = find(value, data), find(value, length)
            if start.endswith("Vec<"):
                first = first.cast(kind.template_argument(0).pointer())
            count = int(count - first if count.type.strip_typedefs().code == gdb.TYPE_CODE_PTR else count)
            return {"length": count, "elements": [plain(first[i], depth) for i in range(min(count, MAX_ELEMENTS))]}
    # Of a Rust enum whose tag it cannot find, gdb's Python has all variants at once.
    if kind.dynamic or any(field.artificial and not field.name for field in kind.fields()) and len(kind.fields()) > 2:
        return UNKNOWN
    if name.startswith(("std::unique_ptr<", "std::shared_ptr<")):
        return plain(find(value, "_M_ptr" if "shared" in name else "_M_head_impl"), depth)
    return {name: plain(member, depth) for name, member in members(value) if name} if kind.sizeof else UNKNOWN


def as_pointer(value, kind, depth):
    target = kind.target().strip_typedefs().unqualified()
    if target.name == "char":
        return value.string() if int(value) else None
    if target.code != gdb.TYPE_CODE_STRUCT:
        return int(value)
    if not int(value):
        return None if depth else 0
    return plain(value.dereference(), depth - 1) if depth else UNKNOWN


def convert(value, depth):
    kind = value.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_STRUCT:
        return as_struct(value, kind, depth)
    if value.is_optimized_out or kind.code == gdb.TYPE_CODE_FLT:
        return UNKNOWN
    if kind.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        return plain(value.referenced_value(), depth - 1)
    if kind.code == gdb.TYPE_CODE_PTR:
        return as_pointer(value, kind, depth)
    if kind.code == gdb.TYPE_CODE_ARRAY:
        count = kind.range()[1] + 1
        if kind.target().name == "char":
            return value.string(length=count).partition("\0")[0]
        return [plain(value[i], depth) for i in range(min(count, MAX_ELEMENTS))]
    if kind.code == gdb.TYPE_CODE_ENUM:
        return str(value).rpartition("::")[2]
    if kind.code == gdb.TYPE_CODE_BOOL:
        return bool(value)
    return int(value) if kind.sizeof <= 8 else int(str(value), 0)


def plain(value, depth):
    try:
        return convert(value, depth)
    except (gdb.error, TypeError, UnicodeError, OverflowError):
        return UNKNOWN


def arguments(frame):
    """Go lists its results too."""
    block = frame.block()
    while not block.function:
        block = block.superblock
    return {symbol.name: plain(symbol.value(frame), 2) for symbol in block
            if symbol.is_argument and not symbol.name.startswith(("~r", "result"))}


found = {}
gdb.execute("set startup-with-shell off")
gdb.execute("handle SIGURG nostop noprint")
functions = os.environ["FUNCTIONS"].split()
for function in functions:
    gdb.Breakpoint(function, temporary=True)
for command in ["run"] + ["continue"] * (len(functions) - 1):
    gdb.execute(command)
    stopped = gdb.selected_frame()
    found[stopped.name()] = arguments(stopped)
with open("gdb.json", "w") as out:
    json.dump(found, out, default=lambda unknown: "?")
