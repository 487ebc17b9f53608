"""What list says, against tracefs and readelf."""
import re

from rig import ROOT


def listed(machine, *arguments):
    return [tuple(line.split(None, 1)) for line in machine.probelet("list", *arguments).lines]


def test_tracepoints_and_their_fields_are_those_of_tracefs(host):
    formats = host.sh("mount -t tracefs none /mnt && cat /mnt/events/sched/*/format")
    expected = {}
    for text in formats.stdout.split("name: sched_")[1:]:
        fields = re.findall(r"field:[^;]*?(\w+)(?:\[\w*\])?;", text)
        expected["sched:sched_" + text.split()[0]] = [name for name in fields if not name.startswith("common_")]
    found = {text.split()[0]: re.findall(r"(\w+)(?:\[\d+\])?;", text) for _, text in listed(host, "sched:sched_*")}
    assert found == expected and "prev_pid" in found["sched:sched_switch"]


def test_kernel_functions_have_prototypes(guest):
    found = listed(guest, "--functions", "v*fs_*[dn]")
    assert ("kernel", "ssize_t vfs_read(struct file *file, char *buf, size_t count, loff_t *pos)") in found
    assert ("kernel", "int v9fs_file_open(struct inode *inode, struct file *file) [9p]") in found


def test_a_word_is_a_whole_name_or_else_a_part_of_one(host):
    assert listed(host, "sys_write") == [("syscall", "write(fd, buf, count)")]
    assert listed(host, "--syscalls", "etpgi") == [("syscall", "getpgid(pid)"), ("syscall", "setpgid(pid, pgid)")]
    result = host.probelet("list", "no_such_thing_at_all", check=False)
    assert (result.status, result.stdout) == (1, "") and "nothing matches" in result.stderr


def test_everything_is_listed_with_the_toolbox_last(host):
    lines = listed(host)
    assert list(dict.fromkeys(kind for kind, _ in lines)) == ["kernel", "tracepoint", "syscall", "script"]
    assert not [text for kind, text in lines if kind == "kernel" and text.startswith(("__pfx_", "__cfi_", "__SCT__"))]
    assert [text.split()[0] for kind, text in lines if kind == "script"] == sorted(
        path.stem for path in (ROOT / "examples").glob("*.c"))


def test_a_binarys_functions_are_those_of_nm(host, workload):
    program = workload("getpgid_loop")
    symbols = [line.split() for line in host.run("readelf", "-sW", program).lines]
    expected = sorted({words[7] for words in symbols if words[3:4] == ["FUNC"] and words[6] != "UND"})
    assert listed(host, program) == [("function", name) for name in expected] and "main" in expected
    assert listed(host, "--binary", "c", "getpgi?") == listed(host, "libc:getpgi?") == [("function", "getpgid")]


def test_a_binarys_usdt_probes_are_those_of_readelf(host):
    notes = re.findall(r"Provider: (\S+)\s+Name: (\S+)\n.*\n\s+Arguments:(.*)",
                       host.run("readelf", "-n", "/usr/bin/python3").stdout)
    expected = {(provider, name, str(len(text.split()))) for provider, name, text in notes}
    lines = listed(host, "/usr/bin/python3:python:*")
    assert notes and sorted(re.match(r"(\w+):(\w+) \((\d+)", text).groups() for _, text in lines) == sorted(expected)
