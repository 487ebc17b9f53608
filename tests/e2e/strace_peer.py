"""Runs a command under strace and probelet at once, and compares what the two make of every argument and result."""
import collections
import dataclasses
import os
import re

# Everything in full but the environment, which neither tool shows unasked. Strings are in hex, and so hold no bracket.
STRACE = ["strace", "-ff", "-qq", "-xx", "-s", 64, "-e", "abbrev=execve,execveat", "-e", "signal=none", "-o", "strace"]
LINE = re.compile(r"(\w+)\((.*)\) += (\S+)(?: (E\w+))?(?: \((.*)\))?.*")
NUMBER = re.compile(r"-?(0x[0-9a-f]+|\d+)")

# What follows reconciles spellings, and decides no value.
# strace prints something that is no argument in these.
NO_ARGUMENTS = {"rt_sigreturn", "sigreturn", "restart_syscall"}
# strace's keys that probelet calls something else.
KEYS = {"sa_family": "family", "sin_port": "port", "sin6_port": "port", "sin_addr": "addr", "sin6_addr": "addr",
        "sun_path": "path",
        "sin6_scope_id": "scope_id", "nl_pid": "pid", "nl_groups": "groups", "si_signo": "signal", "si_code": "code",
        "si_pid": "pid", "si_uid": "uid", "si_status": "status", "child_stack": "newsp", "flags": "clone_flags",
        "parent_tid": "parent_tidptr"}
# Names for no bit at all, which only one of the tools prints.
ZEROS = {"0", "AT_STATX_SYNC_AS_STAT", "MAP_FILE", "NL0", "CR0", "TAB0", "BS0", "VT0", "FF0", "CS5", ""}
SYNONYMS = {"RLIM64_INFINITY": "RLIM_INFINITY", "STATX_ALL": "STATX_BASIC_STATS|STATX_BTIME", "FASYNC": "O_ASYNC",
            "WUNTRACED": "WSTOPPED", "SO_RCVTIMEO_OLD": "SO_RCVTIMEO", "SO_SNDTIMEO_OLD": "SO_SNDTIMEO",
            "SIGRTMIN": "SIGRT_0", "EXT2_SUPER_MAGIC": "EXT4_SUPER_MAGIC"}
MODE_BITS = {"S_ISUID": "04000", "S_ISGID": "02000", "S_ISVTX": "01000"}


def split(text, separator=","):
    """At the separators that are outside all brackets."""
    parts, depth, start = [], 0, 0
    for match in re.finditer(r"[\[{(]|[\]})]|" + separator, text):
        depth += (match[0] in "[{(") - (match[0] in "]})")
        if match[0] == separator and not depth:
            parts.append(text[start:match.start()].strip())
            start = match.end()
    return [part for part in [*parts, text[start:].strip()] if part]


def members(text):
    return dict(match.groups() for match in (re.fullmatch(r"(\w+)=(.*)", part) for part in split(text[1:-1])) if match)


def unhex(text):
    return bytes.fromhex(re.search(r'"(.*)"', text)[1].replace("\\x", ""))


def unescape(text):
    """The bytes behind a string of probelet's JSON."""
    return re.sub(rb"\\x([0-9a-f]{2})", lambda match: bytes.fromhex(match[1].decode()), text.encode())


def number(text):
    return int(text, 8) if re.fullmatch(r"0\d+", text) else int(text, 0)


def names_and_bits(value):
    """Of a number, a name, or several of both with bars between them."""
    text = re.sub(r"(FUTEX_\w+)_PRIVATE\b", r"\1|FUTEX_PRIVATE_FLAG", "0" if value in (None, "NULL") else str(value))
    words = "|".join(SYNONYMS.get(word, MODE_BITS.get(word, word)) for word in text.split("|")).split("|")
    bits = sum(number(word) for word in words if NUMBER.fullmatch(word))
    return {word for word in words if not NUMBER.fullmatch(word)} - ZEROS, bits


def evaluate(text):
    """What strace writes as an expression, as a plain value."""
    if match := re.fullmatch(r"makedev\((\w+), (\w+)\)", text):
        return str(os.makedev(number(match[1]), number(match[2])))
    if match := re.fullmatch(r"(\d+)\*1024", text):
        return str(int(match[1]) * 1024)
    if match := re.fullmatch(r"htons\((\d+)\)", text):
        return match[1]
    if match := re.fullmatch(r"inet_addr\((.*)\)", text):
        return match[1]
    if text.startswith("if_nametoindex("):
        with open(f"/sys/class/net/{unhex(text).decode()}/ifindex") as file:
            return file.read().strip()
    if match := re.fullmatch(r"\[\{WIFEXITED\(s\) && WEXITSTATUS\(s\) == (\d+)\}\]", text):
        return f"{{exited={match[1]}}}"
    if match := re.fullmatch(r"\{u32=\d+, u64=(\d+)\}|\{val=(\[.*\])\}", text):
        return match[1] or match[2]
    if re.fullmatch(r"([0-9a-f]{2}:){5}[0-9a-f]{2}", text):
        return f'"{text.encode().hex()}"'
    # The indexes of an array, the other names of an ioctl's number, and sets of TCP's states.
    return re.sub(r"\[\w+\]=|^(\w+ or )+", "", text).replace("1<<TCP_", "TCPF_")


def netlink_messages(text):
    """strace nests a message as [header, payload, attributes], and leaves out the brackets around a single one."""
    messages = []
    are_several = text.startswith("[[") or text.count("nlmsg_pid=") > 1 + text.count("error=")
    for message in split(text[1:-1]) if are_several else [text]:
        header, *rest = split(message[1:-1]) if message.startswith("[") else [message]
        if header.startswith("{nlmsg_len=") and not header.startswith("{nlmsg_len=0,"):
            data = f"[{rest[0]}]" if rest and NUMBER.fullmatch(rest[0]) else rest[0] if rest else None
            messages.append(header[:-1] + (f", data={data}" if data else "") + "}")
    return messages


@dataclasses.dataclass
class Score:
    calls: int = 0
    values: int = 0  # that both tools show
    missed: list = dataclasses.field(default_factory=list)  # calls with something that only strace decodes
    differing: list = dataclasses.field(default_factory=list)
    left_out: collections.Counter = dataclasses.field(default_factory=collections.Counter)  # members, by name


class Comparison:
    """Of one call."""

    def __init__(self, score, line, event):
        self.score, self.line, self.event, self.is_missed = score, line, event, False

    def judge(self, is_equal, theirs, ours):
        self.score.values += 1
        if not is_equal:
            self.score.differing.append((self.line, theirs, ours))

    def scalar(self, theirs, ours):
        (their_names, their_bits), (our_names, our_bits) = names_and_bits(theirs), names_and_bits(ours)
        # Where one tool knows more names, the other shows those bits as a number.
        if our_names < their_names and (our_bits != their_bits or not our_names):
            self.is_missed = True
        elif not (their_names < our_names and (our_bits != their_bits or not their_names)):
            # One may show as signed what the other shows as unsigned.
            same_bits = their_bits - our_bits in (0, 1 << 32, -1 << 32, 1 << 64, -1 << 64)
            self.judge(their_names == our_names and same_bits, theirs, ours)

    def string(self, theirs, ours, is_cut):
        their_bytes, our_bytes = unhex(theirs), unescape(ours)
        self.judge(their_bytes == our_bytes or is_cut and their_bytes.startswith(our_bytes) or
                   theirs.endswith("...") and our_bytes.startswith(their_bytes), theirs, ours)

    def struct(self, theirs, ours, is_cut):
        theirs = re.sub(r"inet_pton\(AF_INET6, (\S+), &(\w+)\)", r"\2=\1", theirs)
        for key, value in members(theirs.replace("sun_path=@", "abstract=")).items():
            own = key if key in ours else KEYS.get(key)
            if own in ours:
                self.value(value, ours[own], is_cut)
            else:
                self.score.left_out[key] += 1

    def sequence(self, theirs, ours, is_cut):
        if re.match(r"\[*\{nlmsg_len=", theirs):
            items = netlink_messages(theirs)
        elif re.fullmatch(r"~?\[[\w ]*\]", theirs) and not re.search(r"\[(SIG|SOCK_|AF_|E[A-Z]+\]|FS_)", theirs):
            items = [word if NUMBER.fullmatch(word) else "SIG" + word for word in theirs.strip("~[]").split()]
        else:
            items = split(theirs[1:-1])
        if theirs.startswith("~"):
            absent = {SYNONYMS.get(item, item) for item in items}
            return self.judge(len(absent) + len(ours) == 64 and not absent & set(ours), theirs, ours)
        shown = [item for item in items if item != "..."]
        self.judge(len(shown) == len(ours) or is_cut and len(ours) < len(shown) or
                   shown != items and len(shown) < len(ours), theirs, ours)
        for item, own in zip(shown, ours):
            self.value(item, own, is_cut)

    def value(self, theirs, ours, is_cut):
        theirs = evaluate(split(theirs, "=>")[-1]) if theirs else "0"
        if theirs[0] not in '{[~"':
            if not isinstance(ours, (dict, list)):
                self.scalar(theirs, ours)
        elif isinstance(ours, list) and theirs[0] != '"' and (theirs[0] != "{" or theirs.startswith("{nlmsg_len")):
            self.sequence(theirs, ours, is_cut)
        elif isinstance(ours, dict) and theirs[0] == "{":
            self.struct(theirs, ours, is_cut)
        elif isinstance(ours, str) and theirs[0] == '"' and ours != "(unreadable)":
            self.string(theirs, ours, is_cut)
        elif theirs[0] != '"' or not isinstance(ours, (dict, list)):  # unless only probelet decodes the bytes
            self.is_missed = True

    def argument(self, name, theirs):
        event = self.event
        field, is_cut = event["fields"][name], name in event.get("cut", [])
        ours = field if name in event.get("paths", {}) else event.get("decoded", {}).get(name, field)
        given = event.get("given", {}).get(name, ours)
        before, *after = split(re.sub(r"^\[(\d+) => (\d+)\]$", r"[\1] => [\2]", theirs), "=>")
        if "select" in event["event"] or event["event"] == "syscalls:clone3":
            self.value(before, given, is_cut)
        elif after:
            self.value(before, given, is_cut)
            self.value(after[0], ours, is_cut)
        elif NUMBER.fullmatch(before) and isinstance(ours, (dict, list)) or before == "NULL":
            self.value(before, field, is_cut)
        elif field is not None or not NUMBER.fullmatch(before):  # JSON has no address for a buffer that was not filled
            self.value(before, ours, is_cut)

    def arguments(self, name, text):
        names = list(self.event["fields"])
        theirs = [] if name in NO_ARGUMENTS else split(text)
        if name == "clone":
            return self.struct(f"{{{text}}}", self.event["fields"] | self.event.get("decoded", {}), False)
        if name.startswith("futex") and "_BITSET" in text:
            names.remove("uaddr2")
        # strace joins the halves of a 32-bit program's offset,
        if any(own.endswith(("_low", "_high")) for own in names):
            return
        if name == "mmap2":  # and turns this one's pages into bytes
            theirs[5] = str(number(theirs[5]) // 4096)
        self.is_missed |= len(theirs) > len(names)
        for own, value in zip(names, theirs):
            self.argument(own, value)

    def result(self, result, error, remark):
        if "result" not in self.event:
            return self.judge(result == "?", result, None)
        if error or "error" in self.event:
            return self.judge(error == self.event.get("error"), error, self.event.get("error"))
        self.scalar(result, self.event["result"])
        if remark and remark.startswith("flags "):
            self.value(remark.removeprefix("flags "), self.event.get("decoded", {}).get("result"), False)


def compare_thread(score, lines, events):
    for line, event in zip(lines, events):
        match = LINE.fullmatch(re.sub(r" ?/\*.*?\*/| <unfinished \.\.\.>", "", line))
        name, arguments, result, error, remark = match.groups()
        comparison = Comparison(score, line, event)
        if event["event"].startswith("syscalls:syscall_"):
            comparison.is_missed = not name.startswith("syscall_")
        else:
            assert event["event"] == f"syscalls:{name}", (line, event)
            comparison.arguments(name, arguments.rstrip(", "))
        if name not in NO_ARGUMENTS:
            comparison.result(result, error, remark)
        score.calls += 1
        if comparison.is_missed:
            score.missed.append((line, event))


def compare(machine, *command, **options):
    """Both see the same run, so even addresses, ids and times must be equal."""
    machine.probelet("trace", "-m", "32M", "--format", "json", "-o", "trace.json", "--", *STRACE, *command, **options)
    output = machine.run("cat", "trace.json").json()
    assert not output.summary["lost"]
    threads = collections.defaultdict(list)
    for event in output.events:
        if event["event"].startswith("syscalls:"):
            threads[event["tid"]].append(event)
    score = Score()
    for file in machine.folder.glob("strace.*"):
        lines = [line for line in file.read_text().splitlines() if LINE.fullmatch(line) and line[0] != "?"]
        events = threads[int(file.suffix[1:])]
        # The command's process is strace's child for some calls before strace follows it.
        if lines and lines[0].startswith("execve("):
            events = events[[event["event"] for event in events].index("syscalls:execve"):]
        # A thread that is killed may stop for strace without entering its call, or the reverse.
        assert abs(len(lines) - len(events)) <= 1, file
        # And for that last call strace may show another thread's registers, as in "mprotect(...) = 231".
        if lines and not lines[-1].startswith("exit"):
            lines.pop()
        compare_thread(score, lines, events)
        file.unlink()
    return score
