"""The toolbox's scripts about memory find what tests/workloads/toolbox_memory.c is known to do."""
from collections import Counter
from functools import partial

import pytest

import toolbox
from toolbox import pick, rows, symbols

run = partial(toolbox.run, program="toolbox_memory")
MIB = 1 << 20
GROUP = "/sys/fs/cgroup/toolbox"
SMALL_GROUP = f"""
    echo +memory >/sys/fs/cgroup/cgroup.subtree_control
    mkdir {GROUP}
    trap 'rmdir {GROUP}; echo -memory >/sys/fs/cgroup/cgroup.subtree_control' EXIT
    echo 8M >{GROUP}/memory.max
"""
# This device writes at once, so a page is out of memory when the call that swaps it returns.
SWAP = """
    modprobe zram
    trap 'swapoff /dev/zram0; echo 1 >/sys/block/zram0/reset' EXIT
    echo 16M >/sys/block/zram0/disksize
    mkswap /dev/zram0 >/dev/null && swapon /dev/zram0
"""


def test_mappings(machine):
    grown = Counter()
    for row in run(machine, "mappings", "grow").maps["bytes"]["entries"]:
        if "grow" in symbols(row["key"]["stack"]):
            grown[row["key"]["call"]] += row["sum"]
    assert grown == {"mmap": MIB, "mremap": 2 * MIB, "brk": 5 * MIB}


def test_slabs(machine):
    caches = rows(run(machine, "slabs", "forks", may_lose=True).maps["bytes"])
    size = int(machine.run("cat", "/sys/kernel/slab/sighand_cache/slab_size").stdout)
    assert (caches["sighand_cache"]["count"], caches["sighand_cache"]["sum"]) == (5, 5 * size)
    assert "kmalloc" in caches


def test_oom_kills(guest):
    output = run(guest, "oom_kills", "overrun", f"{GROUP}/cgroup.procs", before=SMALL_GROUP)
    assert pick(output.fields(), "victim", "command", "oom_score_adj") == [(output.facts["child"], "toolbox_memory", 0)]
    assert 4 * MIB < output.fields()[0]["anonymous"] < 10 * MIB


def test_reclaims(guest):
    """The kernel's own tracepoints, in the same recording, say what happened."""
    output = guest.sh(f"""
        {SMALL_GROUP}
        probelet record -o /tmp/reclaims.data -e reclaims -e vmscan:mm_vmscan_memcg_reclaim_end \\
            -e compaction:mm_compaction_end -- sh -c '
                echo 1 >/proc/sys/vm/compact_memory
                echo 0 >{GROUP}/cgroup.procs
                dd if=/dev/vda of=/dev/null bs=64k count=200'
        probelet script -i /tmp/reclaims.data --format json
    """).json()
    freed = [event["nr_reclaimed"] for event in output.fields("mm_vmscan_memcg_reclaim_end")]
    compactions = len(output.fields("mm_compaction_end"))
    assert sum(freed) > 0 and compactions > 0
    assert sorted(pick(output.fields("stall"), "cause", "pages_freed")) == [
        ("cgroup_full", pages) for pages in sorted(freed)] + [("fragmented", 0)] * compactions


@pytest.mark.slow
def test_swap_ins(guest):
    output = run(guest, "swap_ins", "swap", before=SWAP)
    row, = output.maps["stats_took_by_comm_pid"]["entries"]
    assert (row["key"]["comm"], row["count"]) == ("toolbox_memory", output.facts["swapped"])
