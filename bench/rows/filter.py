"""What a filter in the kernel costs."""
import json
from collections.abc import Iterator

from ..figures import Figure, added, ratio
from ..harness import PROBELET, SCRIPTS, Bench, Invalid, Word, expect, row

FAULTS_A_TURN = 256


@row
def rejected(bench: Bench) -> Iterator[Figure]:
    """512,000 page faults, each sampled and then rejected by its address"""
    turns = bench.size(2000)
    faults = bench.program("rejected_faults", "-pthread", "-lbpf")

    def under(test: Word) -> list[float]:
        run = bench.run(PROBELET, "record", "-i", "-e", "page-faults", "-c", 1, "--filter", test, "--", faults, turns)
        times = [float(word) for word in run.output.read_text().split()]
        summary = json.loads(bench.run(PROBELET, "script", "--format", "json").output.read_text().splitlines()[-1])
        expect("kept samples", summary["events"], 0)
        if not turns * FAULTS_A_TURN <= summary["filtered"] < 2 * turns * FAULTS_A_TURN:
            raise Invalid(f"{summary['filtered']:,} samples were rejected, which is not one thread's faults")
        return times

    def compare(name: str, test: Word) -> Figure:
        rounds = [under(test) for _ in range(bench.rounds)]
        ours, by_hand, alone = ([times[thread] for times in rounds] for thread in range(3))
        return ratio(f"cost added by {name}, to a hand-written program's", added(ours, alone), added(by_hand, alone),
                     "ns", 1.25)

    yield compare("an expression", "addr == 4096")
    yield compare("a SAMPLE_FILTER", SCRIPTS / "one_address.c")
