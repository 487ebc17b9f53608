"""probelet-portable, in a root that has only itself and the traced program."""
import errno
import os
import re
import shutil

import pytest

from rig import BUILD, ROOT

PORTABLE = BUILD / "probelet-portable"
EXAMPLES = sorted(path.stem for path in (ROOT / "examples").glob("*.c"))
SUDO = "SUDO_UID=4321", "SUDO_GID=4321"

pytestmark = pytest.mark.arch("x86_64")


@pytest.fixture
def root(tmp_path, workload):
    folder = tmp_path / "root"
    folder.mkdir()
    shutil.copy(PORTABLE, folder / "probelet")
    shutil.copy(workload("toolbox_static"), folder / "toolbox")
    return folder


@pytest.fixture
def inside(root):
    """inside(machine, *arguments) runs the portable probelet in the root, with an empty environment."""
    def run(machine, *arguments, before=(), variables=(), **options):
        chroot = "env", "-i", *variables, "/usr/sbin/chroot", root
        return machine.run(*before, *chroot, "/probelet", *arguments, **options)

    return run


def symbols(stack):
    return [frame["symbol"] for frame in stack]


def test_a_toolbox_script_runs(machine, inside):
    output = inside(machine, "run", "opens", "--format", "json", "--", "/toolbox", "opens").json()
    assert [(event["path"], event["error"]) for event in output.fields()] == [
        *[("toolbox-made", 0)] * 3, ("toolbox-absent", errno.ENOENT)]
    assert output.stderr == ""


def test_trace_runs(machine, inside):
    result = inside(machine, "trace", "-e", "getpgid,getsid", "/toolbox", "waits")
    assert re.findall(r" (get\w+)\(", result.stdout) == ["getpgid"] * 50 + ["getsid"]
    assert result.stderr == ""


def test_a_user_probe_runs(machine, inside):
    output = inside(machine, "run", "function_time", "--param", "file=/toolbox", "--param", "function=short_wait",
                    "--format", "json", "--", "/toolbox", "short_waits").json()
    assert sum(bucket["count"] for bucket in output.maps["nanoseconds"]["buckets"]) == 3


def test_a_recording_has_the_names_of_both_stacks(host, inside):
    inside(host, "record", "-g", "-e", "syscalls:sys_enter_nanosleep", "-e", "off_cpu", "--", "/toolbox", "short_waits")
    output = inside(host, "script", "--format", "json").json()
    assert [symbols(event["stack"])[:2] for event in output.events] == [["nap", "short_wait"]] * 3
    waits = [set(symbols(row["key"])) for row in output.maps["microseconds"]["entries"]]
    assert any({"do_nanosleep", "short_wait"} <= names for names in waits)


def test_the_elfutils_that_is_linked_in_unwinds_as_the_usual_one(host):
    host.probelet("record", "--call-graph", "dwarf", "-e", "syscalls:sys_enter_nanosleep", "toolbox", "short_waits")
    output = host.run(PORTABLE, "script", "--format", "json").json()
    assert [symbols(event["stack"])[:2] for event in output.events] == [["nap", "short_wait"]] * 3
    assert output.events == host.json("script").events


def test_a_second_recording_replaces_the_first(host, inside, root):
    for _ in range(2):
        result = inside(host, "record", "-q", "-g", "-e", "opens", "--", "/toolbox", "opens")
        assert result.stderr == ""
    assert sorted(path.name for path in root.glob("perf.*")) == ["perf.data", "perf.data.old"]


def test_a_file_that_is_gone_is_sought_without_a_home(host, inside, root):
    inside(host, "record", "-g", "-e", "syscalls:sys_enter_nanosleep", "--", "/toolbox", "short_waits")
    (root / "toolbox").unlink()
    result = inside(host, "script")
    assert "/toolbox" in result.stderr and "GLib" not in result.stderr


@pytest.mark.parametrize("kind", ["ctf", "json", "perfetto", "pprof"])
def test_a_recording_is_converted(host, inside, kind):
    inside(host, "record", "-e", "opens", "--", "/toolbox", "opens")
    result = inside(host, "convert", f"--to-{kind}", "converted")
    assert result.stderr == "probelet: wrote converted: 4 events, 0 lost, 0 filtered\n"


def test_a_pid_namespace_is_noticed_without_proc(host, inside):
    result = inside(host, "run", "opens", "--format", "json", "--", "/toolbox", "opens", before=["unshare", "-pf"])
    assert len(result.json().events) == 4 and "own pid namespace" in result.stderr


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize("guest", ["6.12"], indirect=True)
def test_every_toolbox_script_loads_and_attaches(guest, inside, name):
    function = ["--param", "file=/toolbox", "--param", "function=short_wait"]
    command = {
        "function_time": ["run", name, *function],
        "slow_requests": ["run", name, *function],
        "kernel_time": ["run", name, "--param", "function=hrtimer_nanosleep"],
        "leaks": ["run", name, "--param", "library=/toolbox"],
        "request_profile": ["record", "-e", "cpu-clock", "--filter", name, *function],
    }.get(name, ["run", name])
    result = inside(guest, *command, "--", "/toolbox", "short_waits", check=False)
    assert result.status == 0, result.stderr


def test_nothing_is_left_in_the_root_or_mounted(host, root):
    before, during, after = host.sh(f"""
        mount --make-rshared /
        wc -l </proc/self/mountinfo
        env -i /usr/sbin/chroot {root} /probelet run syscall_time -o /out -- /toolbox stalls &
        until [ -e {root}/out ]; do sleep 0.01; done
        wc -l </proc/self/mountinfo
        wait $!
        wc -l </proc/self/mountinfo
    """).lines
    assert before == during == after
    assert sorted(os.listdir(root)) == ["out", "probelet", "toolbox"]


def test_doctor_says_that_scripts_run(host, inside):
    result = inside(host, "doctor")
    for name in "BPF programs", "tracepoints", "probelet trace", "uprobes and USDT", "kernel symbols":
        assert f"yes {name}" in result.stdout
    assert "no  compiling scripts" in result.stdout and result.stderr == ""


def test_what_needs_a_mount_names_it(host, inside, root):
    result = inside(host, "run", "opens", "-p", 2147483647, check=False)
    assert result.status == 1 and "mount -t proc proc /proc" in result.stderr
    without_admin = ["setpriv", "--bounding-set=-sys_admin"]
    result = inside(host, "run", "opens", "--", "/toolbox", "opens", before=without_admin, check=False)
    assert result.status == 1 and "mount -t proc proc /proc" in result.stderr
    (root / "proc").mkdir()
    with_proc = ["sh", "-c", f'mount -t proc proc {root}/proc && exec "$@"', "-", *without_admin]
    result = inside(host, "run", "opens", "--", "/toolbox", "opens", before=with_proc, check=False)
    assert result.status == 1 and "mount -t sysfs sysfs /sys" in result.stderr


def identity_calls(inside, host):
    """The child takes its identity before it is traced, so strace watches."""
    strace = ["strace", "-f", "-o", "calls", "-v", "-s", "100", "-e", "trace=setuid,setgid,setgroups,execve"]
    inside(host, "run", "opens", "--as-sudo-user", "--", "/toolbox", "short_waits", before=strace, variables=SUDO)
    return (host.folder / "calls").read_text()


def test_the_sudo_user_needs_no_database(host, inside):
    calls = identity_calls(inside, host)
    assert "setuid(4321" in calls and "setgid(4321" in calls and "setgroups(0, []" in calls


def test_the_sudo_user_comes_from_the_files_where_there_is_no_getent(host, inside, root):
    (root / "etc").mkdir()
    (root / "etc/nsswitch.conf").write_text("passwd: systemd files\ngroup: systemd files\n")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\nada:x:4321:4321::/home/ada:/bin/sh\n")
    (root / "etc/group").write_text("ada:x:4321:ada\nstaff:x:50:bob,ada\nothers:x:60:adam\n")
    calls = identity_calls(inside, host)
    assert "setgroups(2, [4321, 50]" in calls and '"HOME=/home/ada"' in calls and '"USER=ada"' in calls


def test_the_sudo_user_comes_from_getent_where_there_is_one(host, tmp_path):
    (tmp_path / "getent").write_text("""#!/bin/sh
        case "$*" in
        "-- passwd 4321") echo "ada:*:4321:4321::/net/ada:/bin/sh" ;;
        "-- initgroups ada") echo "ada          50 7000" ;;
        esac
    """)
    assert host.sh(f"""
        chmod +x getent && mount --bind getent /usr/bin/getent
        {" ".join(SUDO)} {PORTABLE} run writes -o /dev/null --as-sudo-user -- sh -c 'id -G; echo $HOME'
    """).lines == ["4321 50 7000", "/net/ada"]


@pytest.mark.parametrize("arguments", ["run writes --as-sudo-user -- true", "record -u no-such-user",
                                       "script -i absent", "build mine.c"])
def test_no_module_of_the_machines_glibc_is_loaded(host, script, tmp_path, arguments):
    script("SYSCALL_ENTER(getpgid) {}", "mine")
    (tmp_path / "nsswitch.conf").write_text("passwd: compat\ngroup: compat\n")
    result = host.sh(f"""
        mount --bind nsswitch.conf /etc/nsswitch.conf
        env -u HOME XDG_CACHE_HOME=cache CHARSET=ISO-8859-2 SUDO_UID=65534 SUDO_GID=65534 \\
            strace -o calls -e trace=openat,exit_group {PORTABLE} {arguments}
    """, check=False)
    calls = (tmp_path / "calls").read_text()
    assert f"exit_group({result.status})" in calls and not re.search(r"\.so\b", calls)


@pytest.mark.skipif(not os.path.exists("/usr/share/doc/libc6-dev/copyright"),
                    reason="dpkg leaves out /usr/share/doc here")
def test_the_licences_of_what_is_linked_in_go_with_it():
    text = PORTABLE.with_suffix(".licences").read_text()
    for source in "glibc glib2.0 elfutils libbpf libtraceevent libiberty capstone libzstd xz-utils zlib pcre2".split():
        assert f"from the source package {source}\n" in text
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in text and (ROOT / "LICENSE").read_text() in text
