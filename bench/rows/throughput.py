"""How fast events can come before any is lost, with the default buffers."""
from collections.abc import Callable, Iterator

from ..figures import Figure
from ..harness import GETPGID_LOOP, PROBELET, SCRIPTS, Bench, Word, row

EVENTS_A_CALL = 16  # as in scripts/numbered.c
MILLIONS_A_SECOND = [0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48]


@row
def both_cores(bench: Bench) -> Iterator[Figure]:
    """10,000,000 events from two threads on two CPUs, to a file"""
    events = bench.size(10_000_000)

    def lost() -> float:
        bench.run(PROBELET, "record", "-e", SCRIPTS / "calls.c", "--", GETPGID_LOOP, events // 2, 2)
        return abs(events - bench.take_samples())

    yield Figure(f"lost in {bench.rounds} runs together", [sum(bench.interleave(lost)[0])], "events", at_most=0)


@row
def loss_free_rate(bench: Bench) -> Iterator[Figure]:
    """5,000,000 numbered events from one thread at rising rates, until one is lost"""
    calls = bench.size(5_000_000) // EVENTS_A_CALL
    paced = bench.program("paced")

    def highest(tracer: list[Word], received: Callable[[], int]) -> float:
        best = 0.0
        for rate in MILLIONS_A_SECOND:
            run = bench.run(PROBELET, *tracer, SCRIPTS / "numbered.c", "--", paced, calls,
                            round(1000 * EVENTS_A_CALL / rate))
            if received() != calls * EVENTS_A_CALL:
                break
            best = max(best, 1000 * EVENTS_A_CALL / run.call_ns)
            if best < 0.8 * rate:  # The producer can go no faster.
                break
        return best

    to_file, to_text = bench.interleave(lambda: highest(["record", "-e"], bench.take_samples),
                                        lambda: highest(["run"], lambda: bench.take_lines("stdout", "number=")),
                                        rounds=min(bench.rounds, 3))
    yield Figure("to perf.data", to_file, "M events/s")
    yield Figure("to text", to_text, "M events/s")
