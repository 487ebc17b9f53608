"""The structs, lists and operations that probelet trace decodes, against a workload that knows what it did."""
import json
import os
from pathlib import Path

import pytest

from rig import ROOT
from test_trace import EBADF, ENOENT, MARK, assert_lines, bodies, calls, host_and_oldest

NO_PROCESS = "-1 ESRCH (No such process)"
ONE = 'msg_name: NULL, msg_iov: [{iov_base: "one", iov_len: #}]'
NO_CONTROL = "msg_controllen: 0, msg_flags: 0"
RIGHTS = "{cmsg_len: #, cmsg_level: SOL_SOCKET, cmsg_type: SCM_RIGHTS, cmsg_data: [%s]}"
GET_LINK = ("sendto(fd: 3, buff: [{nlmsg_len: 32, nlmsg_type: RTM_GETLINK, nlmsg_flags: NLM_F_REQUEST, nlmsg_seq: 77, "
            "nlmsg_pid: 0, data: {ifi_family: AF_UNSPEC, ifi_type: ARPHRD_NETROM, ifi_index: %d, ifi_flags: 0, "
            "ifi_change: 0}}], len: 32, flags: 0, addr: NULL, addr_len: 0) = 32")
# How each scene begins.
SCENES = {
    "files": [
        "utimensat(dfd: 3, filename: NULL, utimes: [{tv_sec: 1000000000, tv_nsec: 5}, "
        "{tv_sec: 0, tv_nsec: UTIME_OMIT}], flags: 0) = 0",
        "fcntl(fd: 3, cmd: F_OFD_SETLK, arg: {l_type: F_WRLCK, l_whence: SEEK_SET, l_start: 5000000000, l_len: 7}) = 0",
        "fcntl(fd: 4, cmd: F_OFD_GETLK, arg: {l_type: F_RDLCK, l_whence: SEEK_SET, l_start: 0, l_len: 0} => "
        "{l_type: F_WRLCK, l_whence: SEEK_SET, l_start: 5000000000, l_len: 7, l_pid: -1}) = 0",
        "fcntl(fd: 3, cmd: F_SETLK, arg: {l_type: F_RDLCK, l_whence: SEEK_END, l_start: -3, l_len: 2}) = 0",
        "fcntl(fd: 3, cmd: F_GETFD) = 0",
        "fcntl(fd: 3, cmd: F_SETFD, arg: FD_CLOEXEC) = 0",
        "fcntl(fd: 3, cmd: F_GETFD) = 1 (FD_CLOEXEC)",
        "ioctl(fd: 3, cmd: FIONREAD, arg: [12345]) = 0",
        "ioctl(fd: 3, cmd: FIOCLEX) = 0",
        "ioctl(fd: 3, cmd: TCGETS, arg: @) = -1 ENOTTY (Inappropriate ioctl for device)",
        "sendfile(out_fd: 4, in_fd: 3, offset: [3] => [7], count: 4) = 4",
        "fstat(fd: 3, statbuf: {st_mode: S_IFREG|0640, st_size: 12345, ...}) = 0",
        'statx(dfd: AT_FDCWD, filename: "folder/file", flags: 0, mask: STATX_BASIC_STATS|STATX_BTIME, '
        "buffer: {stx_mode: S_IFREG|0640, stx_size: 12345, ...}) = 0",
        f'statx(dfd: AT_FDCWD, filename: "none", flags: 0, mask: STATX_SIZE, buffer: @) = {ENOENT}',
    ],
    "waits": [
        "epoll_ctl(epfd: 3, op: EPOLL_CTL_ADD, fd: 4, event: {events: EPOLLIN, data: 0x1122334455}) = 0",
        "epoll_ctl(epfd: 3, op: EPOLL_CTL_ADD, fd: 5, event: {events: EPOLLOUT, data: 0x7}) = 0",
        "epoll_pwait(epfd: 3, events: [{events: EPOLLIN, data: 0x1122334455}, {events: EPOLLOUT, data: 0x7}], "
        "maxevents: 8, timeout: 0, sigmask: NULL, sigsetsize: 8) = 2",
        "epoll_ctl(epfd: 3, op: EPOLL_CTL_DEL, fd: 4) = 0",
        "pselect6(n: 6, inp: [4, 5] => [4], outp: NULL, exp: NULL, tsp: NULL, sig: NULL) = 1",
        "futex(uaddr: @, op: FUTEX_WAKE|FUTEX_PRIVATE_FLAG, val: 1) = 0",
        "futex(uaddr: @, op: FUTEX_WAIT_BITSET, val: 1, utime: NULL, val3: FUTEX_BITSET_MATCH_ANY) = "
        "-1 EAGAIN (Resource temporarily unavailable)",
        "futex(uaddr: @, op: FUTEX_CMP_REQUEUE, val: 1, utime: 2, uaddr2: @, val3: 0) = 0",
        "timerfd_settime(ufd: 6, flags: 0, utmr: {it_interval: {tv_sec: 1, tv_nsec: 2}, it_value: {tv_sec: 300, "
        "tv_nsec: 4}}, otmr: {it_interval: {tv_sec: 0, tv_nsec: 0}, it_value: {tv_sec: 0, tv_nsec: 0}}) = 0",
        "nanosleep(rqtp: {tv_sec: 0, tv_nsec: 1}, rmtp: @) = 0",
    ],
    "tasks": [
        r'prctl(option: PR_SET_NAME, arg2: "a\x1bname that is "...) = 0',
        r'prctl(option: PR_GET_NAME, arg2: "a\x1bname that is ") = 0',
        "prctl(option: PR_SET_PDEATHSIG, arg2: SIGHUP) = 0",
        "prctl(option: PR_GET_PDEATHSIG, arg2: [SIGHUP]) = 0",
        "prctl(option: PR_CAPBSET_READ, arg2: CAP_CHOWN) = 1",
        f"sched_setaffinity(pid: 4194305, len: 8, user_mask_ptr: [0, 4-8]) = {NO_PROCESS}",
        "setrlimit(resource: RLIMIT_CPU, rlim: {rlim_cur: 500, rlim_max: RLIM_INFINITY}) = 0",
        "sigaltstack(uss: {ss_sp: @, ss_flags: 0, ss_size: 65536}, uoss: {ss_sp: NULL, ss_flags: SS_DISABLE, "
        "ss_size: 0}) = 0",
        "mremap(addr: NULL, old_len: 0, new_len: 0, flags: MREMAP_MAYMOVE) = -1 EINVAL (Invalid argument)",
    ],
    "options": [
        "setsockopt(fd: 3, level: SOL_SOCKET, optname: SO_LINGER, optval: {l_onoff: 1, l_linger: 9}, optlen: 8) = 0",
        "getsockopt(fd: 3, level: SOL_SOCKET, optname: SO_LINGER, optval: {l_onoff: 1, l_linger: 9}, "
        "optlen: [64] => [8]) = 0",
        "getsockopt(fd: 3, level: SOL_SOCKET, optname: SO_TYPE, optval: [SOCK_STREAM], optlen: [4]) = 0",
        "getsockopt(fd: 3, level: SOL_TCP, optname: TCP_NODELAY, optval: [0], optlen: [4]) = 0",
        "setsockopt(fd: 3, level: SOL_SOCKET, optname: SO_RCVTIMEO, optval: {tv_sec: 2, tv_usec: 0}, optlen: 16) = 0",
        "getsockname(fd: 3, usockaddr: {family: AF_INET, addr: 0.0.0.0, port: 0}, usockaddr_len: [128] => [16]) = 0",
        'ioctl(fd: 3, cmd: SIOCGIFINDEX, arg: {ifr_name: "lo", ifr_ifindex: 1}) = 0',
        'ioctl(fd: 3, cmd: SIOCGIFINDEX, arg: {ifr_name: "none"}) = -1 ENODEV (No such device)',
        "getsockopt(fd: 3, level: SOL_TCP, optname: TCP_INFO, optval: {tcpi_state: TCP_CLOSE, tcpi_rtt: 0, "
        "tcpi_snd_cwnd: 10, tcpi_total_retrans: 0, ...}, optlen: [104]) = 0",
    ],
    "messages": [
        f"sendmmsg(fd: 3, mmsg: [{{msg_hdr: {{{ONE}, {NO_CONTROL}}}, msg_len: 3}}, {{msg_hdr: {{msg_name: NULL, "
        f'msg_iov: [{{iov_base: "t", iov_len: 1}}, {{iov_base: "wo!", iov_len: 3}}], {NO_CONTROL}}}, msg_len: 4}}], '
        "vlen: 2, flags: 0) = 2",
        f"recvmmsg(fd: 4, mmsg: [{{msg_hdr: {{{ONE}, {NO_CONTROL}}}, msg_len: 3}}, {{msg_hdr: {{msg_name: NULL, "
        f'msg_iov: [{{iov_base: "two!", iov_len: 8}}], {NO_CONTROL}}}, msg_len: 4}}], vlen: 3, flags: MSG_DONTWAIT, '
        "timeout: NULL) = 2",
        f"sendmmsg(fd: -1, mmsg: [{{msg_hdr: {{{ONE}, {NO_CONTROL}}}}}], vlen: 1, flags: 0) = {EBADF}",
        f"sendmsg(fd: 3, msg: {{{ONE}, msg_control: [{RIGHTS % '0, 2'}], msg_controllen: 24, msg_flags: 0}}, "
        "flags: 0) = 3",
        f"recvmsg(fd: 4, msg: {{{ONE}, msg_control: [{RIGHTS % '5, 6'}], msg_controllen: 24, msg_flags: 0}}, "
        "flags: 0) = 3",
    ],
    "netlink": [
        "setsockopt(fd: 3, level: SOL_NETLINK, optname: NETLINK_CAP_ACK, optval: [1], optlen: 4) = 0",
        GET_LINK % 1,
        "recvmsg(fd: 3, msg: {msg_name: NULL, msg_iov: [{iov_base: [{nlmsg_len: #, nlmsg_type: RTM_NEWLINK, "
        "nlmsg_flags: 0, nlmsg_seq: 77, nlmsg_pid: #, data: {ifi_family: AF_UNSPEC, ifi_type: ARPHRD_LOOPBACK, "
        "ifi_index: 1, ifi_flags: IFF_UP|IFF_LOOPBACK|IFF_RUNNING|IFF_LOWER_UP, ifi_change: 0}, ...}], "
        f"iov_len: 4096}}], {NO_CONTROL}}}, flags: 0) = #",
        GET_LINK % 4194305,
        "recvfrom(fd: 3, ubuf: [{nlmsg_len: 36, nlmsg_type: NLMSG_ERROR, nlmsg_flags: NLM_F_CAPPED, nlmsg_seq: 77, "
        "nlmsg_pid: #, data: {error: -ENODEV}, ...}], size: 4096, flags: 0, addr: NULL, addr_len: NULL) = 36",
    ],
    # The memory behind each buffer reads as XXXX, and none of that may show.
    "short": [
        "getsockname(fd: 4, usockaddr: {family: AF_INET6, port: 0, ...}, usockaddr_len: [16] => [28]) = 0",
        "getsockname(fd: 4, usockaddr: {...}, usockaddr_len: [0] => [28]) = 0",
        'recvfrom(fd: 3, ubuf: NULL, size: 0, flags: 0, addr: {family: AF_UNIX, abstract: "ab", ...}, '
        "addr_len: [5] => [18]) = 0",
        'recvmsg(fd: 3, msg: {msg_name: {family: AF_UNIX, abstract: "abc", ...}, msg_iov: [{iov_base: "", '
        f"iov_len: 0}}], {NO_CONTROL}}}, flags: 0) = 0",
        'recvmmsg(fd: 3, mmsg: [{msg_hdr: {msg_name: {family: AF_UNIX, abstract: "abcd", ...}, msg_iov: [{iov_base: '
        f'"", iov_len: 0}}], {NO_CONTROL}}}, msg_len: 0}}], vlen: 1, flags: 0, timeout: NULL) = 1',
        "getsockopt(fd: 3, level: SOL_SOCKET, optname: SO_LINGER, optval: {l_onoff: 0, ...}, optlen: [4]) = 0",
    ],
}


def assert_scenes(lines, scenes):
    starts = [index + 1 for index, line in enumerate(lines) if line.startswith(MARK)]
    assert len(starts) == len(scenes)
    for start, expected in zip(starts, scenes):
        assert_lines(lines[start:start + len(expected)], expected)


@host_and_oldest
def test_structs_and_operations_are_decoded(machine):
    assert_scenes(bodies(machine.probelet("trace", "structs", *SCENES).stdout), SCENES.values())


def test_calls_that_are_held_back_are_decoded_alike(host):
    assert_scenes(bodies(host.probelet("trace", "--duration", "0.000001", "structs", *SCENES).stdout), SCENES.values())


def in_32_bits(line):
    for wide, narrow in [("len: 8, user", "len: 4, user"), ("optlen: 16", "optlen: 8"), ("llen: 24", "llen: 20")]:
        line = line.replace(wide, narrow)
    return line.replace("fcntl(", "fcntl64(") if "F_OFD" in line else line


def test_a_32_bit_program_has_its_own_layouts(host):
    if host.run("structs_32", check=False).status:
        pytest.skip("this kernel runs no 32-bit programs")
    host.probelet("trace", "record", "structs_32", *SCENES)
    assert_scenes(bodies(host.probelet("trace", "-i", "perf.data").stdout),
                  [list(map(in_32_bits, scene)) for scene in SCENES.values()])
    output = host.json("trace", "-i", "perf.data")
    stat = calls(output, "fstat64")[-1]["decoded"]["statbuf"]
    assert host.run("stat", "-c", "%i %s %h %o %X", "folder/file").stdout.split() == [
        str(stat[f"st_{key}"]) for key in ("ino", "size", "nlink", "blksize", "atime")]
    entries = [call["decoded"]["dirent"] for call in calls(output, "getdents")]
    assert sorted((entry["d_name"], entry["d_type"]) for entry in entries[0]) == [
        (".", "DT_DIR"), ("..", "DT_DIR"), ("file", "DT_REG")]
    assert calls(output, "statfs64")[0]["decoded"]["buf"]["f_namelen"] == 255
    assert calls(output, "sysinfo")[0]["decoded"]["info"]["mem_unit"] in (1, 4096)


def test_json_has_every_member_beside_the_address(host):
    output = host.json("trace", "structs", "files", "waits", "tasks", "netlink")
    file = (host.folder / "folder/file").stat()
    [stat] = [call for call in calls(output, "fstat") if call["decoded"]["statbuf"]["st_ino"] == file.st_ino]
    assert stat["fields"]["statbuf"].startswith("0x") and stat["decoded"]["statbuf"] == {
        "st_mode": "S_IFREG|0640",
        **{f"st_{key}": getattr(file, f"st_{key}") for key in "dev ino nlink uid gid rdev size blksize".split()},
        "st_blocks": stat["decoded"]["statbuf"]["st_blocks"],  # the file system may settle that later
        **{f"st_{kind}time{part}": value for kind in "amc"
           for part, value in zip(["", "_nsec"], divmod(getattr(file, f"st_{kind}time_ns"), 10 ** 9))}}
    entries = calls(output, "getdents64")[0]["decoded"]["dirent"]
    assert sorted(entry["d_name"] for entry in entries) == [".", "..", "file"]
    assert [entry["d_ino"] for entry in entries if entry["d_type"] == "DT_REG"] == [file.st_ino]

    [select], [names] = calls(output, "pselect6"), calls(output, "uname")
    assert (select["given"], select["decoded"]) == ({"inp": [4, 5]}, {"inp": [4]})
    assert calls(output, "sched_setaffinity")[0]["decoded"] == {"user_mask_ptr": [0, 4, 5, 6, 7, 8]}
    assert names["decoded"]["name"]["release"] == host.run("uname", "-r").lines[0]
    assert calls(output, "futex")[0]["fields"]["val3"] == "0x5858"
    assert calls(output, "nanosleep")[-1]["decoded"]["rmtp"]["tv_sec"] == 99

    [answer] = calls(output, "recvmsg")
    assert answer["decoded"]["msg"]["msg_iov"][0]["iov_base"][0]["nlmsg_len"] == answer["result"]
    assert len(answer["fields"]["msg"]["msg_iov"][0]["iov_base"]) <= 4 * 32 and answer["cut"] == ["msg"]


def test_a_long_directory_is_cut_between_entries(host):
    for number in range(100):
        (host.folder / f"{number:012}").touch()
    [call, _] = calls(host.json("trace", "-e", "getdents64", "find", "-false"), "getdents64")
    listed = [entry["d_name"] for entry in call["decoded"]["dirent"] if entry["d_type"] == "DT_REG"]
    assert call["cut"] == ["dirent"] and len(listed) >= 30 and listed == os.listdir(host.folder)[:len(listed)]


@host_and_oldest
def test_a_socket_shows_its_protocol_and_both_ends(machine):
    ran = machine.probelet("trace", "record", "-y", "-e", "fsync", "structs", "connections")
    v4, v6, unix = map(str.split, ran.lines[:3])
    name = r'"\x1b#"'
    lines = bodies(machine.probelet("trace", "-i", "perf.data").stdout)
    assert_lines([line.partition(") = ")[0] for line in lines[:-1]], [
        f"fsync(fd: {fd}<{socket}>" for fd, socket in enumerate([
            f"TCP:[127.0.0.1:{v4[0]}]",
            f"TCP:[127.0.0.1:{v4[1]}->127.0.0.1:{v4[0]}]",
            f"TCP:[127.0.0.1:{v4[0]}->127.0.0.1:{v4[1]}]",
            f"TCPv6:[[::1]:{v6[0]}]",
            f"TCPv6:[[::1]:{v6[1]}->[::1]:{v6[0]}]",
            f"TCPv6:[[::1]:{v6[0]}->[::1]:{v6[1]}]",
            f"UNIX-STREAM:[#,{name}]",
            f"UNIX-STREAM:[{unix[1]}->{unix[0]},{name}]",
            f"UNIX-STREAM:[{unix[0]},{name}->{unix[1]}]",
            "UDP:[#]",
            "NETLINK:[NETLINK_ROUTE:0]"], 3)])
    client = calls(machine.json("trace", "-i", "perf.data"), "fsync")[1]
    inode = client["decoded"]["fd"]["inode"]
    assert (client["fields"], client["paths"]) == ({"fd": 4}, {"fd": f"socket:[{inode}]"})
    assert client["decoded"]["fd"] == {
        "protocol": "TCP", "inode": inode, "local": {"addr": "127.0.0.1", "port": int(v4[1])},
        "peer": {"addr": "127.0.0.1", "port": int(v4[0])}}


def test_an_address_is_not_read_when_its_room_was_not_seen(host, script):
    """The call was blocked before the trace began, and it overwrites the length."""
    source = script("""
        #include <sys/socket.h>
        #include <sys/un.h>
        int main(int argc, char **argv)
        {
            struct sockaddr_un name = { AF_UNIX, "meeting" }, peer = { 0, "XXXXXXXX" };
            int fd = socket(AF_UNIX, SOCK_DGRAM, 0);

            if (argc > 1)
                return bind(fd, (void *)&name, sizeof(short)) ||
                       sendto(fd, "x", 1, 0, (void *)&name, sizeof(name)) != 1;
            return bind(fd, (void *)&name, sizeof(name)) ||
                   recvfrom(fd, &fd, 1, 0, (void *)&peer, &(socklen_t){ 3 }) != 1;
        }
    """)
    host.run("cc", source, "-o", "meet")
    text = host.sh("""
        ./meet & reader=$!
        until [ -S meeting ] && grep -q 'State:.S' /proc/$reader/status; do sleep 0.01; done
        probelet trace -e recvfrom -p $reader sh -c './meet send; tail -s 0.01 --pid '$reader' -f /dev/null'
    """).stdout
    assert_lines(bodies(text)[:1], ['... [continued]: recvfrom(fd: 3, ubuf: "x", size: 1, flags: 0, addr: @, '
                                    "addr_len: [8]) = 1"])


@pytest.mark.arch("x86_64")
def test_the_trampolines_of_another_tools_probes_leave_no_stray_call(host, script):
    """Since Linux 6.11 a return probe makes a call, and since 6.18 so does a probe on a long no-op."""
    source = script("""
        #include <linux/perf_event.h>
        #include <stdlib.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        extern char __executable_start[];
        int fail(void);
        asm("fail: .byte 0x0f, 0x1f, 0x44, 0, 0; mov $-2, %rax; ret");
        int main(int argc, char **argv)
        {
            struct perf_event_attr both_ends = { atoi(argv[1]), sizeof(both_ends), .config = 1 };

            both_ends.uprobe_path = (long)argv[0];
            both_ends.probe_offset = (char *)fail - __executable_start;
            if (syscall(SYS_perf_event_open, &both_ends, 0, -1, -1, 0) < 0)
                return 1;
            getppid();
            for (int i = 0; i < 3; i++)
                fail();
            return !getppid();
        }
    """)
    host.run("cc", source, "-o", "probed")

    def traced(*options):
        return host.json("trace", *options, "./probed", Path("/sys/bus/event_source/devices/uprobe/type").read_text())

    events = traced().events
    first, last = [index for index, event in enumerate(events) if event["event"] == "syscalls:getppid"]
    between = [(event["event"], event.get("result")) for event in events[first + 1:last]]
    assert set(between) <= {("syscalls:uretprobe", None), ("syscalls:uprobe", 0)}
    rows = {row["name"]: row for row in traced("-s").of_type("calls")}
    assert not [name for name in rows if name.startswith("syscall_")]
    assert sum(rows[name]["calls"] for name in rows if name.endswith("probe")) == len(between)
    if tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 11):
        assert between.count(("syscalls:uretprobe", None)) == 3


RELEASED = ROOT / "tests/recordings/trace_0.1"


def leaves(value, path=()):
    if not isinstance(value, (dict, list)):
        yield path, value
        return
    yield path, type(value)()
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(inner, (*path, key))


def released_events():
    records = map(json.loads, Path(f"{RELEASED}.jsonl").read_text().splitlines())
    return [record for record in records if record["type"] == "event"]


def test_a_recording_of_release_0_1_reads_as_it_did(native):
    old, new = released_events(), native.json("trace", "-i", f"{RELEASED}.data").events
    assert len(old) == len(new) > 100
    for was, now in zip(old, new):
        values = dict(leaves(now))
        for path, value in leaves(was):
            has_a_name_now = path[-1:] in [("cmd",), ("optname",)] and str(value).startswith("0x")
            assert values[path] == value or has_a_name_now and isinstance(values[path], str), (path, was, now)
    lines = bodies(native.probelet("trace", "-i", f"{RELEASED}.data").stdout)
    assert_lines([line for line in lines if line.startswith(("getsockname", "fstat", "recvmmsg"))], [
        "fstat(fd: 3</tmp/folder/file>, statbuf: @) = 0",
        "getsockname(fd: 3<socket:[#]>, usockaddr: {family: AF_INET, addr: 0.0.0.0, port: 0}, usockaddr_len: @) = 0",
        "recvmmsg(fd: 4<socket:[#]>, mmsg: @, vlen: 3, flags: MSG_DONTWAIT, timeout: NULL) = 2"])


@pytest.mark.arch("x86_64")
def test_the_fields_of_release_0_1_keep_their_types(host):
    def types(events):
        return {(event["event"], path, type(value)) for event in events
                for path, value in leaves({key: event.get(key) for key in ("fields", "paths")}) if value is not None}

    now = host.json("trace", "-y", "structs", "files", "terminal", "waits", "tasks", "options", "messages", "netlink")
    old = released_events()
    after_loading = old[[event["event"] for event in old].index("syscalls:getpgid"):]
    assert types(after_loading) - types(now.events) == set()


def test_an_ended_connection_a_huge_count_and_a_bracket_in_a_path(host, script):
    source = script(r"""
        #include <arpa/inet.h>
        #include <fcntl.h>
        #include <stdio.h>
        #include <unistd.h>

        int main(void)
        {
            struct sockaddr_in own = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } }, server = own;
            int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
            socklen_t size = sizeof(own);
            gid_t groups[1];
            static char text[64];

            if (bind(listener, (void *)&server, size) || listen(listener, 1) ||
                getsockname(listener, (void *)&server, &size) || connect(client, (void *)&server, size) ||
                getsockname(client, (void *)&own, &size))
                return 1;
            close(listener);
            read(client, text, 1);
            fsync(client);
            read(open("a>b", O_RDONLY), text, (1UL << 32) + 2);
            getgroups(0, groups);
            printf("127.0.0.1:%d->127.0.0.1:%d", ntohs(own.sin_port), ntohs(server.sin_port));
        }
    """, "app")
    host.run("gcc", "-w", source, "-o", "app")
    (host.folder / "a>b").write_text("whole")
    ends = host.probelet("trace", "-y", "-o", "calls", "-e", "read,fsync,getgroups", "./app").stdout
    text = (host.folder / "calls").read_text()
    assert f"fsync(fd: 4<TCP:[{ends}]>)" in text
    assert '/a\\x3eb>, buf: "whole", count: 4294967298)' in text
    assert "getgroups(gidsetsize: 0) " in text
