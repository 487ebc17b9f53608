"""What the tests that trace the workload `marks` share."""
import re

SCRIPT = """
    #include <probelet.h>
    PARAM(int, snapshot_at, 0, "Ask for a snapshot at this mark");
    PARAM(int, stop_at, 0, "End the run at this mark");
    EVENT(mark) { int pid; };
    SYSCALL_ENTER(getpgid, int number)
    {
        emit(mark, .pid = number);
        if (snapshot_at && number == snapshot_at)
            snapshot();
        if (stop_at && number == stop_at)
            stop();
    }
"""
# Its one argument is called pid, as the script's field is.
TRACEPOINT = "syscalls:sys_enter_getpgid"
# A shell function: `until_true COMMAND...` waits for a condition, for a minute at most.
UNTIL_TRUE = """
    until_true() { local end=$((SECONDS + 60)); until "$@"; do ((SECONDS < end)) || return; sleep 0.05; done; }
"""
# Root may read the checkout wherever it is, so this is root without any capability.
POWERLESS = ["setpriv", "--bounding-set", "-all", "--inh-caps", "-all"]


def marks_of(output):
    return [fields["pid"] for fields in output.fields()]


def up_to(last):
    return list(range(1, last + 1))


def read(host, path="perf.data"):
    return host.json("script", "-i", path)


def perf(host, command, *arguments):
    """Without -i, perf would read the pipe that is its standard input."""
    return host.run("perf", command, "-i", "perf.data", *arguments)


def attributes(host, path="perf.data"):
    """What perf makes of each event's attr, by name. The name that a newer perf adds to a number is left out."""
    lines = host.run("perf", "evlist", "-v", "-i", path).lines
    return {line.partition(": ")[0]: dict(re.findall(r"(\w+)(?: \})?: ([^, ]+)", line.partition(": ")[2]))
            for line in lines if not line.startswith("#")}


def marks_by_perf(host, path="perf.data"):
    text = host.run("perf", "script", "-f", "-i", path, "-F", "trace").stdout
    return [int(number, 0) for number in re.findall(r"pid(?:=|: )(\w+)", text)]


def record_both(compiled):
    """The start of a shell command that records every mark twice: by the script, and by the kernel's tracepoint."""
    return f"probelet record -e {compiled(SCRIPT)} -e {TRACEPOINT}"


def marks_of_both(host, path="perf.data"):
    """The marks in such a recording, on which the two must agree, down to the task and its name."""
    output = read(host, path)
    by_script, by_kernel = ([(e["fields"]["pid"] % 2**32, e["pid"], e["tid"], e["comm"]) for e in output.events
                             if e["event"] == name] for name in ("test:mark", TRACEPOINT))
    assert by_script == by_kernel
    assert output.summary["lost"] == 0
    return [seen[0] for seen in by_script]
