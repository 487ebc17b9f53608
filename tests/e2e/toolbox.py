"""What the tests of the toolbox's scripts share."""
import re

from rig import ROOT

MILLISECOND = 1_000_000
NOTICE = "this script shows the whole machine, whatever the target"


def tool(machine, name):
    """How to name a script there. The host compiles the source, and a guest runs the object that probelet carries."""
    return name if machine.is_guest else ROOT / f"examples/{name}.c"


def run(machine, name, *job, program="toolbox", options="", before="", bystander=True, may_lose=False):
    """Runs a script on a job of a workload, after a bystander has done the same job during the run.

    `before` is shell text that prepares the machine. The result's `facts` are the numbers that the job reported.
    `may_lose` is for a probe that can fire inside itself, in any task: the kernel skips and counts such a hit.
    """
    words = " ".join(job)
    bystanders_job = f"{program} {words} 2>/dev/null" if bystander else "true"
    output = machine.sh(f"""
        [ {machine.name} = host ] || cd "$(mktemp -d)"  # the shared folder takes no FIFO
        {before}
        mkdir bystander && mkfifo begin end
        (cd bystander && : <../begin && {bystanders_job}; : >../end) &
        probelet run {tool(machine, name)} --format json {options} -- {program} together {words}
    """).json()
    assert may_lose or output.summary["lost"] == 0
    output.facts = {fact: int(value) for fact, value in re.findall(r"^fact (\w+) (\d+)$", output.stderr, re.MULTILINE)}
    return output


def after_notice(output):
    """The events of a script that ignores its target, and must have said so first."""
    first, *events = output.fields()
    assert list(first.values()) == [NOTICE]
    return events


def pick(events, *names):
    return [tuple(event[name] for name in names) for event in events]


def rows(table):
    """A map's rows by their keys. A struct becomes a tuple."""
    return {tuple(row["key"].values()) if isinstance(row["key"], dict) else row["key"]: row for row in table["entries"]}


def total(histogram):
    return sum(bucket["count"] for bucket in histogram["buckets"])


def symbols(stack):
    return [frame["symbol"] for frame in stack or []]


def count_under(table, function):
    return sum(row["value"] for row in table["entries"] if function in symbols(row["key"]))
