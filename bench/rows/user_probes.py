"""What a probe adds to a call of a user function. Every probed file is a private copy."""
import json
import re
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import mean

from .. import peers
from ..costs import Cost, compare, measure
from ..figures import Figure, ratio
from ..harness import PROBELET, ROOT, Bench, Run, expect, row

LIBRARIES = "libstdc++.so.6", "libc.so.6"
# No argument has this value. Testing for it makes both tracers read one.
NEVER = 123456789


def last_json(run: Run, key: str) -> dict[str, object]:
    """The last record of the output that has @key."""
    records: list[dict[str, object]] = [json.loads(line) for line in run.output.read_text().splitlines() if line]
    return [record for record in records if key in record][-1]


def total_of(value: object) -> int:
    """The sum of all counts in a part of some JSON."""
    if isinstance(value, dict):
        return sum(total_of(part) for key, part in value.items() if key in ("@", "data", "buckets", "count", "value"))
    if isinstance(value, list):
        return sum(map(total_of, value))
    return value if isinstance(value, int) else 0


def imported_functions(bench: Bench, program: Path, library: Path) -> dict[int, str]:
    """By their addresses. IFUNCs are left out, since neither tracer would see their calls."""
    imports = {line.split()[-1] for line in bench.run("nm", "-Du", program).output.read_text().splitlines()}
    exports = map(str.split, bench.run("nm", "-D", "--defined-only", library).output.read_text().splitlines())
    return {int(address, 16): name.partition("@")[0] for address, kind, name in exports
            if kind in "TW" and name.replace("@@", "@") in imports}


def entry_costs(bench: Bench, program: Path, library: Path, bpftrace: peers.Peer) -> list[Cost]:
    turns = bench.size(2500)
    functions = imported_functions(bench, program, library)
    # By address, or probelet would also probe the inlined copies that a debug package tells it of.
    script = bench.folder / "entries.c"
    script.write_text("#include <probelet.h>\nCOUNTS(hits);\n" + "".join(
        f'UPROBE("{library}", {address:#x}, long first) {{ if (first != {NEVER}) count_add(hits, 1); }}\n'
        for address in functions))
    places = ",".join(f'uprobe:"{library}":{address:#x}' for address in functions)

    def ours() -> Run:
        return bench.run(PROBELET, "run", "--format", "json", script, "--", program, turns)

    hits = total_of(last_json(ours(), "value"))

    def counted_by_probelet() -> Run:
        run = ours()
        expect("probelet's hits", total_of(last_json(run, "value")), hits)
        return run

    def counted_by_bpftrace() -> Run:
        run = bench.bpftrace(bpftrace.command, f"{places} /arg0 != {NEVER}/ {{ @ = count(); }}", program, turns)
        expect("bpftrace's hits", total_of(last_json(run, "data")), hits)
        return run

    return measure(bench, hits, partial(bench.run, program, turns),
                   {f"{len(functions)} functions": counted_by_probelet, bpftrace.name: counted_by_bpftrace},
                   events_a_call=hits / turns)


def mean_cost(costs: list[Cost]) -> Cost:
    return Cost(costs[0].name, [mean(values) for values in zip(*(cost.added for cost in costs))],
                [mean(values) for values in zip(*(cost.own_cpu for cost in costs))])


@row
def user_entry(bench: Bench) -> Iterator[Figure]:
    """A count at the entry of each function that a program imports from libstdc++, and from libc"""
    program = bench.folder / "library_loop"
    bench.run("g++", "-O2", ROOT / "bench/programs/library_loop.cc", "-o", program, f"-Wl,-rpath,{bench.folder}",
              "-Wl,--disable-new-dtags")
    for name in LIBRARIES:
        shutil.copy(bench.run("g++", f"-print-file-name={name}").output.read_text().strip(), bench.folder)
    costs = [entry_costs(bench, program, bench.folder / name, peers.newest("bpftrace")) for name in LIBRARIES]
    yield from compare(mean_cost([ours for ours, _ in costs]), mean_cost([theirs for _, theirs in costs]), 0.65,
                       "mean of both: ")
    for name, (ours, theirs) in zip(LIBRARIES, costs):
        yield ratio(f"{ours.name} of {name}", ours.added, theirs.added, "ns")


def timed_costs(bench: Bench, program: Path) -> list[Cost]:
    calls = bench.size(100_000)
    bpftrace, uftrace = peers.newest("bpftrace"), peers.stock("uftrace")

    def ours() -> Run:
        run = bench.run(PROBELET, "run", "--format", "json", "-e",
                        f'UPROBE_TIME("{program}", work) {{ hist_by(args->took); }}', "--", program, calls)
        expect("calls that probelet timed", total_of(last_json(run, "buckets")), calls)
        return run

    def by_bpftrace() -> Run:
        run = bench.bpftrace(bpftrace.command, f"""
            uprobe:{program}:work {{ @start[tid] = nsecs; }}
            uretprobe:{program}:work /@start[tid]/ {{ @ = hist(nsecs - @start[tid]); delete(@start, tid); }}
        """, program, calls)
        expect("calls that bpftrace timed", total_of(last_json(run, "data")), calls)
        return run

    def by_uftrace() -> Run:
        run = bench.run(*uftrace.command, "record", "--no-libcall", "--no-event", "-P", "^work$", program, calls)
        report = bench.run(*uftrace.command, "report", "-f", "call").output.read_text()
        expect("calls that uftrace timed", sum(map(int, re.findall(r"(\d+) +work$", report, re.MULTILINE))), calls)
        shutil.rmtree(bench.folder / "uftrace.data")
        return run

    sides = {"probelet": ours, bpftrace.name: by_bpftrace}
    # It patches the first five bytes of a function, where it can move their instructions.
    if "endbr64" in program.name:
        sides[uftrace.name] = by_uftrace
    return measure(bench, calls, partial(bench.run, program, calls), sides)


@row
def timed_call(bench: Bench) -> Iterator[Figure]:
    """100,000 calls timed from entry to return, of a function that starts with endbr64 and one that starts with push"""
    for first, protection in ("endbr64", "full"), ("push", "none"):
        program = bench.program("function_loop", f"-fcf-protection={protection}")
        ours, by_bpftrace, *others = timed_costs(bench, program.rename(bench.folder / f"starts_with_{first}"))
        yield from compare(ours, by_bpftrace, 1.25, f"{first}: ")
        for other in others:
            yield from compare(ours, other, what=f"{first}: ")
