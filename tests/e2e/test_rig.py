"""What the other tests take for granted of a machine."""
import pytest


def test_status_output_and_input_come_back(machine):
    result = machine.sh('cat; echo "$WORD" >&2; exit 3', stdin=b"\xff\0\n", env={"WORD": "it's"}, check=False)
    assert (result.status, result.raw, result.stderr) == (3, b"\xff\0\n", "it's\n")


def test_both_sides_see_each_change_to_the_folder(machine, tmp_path):
    for text in "a long first text", "short":
        (tmp_path / "in").write_text(text)
        machine.run("cp", "in", "out")
        assert (tmp_path / "out").read_text() == text


def test_a_mount_ends_with_its_command(machine):
    machine.sh("mkdir place; mount -t tmpfs none place; touch place/file")
    assert machine.run("ls", "place").lines == []


def test_no_signal_is_ignored(machine):
    assert machine.run("grep", "SigIgn", "/proc/self/status").stdout.split()[1] == "0" * 16


def test_a_command_that_hangs_fails_the_test(machine):
    with pytest.raises(AssertionError, match="killed after 1 s"):
        machine.run("sleep", 600, timeout=1, check=False)


def test_the_guest_is_as_described(guest):
    release, *rest = guest.sh("""
        uname -r
        cd /sys
        cat devices/system/cpu/{online,possible} class/net/lo/flags block/vda/size
        ls kernel/tracing
        for folder in /usr /etc /lib/modules; do findmnt -no FSTYPE $folder; done
    """).lines
    assert guest.kernel == "sid" or release.startswith(guest.kernel + ".")
    assert rest == ["0-1", "0-3", "0x9", "524288"] + ["9p"] * 3


@pytest.mark.arch("x86_64")
@pytest.mark.parametrize("guest, models",
                         [("6.12", {"voluntary"}), ("preempt", {"full"}), ("newest", {"lazy", "full"})],
                         indirect=["guest"])
def test_the_guest_preempts_as_described(guest, models):
    offered = guest.sh("mount -t debugfs none /sys/kernel/debug; cat /sys/kernel/debug/sched/preempt").stdout
    assert offered.partition("(")[2].partition(")")[0] in models


@pytest.mark.parametrize("guest", ["rt"], indirect=True)
def test_the_rt_guest_is_real_time(guest):
    assert "PREEMPT_RT" in guest.run("uname", "-v").stdout
