"""The commands that need no kernel give the same on arm64 as on the host, where the other tests judge them."""
import pytest

pytestmark = [pytest.mark.arch("aarch64"), pytest.mark.parametrize("guest", ["6.12"], indirect=True)]


def test_new_script_report_convert_and_repair(guest, native):
    guest.sh("""
        probelet record -g -e page-faults -c 1 --filter 'addr >= 0x20000000, addr < 0x30000000' -- stacks leaves
        probelet record -g -e writes -o cut.data -- toolbox writes
        truncate -s -8 cut.data
    """)
    commands = """
        mkdir {0} && cd {0} && cp ../cut.data .
        probelet new opens >new
        probelet script -i ../perf.data --format json | grep -o '"symbol":"[a-z]*_caller"' >script
        probelet report -i ../perf.data --folded | grep -o 'main;visit_leaves.*' >report
        probelet convert -i ../perf.data --to-ctf ../{0}.ctf
        probelet repair cut.data
    """
    guest.sh(commands.format("arm64"))
    native.sh(commands.format("x86-64"))
    assert native.run("diff", "-r", "arm64", "x86-64", check=False).stdout == ""
    assert native.run("babeltrace2", "arm64.ctf").lines == native.run("babeltrace2", "x86-64.ctf").lines != []
    assert "main;visit_leaves;first_caller;frameless 1" in native.run("cat", "arm64/report").lines
