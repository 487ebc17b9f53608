"""run --live and top, in tmux. The tests read its screen."""
import os
import re
import shlex
import signal
import subprocess
import time

import pytest

COUNTER = "SYSCALL_ENTER(getpriority, int key) { count_by(key); }"
# With an argument it spins. Otherwise it reads pairs of numbers, and calls getpriority(first) second times.
PROGRAM = r"""
    #include <stdio.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    __attribute__((noipa)) void spin(void) { for (volatile long i = 0; i < 1000000; i++); }
    __attribute__((noipa)) void outer(void) { for (;;) spin(); }
    int main(int count, char **words)
    {
        alarm(100);
        if (count > 1)
            outer();
        for (int key, calls; scanf("%d %d", &key, &calls) == 2;)
            while (calls--)
                syscall(SYS_getpriority, key, 0);
    }
"""


class Terminal:
    """An interactive shell in a tmux server of its own."""

    def __init__(self, host):
        self.folder = host.folder
        self.env = {"PATH": host.target.path, "HOME": str(host.folder), "LANG": "C.UTF-8"}
        self.modes = None

    def open(self):
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "dash -i")
        self.shows("^[$#]")
        self.modes = self.stty()

    def tmux(self, *words):
        return subprocess.check_output(["tmux", "-S", "socket", "-f", "/dev/null", *map(str, words)], cwd=self.folder,
                                       env=self.env, text=True)

    def ask(self, variables):
        return self.tmux("display-message", "-p", variables).strip()

    def stty(self):
        return subprocess.check_output(["stty", "-g", "-F", self.ask("#{pane_tty}")])

    def start(self, *arguments):
        """Runs probelet in the foreground, and leaves its process id in a file."""
        words = shlex.join(map(str, arguments))
        (self.folder / "start").write_text(f"ulimit -c 0; echo $$ >pid; exec probelet {words}")
        self.tmux("send-keys", "sh start; echo status $?", "Enter")

    def send(self, number):
        os.kill(int((self.folder / "pid").read_text()), number)

    def shows(self, pattern):
        """Waits for it, and returns the screen's lines."""
        deadline = time.monotonic() + 30
        while not re.search(pattern, screen := self.tmux("capture-pane", "-p"), re.MULTILINE):
            assert time.monotonic() < deadline, f"no {pattern!r} in:\n{screen}"
            time.sleep(0.02)
        return screen.splitlines()

    def is_restored(self):
        return self.ask("#{alternate_on} #{cursor_flag} #{wrap_flag}") == "0 1 1" and self.stty() == self.modes


@pytest.fixture
def program(host):
    (host.folder / "program.c").write_text(PROGRAM)
    host.run("cc", "-O2", "program.c", "-o", "program")
    return host.folder / "program"


@pytest.fixture
def terminal(host, request):
    terminal = Terminal(host)
    request.addfinalizer(lambda: terminal.tmux("kill-server"))
    terminal.open()
    return terminal


@pytest.fixture
def watched(program, terminal):
    """Starts run --live on a process. Calling the result makes that process call."""
    with subprocess.Popen([program], stdin=subprocess.PIPE, text=True) as child:
        def start(*options, script=COUNTER):
            terminal.start("run", "-e", script, "--live", "--interval", 0.2, "-p", child.pid, *options)
            terminal.shows(": (empty|unchanged)")
            return lambda text: print(text, file=child.stdin, flush=True)
        yield start


def test_the_maps_are_redrawn_in_place_and_sorted(terminal, watched):
    call = watched()
    call("1 10 2 30")
    terminal.shows(r"^ +30 +0/s  2\n +10 +0/s  1$")
    call("1 50")
    screen = terminal.shows(r"^ +60 +0/s  1\n +30 +0/s  2$")
    assert screen.count("count_by_key:") == 1 and "0 lost" in screen[0]
    assert not terminal.is_restored()
    terminal.tmux("send-keys", "q")
    terminal.shows(r"^count_by_key:\n +60  1\n +30  2\nstatus 0")
    assert terminal.is_restored()


def test_a_rate_is_that_of_the_last_interval(terminal):
    """The script counts milliseconds by the clock that dates the dumps, so a busy machine changes nothing."""
    terminal.start("run", "--live", "-e", """
        u64 last;
        INTERVAL(5) {
            u64 now = bpf_ktime_get_ns() / 1000000, spent = last ? now - last : 0;
            last = now;
            sum_by(spent);
        }
    """, "--", "sleep", 100)
    terminal.shows(r"^ +[2-9]\d\d\d +(9[89]\d|10[01]\d)/s$")


def test_the_view_follows_a_resize(terminal, watched):
    call = watched(script="SYSCALL_ENTER(getpriority, int key) { count_by(key); sum_by(key); }")
    call(" ".join(f"{key} 1" for key in range(1000, 1040)))
    screen = terminal.shows(r"\.\.\. 23 more lines\n\nsum_key:\n +40780 ")
    assert len([line for line in screen if "/s  10" in line]) == 17
    terminal.tmux("resize-window", "-x", 32, "-y", 50)
    screen = terminal.shows(r"(.*/s  1>\n){40}\nsum_key:")
    assert "0 lost" in screen[0]


def test_losses_and_the_newest_events_are_shown(terminal, watched):
    call = watched("-m", 1, script="SYSCALL_ENTER(getpriority, int key) { count_by(key); show(key); }")
    call("1 500000")
    terminal.shows(r"500000 +0/s  1$")
    call("7 1")
    screen = terminal.shows(r"key=7$")
    events, lost = re.search(r"(\d+) events, (\d+) lost", screen[0]).groups()
    assert int(events) + int(lost) == 500001 and int(lost) > 0


ENDING = ["INT", "TERM", "HUP"]
FATAL = ["QUIT", "USR1", "ALRM", "ABRT", "XCPU", "RTMIN"]


@pytest.mark.parametrize("name", ENDING + FATAL)
def test_a_signal_leaves_the_terminal_as_it_was(terminal, watched, name):
    watched()
    number = signal.Signals["SIG" + name]
    terminal.send(number)
    terminal.shows(f"^status {0 if name in ENDING else 128 + number}$")
    assert terminal.is_restored()


def test_the_view_makes_way_while_it_is_suspended(terminal, watched):
    call = watched()
    call("1 10")
    terminal.tmux("send-keys", "C-z")
    terminal.shows("^status 148")
    assert terminal.is_restored()
    terminal.tmux("send-keys", "fg", "Enter")
    terminal.shows(r"^ +10 +0/s  1$")
    terminal.tmux("send-keys", "q")
    terminal.shows(r"^ +10  1$")
    assert terminal.is_restored()


def test_q_works_after_a_time_in_the_background(terminal, watched):
    call = watched()
    call("1 10")
    terminal.tmux("send-keys", "C-z")
    terminal.shows("^status 148")
    terminal.tmux("send-keys", "bg; sleep 0.5; echo left $((1 + 1)) alone", "Enter")
    terminal.shows("^left 2 alone")
    assert terminal.is_restored()
    terminal.tmux("send-keys", "fg", "Enter")
    terminal.shows(r"^ +10 +0/s  1$")
    terminal.tmux("send-keys", "q")
    terminal.shows(r"^ +10  1$")
    assert terminal.is_restored()


def test_a_full_map_says_so(terminal):
    terminal.start("run", "-e", "u64 calls; SYSCALL_ENTER(getpgid) { count_by(calls++); }", "--live", "--", "sh", "-c",
                   "getpgid_loop 4100; sleep 100")
    terminal.shows("^this map has dropped 4 updates")


def test_what_a_command_prints_is_kept_for_the_end(terminal):
    terminal.start("run", "-e", COUNTER, "--live", "--", "sh", "-c",
                   r"cat; printf 'one\ntwo\nthree\n\033[31mfour\n'; until [ -e go ]; do sleep 0.05; done; exit 3")
    screen = terminal.shows(r"^two\nthree\n\\x1b\[31mfour$")
    assert "one" not in screen
    (terminal.folder / "go").touch()
    terminal.shows(r"^one\ntwo\nthree\nfour\n\ncount_by_key: empty\nstatus 3$")


def test_an_error_is_readable_afterwards(terminal):
    terminal.start("run", "-e", "SYSCALL_ENTER(getpgid) { show(1); }", "--live", "--", "true")
    terminal.shows(r"^probelet: --live redraws maps, and the script has none(.|\n)*^status 2$")
    assert terminal.is_restored()


def test_top_shows_the_hottest_function(terminal, program):
    terminal.start("top", "--interval", 0.3, "--", program, "spin")
    screen = terminal.shows(r"Symbol\n +(9\d|100)\.\d\d% +\d+  program +program +\[\.\] spin$")
    assert "0 lost" in screen[0] and sum("Overhead" in line for line in screen) == 1
    terminal.tmux("resize-window", "-x", 40, "-y", 10)
    terminal.shows(r"\A0:.*\n\n# at .*\n.*\n# Overhead .{1,29}\n.*% +\d+  program")
    terminal.tmux("resize-window", "-x", 80, "-y", 40)
    terminal.tmux("send-keys", "q")
    terminal.shows(r"^# the whole run(.|\n)* spin$(.|\n)*^status 0$")
    assert terminal.is_restored()


def test_top_restores_the_terminal_after_a_signal(terminal, program):
    with subprocess.Popen([program], stdin=subprocess.PIPE) as child:
        terminal.start("top", "-p", child.pid, "--interval", 0.1)
        terminal.shows("^# no samples")
        terminal.send(signal.SIGQUIT)
        terminal.shows("^status 131")
        assert terminal.is_restored()


def test_without_a_terminal_the_intervals_follow_each_other(host, program):
    text = host.probelet("run", "-e", COUNTER, "--live", "--timeout", 1.5, "--", "sleep", 10).stdout
    assert re.fullmatch(r"(\n# at [\d.]+, after [\d.]+s\n\ncount_by_key: empty\n){1,2}", text)

    text = host.probelet("top", "--children", "--sort", "symbol", "--interval", 0.2, "--timeout", 1.1, "--", program,
                         "spin").stdout
    *intervals, whole = re.split(r"\n# (?:at|the whole run)", text)[1:]
    counts = [int(re.search(r"# ([\d,]+) sample|$", table)[1] or 0) for table in [*intervals, whole]]
    assert intervals and 0 < sum(counts[:-1]) <= counts[-1] and "\033" not in text
    assert re.search(r" (9\d|100)\.\d\d% +\d\.\d\d% +\d+  \[\.\] outer$", whole, re.MULTILINE)
