"""probelet trace, against workloads that know what they did and against strace."""
import collections
import os
import re

import pytest

MARK = "getpgid(pid: 4194305)"
LINE = re.compile(r" *(\d+\.\d{3}) \((?: *(\d+\.\d{3}) ms| {9})\): (.*?)/(\d+) (.*)")
host_and_oldest = pytest.mark.parametrize("machine", ["host", "6.1"], indirect=True)


def bodies(text):
    """What follows comm/tid on each line, without the padding."""
    matches = [LINE.fullmatch(line) for line in text.splitlines() if "LOST" not in line]
    assert all(matches), text
    return [re.sub(r"\) += ", ") = ", match[5]).strip() for match in matches]


def after_mark(text):
    lines = bodies(text)
    return lines[next(index for index, line in enumerate(lines) if line.startswith(MARK)) + 1:]


def assert_lines(lines, expected):
    """In `expected`, # stands for a number and @ for an address."""
    patterns = [re.escape(line).replace(r"\#", r"\d+").replace("@", "0x[0-9a-f]+") for line in expected]
    assert [want if re.fullmatch(pattern, line) else line
            for line, want, pattern in zip(lines, expected, patterns)] + lines[len(expected):] == expected


def calls(output, name):
    return [event for event in output.events if event["event"] == f"syscalls:{name}"]


ENOENT = "-1 ENOENT (No such file or directory)"
EBADF = "-1 EBADF (Bad file descriptor)"
OWN_SOCKET = '{family: AF_UNIX, abstract: "probelet-test-#"}'
DECODED = [
    r'openat(dfd: AT_FDCWD, filename: "a \x1b[31m\"\n\xff", flags: O_RDWR|O_CREAT|O_TRUNC|O_CLOEXEC, mode: 0640) = 3',
    'write(fd: 3, buf: "01234567890123456789012345678901"..., count: 40) = 40',
    'pread64(fd: 3, buf: "34567", count: 5, pos: 3) = 5',
    "lseek(fd: 3, offset: -6, whence: SEEK_END) = 34",
    'readv(fd: 3, vec: [{iov_base: "4567", iov_len: 4}, {iov_base: "89", iov_len: 60}], vlen: 2) = 6',
    'writev(fd: 3, vec: [{iov_base: "ab", iov_len: 2}, {iov_base: "cde", iov_len: 3}], vlen: 2) = 5',
    "fcntl(fd: 3, cmd: F_SETFL, arg: O_RDONLY|O_NONBLOCK) = 0",
    "fcntl(fd: 3, cmd: F_GETFD) = 1 (FD_CLOEXEC)",
    "close(fd: 3) = 0",
    f"read(fd: 3, buf: @, count: 1) = {EBADF}",
    f'openat(dfd: AT_FDCWD, filename: "", flags: O_RDONLY|O_DIRECTORY) = {ENOENT}',
    "openat(dfd: AT_FDCWD, filename: 0x8 (unreadable), flags: O_WRONLY) = -1 EFAULT (Bad address)",
    'openat2(dfd: AT_FDCWD, filename: "/none", how: {flags: O_RDONLY|O_PATH, mode: 000, resolve: RESOLVE_NO_XDEV}, '
    f"usize: 24) = {ENOENT}",
    "mmap(addr: 0x7000000000, len: 4096, prot: PROT_READ|PROT_WRITE, flags: MAP_PRIVATE|MAP_FIXED|MAP_ANONYMOUS, "
    "fd: -1, off: 0) = 0x7000000000",
    "syscall_999(arg0: 0x1, arg1: 0x2, arg2: 0x3, arg3: 0x4, arg4: 0x5, arg5: 0x6) = "
    "-1 ENOSYS (Function not implemented)",
    "socket(family: AF_UNIX, type: SOCK_DGRAM|SOCK_CLOEXEC, protocol: 0) = 3",
    f"connect(fd: -1, uservaddr: {{family: AF_INET, addr: 127.0.0.1, port: 80}}, addrlen: 16) = {EBADF}",
    f"connect(fd: -1, uservaddr: {{family: AF_INET6, addr: ::1, port: 443}}, addrlen: 28) = {EBADF}",
    f'connect(fd: -1, uservaddr: {{family: AF_UNIX, path: "socket"}}, addrlen: 110) = {EBADF}',
    f"bind(fd: 3, umyaddr: {OWN_SOCKET}, addrlen: 24) = 0",
    "setsockopt(fd: 3, level: SOL_SOCKET, optname: SO_REUSEADDR, optval: [1], optlen: 4) = 0",
    f'sendmsg(fd: 3, msg: {{msg_name: {OWN_SOCKET}, msg_iov: [{{iov_base: "ping", iov_len: 4}}], '
    "msg_controllen: 0, msg_flags: 0}, flags: MSG_NOSIGNAL) = 4",
    "ppoll(ufds: [{fd: 3, events: POLLIN|POLLPRI, revents: POLLIN}], nfds: 1, tsp: NULL, sigmask: NULL, "
    "sigsetsize: 8) = 1",
    f'recvfrom(fd: 3, ubuf: "ping", size: 16, flags: 0, addr: {OWN_SOCKET}, addr_len: [110] => [24]) = 4',
    "ppoll(ufds: [{fd: 3, events: POLLIN}], nfds: 1, tsp: {tv_sec: 0, tv_nsec: 1000}, sigmask: NULL, sigsetsize: 8) = "
    "0 (Timeout)",
    f"epoll_ctl(epfd: -1, op: EPOLL_CTL_ADD, fd: 3, event: {{events: EPOLLIN|EPOLLET, data: 0x1122334455}}) = {EBADF}",
    "futex(uaddr: @, op: FUTEX_WAIT|FUTEX_PRIVATE_FLAG, val: 1, utime: {tv_sec: 2, tv_nsec: 5}) = "
    "-1 EAGAIN (Resource temporarily unavailable)",
    "prlimit64(pid: 0, resource: RLIMIT_CORE, new_rlim: {rlim_cur: 0, rlim_max: 0}, old_rlim: NULL) = 0",
    "rt_sigprocmask(how: SIG_SETMASK, nset: [SIGINT, SIGRT_2], oset: NULL, sigsetsize: 8) = 0",
    "rt_sigprocmask(how: SIG_BLOCK, nset: NULL, oset: [SIGINT, SIGRT_2], sigsetsize: 8) = 0",
    "rt_sigaction(sig: SIGUSR1, act: {sa_handler: @, sa_flags: SA_RESTORER|SA_RESTART, sa_mask: []}, oact: NULL, "
    "sigsetsize: 8) = 0",
    "getpid() = #",
    "kill(pid: #, sig: SIGUSR1) = 0",
    "--- SIGUSR1 {code: SI_USER, pid: #, uid: 0} ---",
    "rt_sigreturn() = ?",
]


def test_arguments_results_and_signals_are_decoded(machine):
    assert machine.probelet("trace", "record", "system_calls", "decode", check=False).status == 3
    lines = after_mark(machine.probelet("trace", "-i", "perf.data").stdout)
    # On arm64 the C library leaves the return from a handler to the vDSO.
    expected = DECODED if machine.arch == "x86_64" else [line.replace("SA_RESTORER|", "") for line in DECODED]
    assert_lines(lines[:len(DECODED)], expected)
    assert "--- SIGSEGV {code: SEGV_MAPERR, addr: 0x8} ---" in lines
    assert any(line.startswith("+++ killed by SIGSEGV") for line in lines)
    assert lines[-2:] == ["exit_group(error_code: 3) = ?", "+++ exited with 3 +++"]

    output = machine.json("trace", "-i", "perf.data")
    [clone], [wait], [write] = calls(output, "clone"), calls(output, "wait4"), calls(output, "write")
    assert clone["fields"]["clone_flags"] == "SIGCHLD"
    assert wait["result"] == clone["result"] and wait["fields"]["stat_addr"]["killed"] == "SIGSEGV"
    assert write["fields"] == {"fd": 3, "buf": "01234567890123456789012345678901", "count": 40}
    assert write["cut"] == ["buf"] and write["duration"] > 0 and write["comm"] == "system_calls"
    created, _, bad = calls(output, "openat")[-3:]
    assert created["fields"]["filename"] == 'a \x1b[31m"\n\\xff'
    assert (bad["unreadable"], bad["result"], bad["error"]) == (["filename"], -14, "EFAULT")
    assert output.fields("probelet:task_exit")[-1] == {"exited": 3}
    assert output.summary["events"] == len(output.events)


@host_and_oldest
def test_a_fatal_signal_names_its_sender(machine):
    result = machine.probelet("trace", "-e", "kill", "sh", "-c", "kill $$", check=False)
    pid = LINE.match(result.stdout)[4]
    assert result.status == 143 and bodies(result.stdout) == [
        f"kill(pid: {pid}, sig: SIGTERM) = 0", f"--- SIGTERM {{code: SI_USER, pid: {pid}, uid: 0}} ---",
        "+++ killed by SIGTERM +++"]


def test_a_recording_prints_as_the_live_run_does(host):
    def comparable(text):
        return [re.sub(r"0x[0-9a-f]+|(?<=UNIX:\[)\d+|(?<=test-)\d+", "", line) for line in after_mark(text)[:30]]

    live = host.probelet("trace", "-y", "--preview", 4, "system_calls", "decode", check=False)
    host.probelet("trace", "record", "-y", "--preview", 4, "-z", "system_calls", "decode", check=False)
    assert live.status == 3 and '"0123"...' in live.stdout
    assert comparable(host.probelet("trace", "-i", "perf.data").stdout) == comparable(live.stdout)

    refused = host.probelet("trace", "-i", "perf.data", "-o", "./perf.data", check=False)
    assert refused.status == 2 and "is the recording itself" in refused.stderr
    selected = host.json("trace", "-i", "perf.data", "-e", "%net,!connect", "-e", "read", "--failure")
    assert [event["event"] for event in selected.events] == ["syscalls:read"]


@host_and_oldest
def test_strings_on_pages_that_are_not_resident(machine):
    assert_lines(after_mark(machine.probelet("trace", "system_calls", "page_in").stdout)[:3], [
        f'openat(dfd: AT_FDCWD, filename: "/none/mapped", flags: O_RDONLY) = {ENOENT}',
        f"write(fd: -1, buf: @ (unreadable), count: 6) = {EBADF}",
        'execve(filename: "./interpreted", argv: ["first", "second", "third"], envp: @) = 0',
    ])


def test_paths_behind_descriptors_are_those_of_proc(machine):
    output = machine.json("trace", "-y", "-e", "readlinkat,close,openat", "system_calls", "descriptors")
    expected = [call["fields"]["buf"] for call in calls(output, "readlinkat")]
    assert len(expected) == 8 and expected[0] == f"{machine.folder}/gone (deleted)"
    assert [call["paths"]["fd"] for call in calls(output, "close")[-8:]] == expected
    assert calls(output, "openat")[-1]["paths"] == {"dfd": str(machine.folder), "result": "/dev/zero"}


@pytest.mark.arch("x86_64")
def test_32_bit_calls_have_their_own_names(machine, host, script):
    source = script("""
        #define CALL(n, a, b, c) ({ int r; asm volatile("int $0x80" : "=a"(r) : "a"(n), "b"(a), "c"(b), "d"(c) \\
                                                        : "memory"); r; })
        void _start(void)
        {
            CALL(5, "/none/i386", 1, 0);
            CALL(162, ((int[]){ 0, 7 }), 0, 0);
            CALL(146, 2, ((void *[]){ "", 0, "ab", (void *)2 }), 2);
            CALL(19, -1, -2, 1);
            CALL(11, "./system_calls", ((char *[]){ "system_calls", "int80", 0 }), 0);
        }
    """)
    host.run("cc", "-m32", "-nostdlib", "-static", "-fno-pie", "-fno-stack-protector", source, "-o", "narrow")
    host.sh("cp $(which system_calls) .")
    if machine.run("./narrow", check=False).status:
        pytest.skip("this kernel runs no 32-bit programs")
    text = machine.probelet("trace", "./narrow").stdout
    assert_lines(bodies(text)[:6], [
        'execve(filename: "./narrow", argv: ["./narrow"], envp: @) = 0',
        f'open(filename: "/none/i386", flags: O_WRONLY) = {ENOENT}',
        "nanosleep(rqtp: {tv_sec: 0, tv_nsec: 7}, rmtp: NULL) = 0",
        'writev(fd: 2, vec: [{iov_base: "", iov_len: 0}, {iov_base: "ab", iov_len: 2}], vlen: 2) = 2',
        f"lseek(fd: -1, offset: -2, whence: SEEK_CUR) = {EBADF}",
        'execve(filename: "./system_calls", argv: ["system_calls", "int80"], envp: NULL) = 0',
    ])
    assert after_mark(text)[:2] == [f'open(filename: "/none/int80", flags: O_WRONLY) = {ENOENT}',
                                    f"fstat(fd: -1, statbuf: NULL) = {EBADF}"]


@pytest.mark.arch("aarch64")
def test_calls_of_a_32_bit_arm_program_have_their_own_names(guest):
    output = guest.json("trace", "-e", "write,nanosleep,splice", "kernel_calls_32")
    assert [call["fields"]["buf"] for call in calls(output, "write")] == ["abc", "abcde", "abcdefg"]
    assert calls(output, "nanosleep")[0]["fields"]["rqtp"] == {"tv_sec": 0, "tv_nsec": 1234567}
    assert [(call["abi"], call["error"]) for call in calls(output, "splice")] == [("arm", "EINVAL")]


@pytest.mark.arch("aarch64")
def test_memory_behind_a_tagged_pointer_is_read(guest, compiled):
    reader = compiled("""
        #include <probelet.h>
        EVENT(opened) { STRING(path, 16); };
        SYSCALL_ENTER(openat, int folder, const char *path)
        {
            struct opened event;

            if ((u64)path >> 56) {
                read_user_str(event.path, path);
                submit(opened, &event);
                print("%s", path);
            }
        }
        SEC("nap=sys_nanosleep rqtp->tv_nsec") int nap(void *ctx, int err, long ns)
        {
            print("%d %ld", err, ns);
            return 0;
        }
    """)
    assert after_mark(guest.probelet("trace", "system_calls", "tagged").stdout)[:4] == [
        f'openat(dfd: AT_FDCWD, filename: "/none/tagged", flags: O_RDONLY) = {ENOENT}',
        'write(fd: 2, buf: "ab", count: 2) = 2',
        'writev(fd: 2, vec: [{iov_base: "ab", iov_len: 2}], vlen: 1) = 2',
        "nanosleep(rqtp: {tv_sec: 0, tv_nsec: 7}, rmtp: NULL) = 0"]
    assert guest.json("run", reader, "--", "system_calls", "tagged").fields() == [
        {"path": "/none/tagged"}, {"text": "/none/tagged"}, {"text": "0 7"}]


def test_a_thread_that_execs_keeps_its_call(host):
    output = host.json("trace", "-e", "execveat", "system_calls", "exec_in_thread")
    [call] = [event for event in output.events if event["event"].startswith("syscalls:")]
    assert (call["fields"]["argv"], call["result"]) == (["true"], 0)
    assert call["tid"] != call["pid"] and call["duration"] > 0


def test_the_kernel_selects(host):
    def names(*options):
        """What reached the recording, so that no choice is left to the reader."""
        host.probelet("trace", "record", *options, "system_calls", "decode", check=False)
        return [event["event"].removeprefix("syscalls:") for event in host.json("trace", "-i", "perf.data").events
                if event["event"].startswith("syscalls:")]

    everything = names()
    assert names("-e", "open*,read") == [name for name in everything if name.startswith("open") or name == "read"]
    assert sorted(names("-e", "!futex,close")) == sorted(n for n in everything if n not in ("futex", "close"))
    assert names("-e", "%net") == ["socket", *["connect"] * 3, "bind", "setsockopt", "sendmsg", "recvfrom"]
    assert names("-e", "trace=%net", "--failure") == ["connect"] * 3


@host_and_oldest
def test_a_slow_call_shows_its_arguments_as_they_were_at_entry(machine):
    output = machine.json("trace", "--duration", 290, "-e", "ppoll,close", "system_calls", "slow")
    [call] = output.events
    assert call["fields"]["tsp"] == {"tv_sec": 0, "tv_nsec": 300_000_000} and call["duration"] >= 300_000_000


@host_and_oldest
def test_the_kernel_counts_as_the_reader_does(machine):
    def rows(*options):
        output = machine.json("trace", *options, "system_calls", "slow")
        return output, {row["name"]: row for row in output.of_type("calls")}

    (counted, in_kernel), (listed, by_reader) = rows("-s"), rows("-S")
    assert not counted.events
    assert ({name: (row["calls"], row["errors"], row["comm"]) for name, row in in_kernel.items()} ==
            {name: (row["calls"], row["errors"], row["comm"]) for name, row in by_reader.items()})
    assert in_kernel["close"]["errors"] == 7 and in_kernel["ppoll"]["min"] >= 300_000_000
    durations = [call["duration"] for call in calls(listed, "close")]
    assert [by_reader["close"][key] for key in ("calls", "total", "min", "avg", "max")] == [
        len(durations), sum(durations), min(durations), sum(durations) // len(durations), max(durations)]


def test_counts_stay_whole_when_the_kernel_runs_out_of_rows(host):
    output = host.json("trace", "-s", "system_calls", "crowd")
    rows = [row for row in output.of_type("calls") if row["name"] == "syscall_1199"]
    assert sum(row["calls"] for row in rows) == 260 and {row["tid"] == -1 for row in rows} == {True, False}
    assert not output.stderr


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="it needs CPUs 0 and 1")
def test_a_call_that_leaves_the_traced_cpu_is_not_paired_with_the_one_that_comes_back(host):
    hop = "import os\nfor cpu in 1, 0, 1, 0: os.sched_setaffinity(0, {cpu})"
    output = host.run("taskset", "-c", 0, "probelet", "trace", "--format", "json", "-C", 0, "-e", "sched_setaffinity",
                      "/usr/bin/python3", "-c", hop).json()
    assert [("result" in call, "duration" in call) for call in calls(output, "sched_setaffinity")] == [
        (False, False), (True, False)] * 2


def test_the_table(host):
    text = host.probelet("trace", "-s", "-e", "getpgid", "sh", "-c", "getpgid_loop 1 & getpgid_loop 3; wait").stdout
    assert re.findall(r"^ (\w.*), (\d+) calls?, (.*)%$", re.sub(r" \(\d+\)", "", text), re.M) == [
        ("getpgid_loop", "1", "25.0"), ("getpgid_loop", "3", "75.0"), ("all threads", "4", "100.0")]
    assert re.findall(r"^   getpgid +(\d+) +0(?: +\d+\.\d{3}){4}$", text, re.M) == ["1", "3", "4"]


def test_losses_are_counted_and_pair_nothing_wrongly(host):
    host.probelet("trace", "record", "-m", "32K", "-e", "lseek", "system_calls", "flood")
    output = host.json("trace", "-i", "perf.data")
    seeks = calls(output, "lseek")
    whole = [call for call in seeks if "duration" in call]
    assert whole and all(call["result"] == call["fields"]["offset"] for call in whole)
    others = len(output.events) - len(seeks)
    assert 0 < output.summary["lost"] == 2 * 12000 + 1 - len(seeks) - len(whole) - others
    text = host.probelet("trace", "-i", "perf.data").stdout
    assert sum(map(int, re.findall(r"\): LOST (\d+) events? on CPU \d+$", text, re.M))) == output.summary["lost"]


INSIDE = """
    #include <probelet.h>
    EVENT(napping) { int side; STRING(note, 8); };
    SYSCALL_ENTER(nanosleep) { emit(napping, .side = 1, .note = "in"); }
    SYSCALL_EXIT(nanosleep) { print("back %d", 2); }
"""


def test_other_events_fall_inside_the_call(host, compiled):
    inside = compiled(INSIDE, "inside")
    events = f"nanosleep,{inside},sched:sched_process_exec"
    assert_lines(bodies(host.probelet("trace", "-e", events, "system_calls", "nap").stdout)[1:], [
        "nanosleep(rqtp: {tv_sec: 0, tv_nsec: 100000000}, rmtp: NULL) ...",
        'inside:napping(side: 1, note: "in")',
        'inside:print("back 2")',
        "... [continued]: nanosleep() = 0",
        "+++ exited with 0 +++",
    ])
    assert bodies(host.probelet("trace", "--no-syscalls", "-e", inside, "system_calls", "nap").stdout) == [
        'inside:napping(side: 1, note: "in")', 'inside:print("back 2")']


def test_raw_output_is_text_or_hex(host, compiled):
    raw = compiled("""
        #include <probelet.h>
        struct { __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); __type(key, int); __type(value, int); } out SEC(".maps");
        SYSCALL_ENTER(nanosleep)
        {
            char text[] = "a line\\n", bytes[4] = "\\033[m\\xff";
            bpf_perf_event_output(ctx, &out, BPF_F_CURRENT_CPU, text, sizeof(text));
            bpf_perf_event_output(ctx, &out, BPF_F_CURRENT_CPU, bytes, sizeof(bytes));
        }
    """)
    result = host.probelet("trace", "--no-syscalls", "-e", "bpf-output/name=evt/", "-e", f"{raw}/map:out.event=evt/",
                           "system_calls", "nap")
    assert bodies(result.stdout) == ["evt(a line)", "evt(1b 5b 6d ff)"]


def test_the_command_line_of_the_perf_era(guest, shared):
    (guest.folder / "test_bpf_trace.c").write_bytes((shared / "compat/test_bpf_trace.c").read_bytes())
    text = guest.probelet("trace", "-a", "--ev", "bpf-output/no-inherit,name=evt/",
                          "--ev", "./test_bpf_trace.c/map:channel.event=evt/", "system_calls", "nap").stdout
    lines = bodies("\n".join(line for line in text.splitlines() if " system_calls/" in line))
    start = next(index for index, line in enumerate(lines) if line.startswith("nanosleep("))
    assert [re.sub(r"(func_\w+?)(__return)?\(.*", r"\1", line) for line in lines[start:start + 6]] == [
        "nanosleep(rqtp: {tv_sec: 0, tv_nsec: 100000000}, rmtp: NULL) ...",
        "evt(Raise a BPF event!)", "perf_bpf_probe:func_begin",
        "evt(Raise a BPF event!)", "perf_bpf_probe:func_end",
        "... [continued]: nanosleep() = 0"]
    # The command has probelet's name until its exec. The tracer itself is never shown.
    assert set(re.findall(r" probelet/(\d+) ", text)) <= set(re.findall(r" system_calls/(\d+) ", text))


def test_attaching_to_a_blocked_call(host):
    text = host.sh("""
        mkfifo pipe; exec 3<>pipe
        head -c 2 <&3 >/dev/null & reader=$!
        until grep -q pipe_read /proc/$reader/wchan; do sleep 0.01; done
        probelet trace -e read -p $reader sh -c 'printf hi >&3; tail -s 0.01 --pid '$reader' -f /dev/null'
    """).stdout
    assert bodies(text)[0] == '... [continued]: read(fd: 0, buf: "hi", count: 2) = 2'
    assert LINE.match(text)[2] is None


def test_stacks(host):
    [call] = calls(host.json("trace", "-g", "-e", "nanosleep", "system_calls", "nap"), "nanosleep")
    assert "syscall" in [frame["symbol"] for frame in call["stack"]]


def test_colour_is_for_terminals(host):
    def on_terminal(**env):
        return host.run("/usr/bin/python3", "-c", "import pty, sys; pty.spawn(sys.argv[1:])",
                        "probelet", "trace", "-i", "perf.data", env=env).stdout.replace("\r\n", "\n")

    host.probelet("trace", "record", "system_calls", "decode", check=False)
    plain, coloured = host.probelet("trace", "-i", "perf.data").stdout, on_terminal()
    assert "\x1b" not in plain and on_terminal(NO_COLOR="1") == plain
    assert coloured != plain and re.sub(r"\x1b\[\d+m", "", coloured) == plain


@pytest.mark.parametrize("options, message", [
    ("-e opnat true", "did you mean 'openat'"),
    ("-e zz* true", "no system call matches 'zz*'"),
    ("-e file true", "the class is written %file"),
    ("-e %files true", "the classes are %file"),
    ("-e read -e !read true", "exclude every system call"),
    ("-e read --filter fd==1 true", "--filter is for scripts and tracepoints"),
    ("--duration soon true", "not a number of milliseconds"),
    ("--no-syscalls true", "nothing to show"),
    ("--no-syscalls --failure -e sched:sched_switch true", "does not go with"),
    ("-i perf.data true", "cannot run 'true'"),
    ("-i perf.data -y", "to 'trace record'"),
    ("record -s true", "unknown option '-s'"),
])
def test_usage_errors(host, options, message):
    result = host.probelet("trace", *options.split(), check=False)
    assert result.status == 2 and message in result.stderr and not result.stdout


# How a program allocates, and when a signal reaches it, differ from run to run.
UNSTABLE = {"brk", "mmap", "munmap", "mremap", "madvise", "rt_sigreturn", "wait4"}
PATHS = {"filename", "pathname", "path", "oldname", "newname"}
STRACE_LINE = re.compile(r"(\w+)\((.*)\) += (?:-1 (E\w+) |\S)")


def by_strace(host, command):
    host.run("strace", "-ff", "-xx", "-o", "strace", *command)
    for file in host.folder.glob("strace.*"):
        matches = filter(None, map(STRACE_LINE.match, file.read_text().splitlines()))
        yield [(match[1], [os.fsdecode(bytes.fromhex(text.replace("\\x", "")))
                           for text in re.findall(r'"(.*?)"', match[2])], match[3])
               for match in matches if match[1] not in UNSTABLE]


def by_probelet(host, command):
    host.probelet("trace", "--format", "json", "-o", "trace.json", *command)
    output = host.run("cat", "trace.json").json()
    assert not output.summary["lost"]
    threads = collections.defaultdict(list)
    for event in output.events:
        system, name = event["event"].split(":")
        if system == "syscalls" and name not in UNSTABLE:
            paths = [value for key, value in event["fields"].items() if key in PATHS and value is not None]
            threads[event["tid"]].append((name, paths, event.get("error")))
    return threads.values()


@pytest.mark.parametrize("command", [
    ["ls", "-lR", "/usr/include"],
    ["/usr/bin/python3", "-B", "-c", "import json"],
    ["sh", "-c", "cat /etc/passwd /none 2>/dev/null | tr a-z A-Z | (sort; /none) 2>/dev/null | wc -l"],
], ids=["ls", "python", "pipeline"])
def test_calls_paths_and_errors_equal_those_of_strace(host, command):
    def in_order(threads):
        return sorted(threads, key=lambda thread: [(name, paths[:1]) for name, paths, _ in thread if name == "execve"] +
                      [(name, []) for name, _, _ in thread])

    ours, theirs = in_order(by_probelet(host, command)), in_order(by_strace(host, command))
    assert len(ours) == len(theirs) and sum(bool(paths) for thread in ours for _, paths, _ in thread) > 20
    for our_calls, their_calls in zip(ours, theirs):
        # A path comes before the other strings that strace shows.
        assert our_calls == [(name, strings[:len(paths)], error)
                             for (name, strings, error), (_, paths, _) in zip(their_calls, our_calls)]
        assert len(our_calls) == len(their_calls)
