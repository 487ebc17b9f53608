"""What tracers add to the calls of a workload that times itself, and the CPU time that they take themselves."""
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from .figures import Figure, Samples, ratio
from .harness import Bench, Invalid, Run

PEER_ATTEMPTS = 3
# Runs the workload under a tracer, and checks that it got every event.
Side = Callable[[], Run]


@dataclass
class Cost:
    """In nanoseconds for each event, round by round."""
    name: str
    added: Samples
    own_cpu: Samples
    """Of the tracer's whole run, with its start and exit."""


def of_peer(run: Callable[..., Run], *arguments: object) -> Side:
    """A peer loses events when its reader is held up for a moment. Such a run is made again, unlike probelet's."""
    def side() -> Run:
        for _ in range(PEER_ATTEMPTS - 1):
            with suppress(Invalid):
                return run(*arguments)
        return run(*arguments)

    return side


def measure(bench: Bench, events: int, alone: Side, sides: Mapping[str, Side], events_a_call: float = 1,
            rounds: int = 0) -> list[Cost]:
    """The first side is probelet's. It runs once in advance, so that its script is compiled."""
    next(iter(sides.values()))()
    untraced, *traced = bench.interleave(alone, *sides.values(), rounds=rounds)
    return [Cost(name, [(run.call_ns - plain.call_ns) / events_a_call for run, plain in zip(runs, untraced)],
                 [1e9 * run.own_cpu / events for run in runs])
            for name, runs in zip(sides, traced)]


def compare(ours: Cost, theirs: Cost, at_most: float = math.inf, what: str = "") -> Iterator[Figure]:
    yield ratio(f"{what}cost added, to {theirs.name}", ours.added, theirs.added, "ns", at_most)
    yield ratio(f"{what}the tracer's own CPU, to {theirs.name}", ours.own_cpu, theirs.own_cpu, "ns")
