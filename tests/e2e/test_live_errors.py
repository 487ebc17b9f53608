"""An error names its cause, starts no command and replaces no recording."""
import shlex

import pytest

from marking import SCRIPT

USAGE, FAILURE = 2, 1


def refused(host, arguments, command=("touch", "started")):
    old = host.folder / "perf.data"
    old.write_text("an earlier recording")
    before = set(host.folder.iterdir())
    result = host.probelet(*arguments, "--", *command, check=False)
    assert old.read_text() == "an earlier recording"
    assert {path for path in host.folder.iterdir() if path.name != ".cache"} <= before
    assert result.stdout == ""
    return result


@pytest.mark.parametrize("arguments, status, message", [
    ("-e sched:sched_swich", USAGE, "sched:sched_switch"),
    ("-e 'sched:nothing*'", USAGE, "nothing*"),
    ("-e cpu-clok", USAGE, "did you mean 'cpu-clock'"),
    ("-e software/confg=1/", USAGE, "has no term 'confg'"),
    ("-e cpu-clock/time=0/", USAGE, "puts the events in order"),
    ("-e '{cpu-clock,test.o}'", USAGE, "cannot be in a group"),
    ("-e test.o --param stop_a=1", USAGE, "stop_at"),
    ("-e test.o --param stop_at=99999999999", USAGE, "99999999999"),
    ("--param stop_at=1", USAGE, "stop_at"),
    ("--filter 'ip > 0' -e cpu-clock", USAGE, "must come after the -e"),
    ("-e cpu-clock -G /", USAGE, "add -a"),
    ("-e cpu-clock -F 99999999", USAGE, "perf_event_max_sample_rate"),
    ("-F 100 -c 100", USAGE, "either -F or -c"),
    ("--call-graph lbr", USAGE, "is not fp, dwarf"),
    ("--call-graph dwarf,1M", USAGE, "at most 65528"),
    ("-k realtime", USAGE, "CLOCK_MONOTONIC"),
    ("-m 2G", USAGE, "more than 1G"),
    ("-C 8000", USAGE, "CPU 8000 is not online"),
    ("-p 1x", USAGE, "not an id"),
    ("-p 2147483647", FAILURE, "there is no process 2147483647"),
    ("-p 2147483647 -t 2147483647", USAGE, "only one of"),
    ("-u no-such-user", USAGE, "no user called"),
    ("--as-sudo-user", USAGE, "SUDO_UID"),
    ("--timeout -1", USAGE, "not a time"),
    ("--flight 1M --max-size 1M", USAGE, "only snapshots"),
    ("--flight 1M -o -", USAGE, "several files"),
    ("--switch-output=5", USAGE, "such as 100M"),
    ("-z99", USAGE, "from 1 to 22"),
    ("-o missing/perf.data", FAILURE, "missing"),
])
def test_bad_options(host, compiled, arguments, status, message):
    compiled(SCRIPT)
    result = refused(host, ["record", *shlex.split(arguments)])
    assert message in result.stderr
    assert result.status == status


@pytest.mark.parametrize("body, options, message", [
    ("SYSCALL_ENTER(getpgid) { oops; }", [], "test.c:2"),
    ("SYSCALL_ENTER(getpgdi) {}", [], "getpgid"),
    ("TRACEPOINT(sched, sched_swich) {}", [], "sched_switch"),
    ("SYSCALL_ENTER(getpgid) { stop(); }", ["--clang-path", "/nowhere/clang"], "/nowhere/clang"),
])
def test_bad_scripts(host, script, body, options, message):
    path = script(f"#include <probelet.h>\n{body}\n")
    for start in ["record", "-e"], ["run", "-o", "perf.data"]:
        result = refused(host, [*start, path, *options])
        assert message in result.stderr
        assert result.status in (USAGE, FAILURE)


@pytest.mark.parametrize("command, message", [
    ("no-such-command", "command not found"),
    ("plain", "write ./plain"),
    ("./plain", "chmod +x"),
    ("other.c", "names a script"),
    ("./other.o", "names a script"),
    ("opens", "names a script"),
    ("min=3", "--param NAME=VALUE"),
    ("./crlf", "CRLF"),
    ("/tmp", "Is a directory"),
])
def test_bad_commands(host, compiled, command, message):
    (host.folder / "plain").write_text("#!/bin/sh\n")
    (host.folder / "crlf").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (host.folder / "crlf").chmod(0o755)
    for start in ["record", "-e"], ["run", "-o", "perf.data"]:
        result = refused(host, [*start, compiled(SCRIPT)], [command])
        assert message in result.stderr
        assert result.status == FAILURE
