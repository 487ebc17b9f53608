"""Scripts that are in no file, and the C that needs no preparation."""
import re

import pytest

from rig import ROOT

TEXT = "EVENT(sent) { int signal; }; SYSCALL_ENTER(kill, int pid, int signal) { emit(sent, .signal = signal); }"
COMMAND = ["--", "sh", "-c", "kill -0 $$; kill -CONT $$"]
IN_SHELL = "-- sh -c 'kill -0 $$; kill -CONT $$'"
SENT = [("script:sent", {"signal": 0}), ("script:sent", {"signal": 18})]


def sent(output):
    return [(event["event"], event["fields"]) for event in output.events]


def test_run_record_trace_and_build_take_text(host):
    assert sent(host.json("run", "-e", TEXT, *COMMAND)) == SENT
    host.probelet("record", "-e", TEXT, *COMMAND)
    assert sent(host.json("script")) == SENT
    assert host.run("perf", "script", "-i", "perf.data", "-F", "event,trace").stdout.split() == [
        "script:sent:", "signal=0", "script:sent:", "signal=18"]
    assert sent(host.json("trace", "--no-syscalls", "-e", TEXT, *COMMAND)) == SENT
    host.probelet("build", "-e", TEXT)
    assert sent(host.json("run", "script.o", *COMMAND)) == SENT


@pytest.mark.parametrize("line", ["probelet run - <saved", "cat saved | probelet run /dev/stdin",
                                  "probelet run <(cat saved)", "probelet trace --no-syscalls -e - <saved"])
def test_a_script_can_come_through_a_pipe(host, line):
    (host.folder / "saved").write_text(f"\ufeff/* As Windows saves it. */\r\n#include <probelet.h>\r\n{TEXT}\r\n")
    lines = host.sh(f"{line} {IN_SHELL}").lines
    assert [re.search(r"signal[=:] ?(\d+)", line)[1] for line in lines] == ["0", "18"]


def test_python_takes_source(host):
    shown = host.run("/usr/bin/python3", "-c", f"""if True:
        import probelet
        print([event.signal for event in probelet.run(source={TEXT!r}, command={COMMAND[1:]})])
    """, env={"PYTHONPATH": ROOT / "python"})
    assert shown.stdout == "[0, 18]\n"


def test_text_finds_headers_in_the_current_folder_and_sees_them_change(host):
    text = '#include "mine.h"\nSYSCALL_ENTER(kill) { print("%d", NUMBER); stop(); }'
    for number in 1, 2:
        (host.folder / "mine.h").write_text(f"#define NUMBER {number}\n")
        assert host.probelet("run", "-e", text, *COMMAND).lines == [str(number)]


def test_an_error_puts_its_caret_in_the_text(host):
    text = 'SYSCALL_ENTER(kill) { print("%d", nobody); }'
    lines = host.sh(f"! probelet build -e '{text}' 2>&1").lines
    assert f"script:1:{text.index('nobody') + 1}: error: use of undeclared identifier 'nobody'" in lines[1]
    assert lines[2].endswith(text) and lines[3].index("^") == lines[2].index("nobody")


@pytest.mark.parametrize("line, message", [
    ("probelet run - </dev/null", "the script from standard input is empty"),
    ("echo 'int x;' | iconv -t UTF-16 | probelet build -", "save it as UTF-8"),
    ("probelet build - </dev/zero", "the limit is 64 MiB"),
    (f"probelet run -e '{TEXT}' -e '{TEXT}'", "run takes one script"),
    (f"probelet run -e '{TEXT}' make", "put -- before a command"),
])
def test_mistakes_name_their_cause(host, line, message):
    ending = " -- true" if line.startswith("probelet run") else ""
    assert message in host.sh(f"! {line}{ending} 2>&1").stdout


def test_the_kernels_types_come_by_themselves(host):
    text = 'SYSCALL_ENTER(kill) { print("%s %d", bpf_get_current_task_btf()->real_parent->comm, TCP_LISTEN); }'
    assert host.probelet("run", "-e", text, *COMMAND).lines == ["probelet 10"] * 2


def test_signed_division_is_that_of_c(host):
    pairs = [(7, 2), (-7, 2), (7, -2), (-7, -2), (0, -5), (-2**31, 3), (-2**63, 7), (2**63 - 1, -10)]
    text = """SYSCALL_ENTER(getpriority, long a, long b) {
        print("%d %d %d %d %d", a / b, a % b, (int)a / (int)b, (int)a % (int)b, a / -3);
    }"""
    (host.folder / "divide.c").write_text("""
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(int count, char **words)
        {
            for (int i = 1; i < count; i += 2) {
                long a = atol(words[i]), b = atol(words[i + 1]);

                syscall(SYS_getpriority, a, b);
                printf("%ld %ld %d %d %ld\\n", a / b, a % b, (int)a / (int)b, (int)a % (int)b, a / -3);
            }
        }
    """)
    host.run("cc", "divide.c", "-o", "divide")
    native = host.probelet("run", "-e", text, "-o", "traced", "--", "./divide", *sum(pairs, ())).lines
    assert len(native) == len(pairs) and (host.folder / "traced").read_text().splitlines() == native
