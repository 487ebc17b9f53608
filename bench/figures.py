"""What a row reports: a value for each round, and the bar that their median has to meet."""
import math
from dataclasses import dataclass
from statistics import median

Samples = list[float]


def short(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass
class Figure:
    label: str
    values: Samples
    unit: str
    at_most: float = math.inf
    at_least: float = -math.inf
    detail: str = ""

    @property
    def holds(self) -> bool:
        return self.at_least <= median(self.values) <= self.at_most

    def cells(self) -> list[str]:
        bar = (f"at most {self.at_most:g}" if self.at_most < math.inf else
               f"at least {self.at_least:g}" if self.at_least > -math.inf else "")
        return [self.label, f"{short(median(self.values))} {self.unit}",
                f"{short(min(self.values))} to {short(max(self.values))}" if len(self.values) > 1 else "",
                bar + ("" if self.holds else ": MISSED"), self.detail]


def ratio(label: str, top: Samples, bottom: Samples, unit: str, at_most: float = math.inf,
          at_least: float = -math.inf) -> Figure:
    """Divides round by round, since the machine's speed drifts. A divisor lost in noise gives infinity."""
    values = [a / b if b > 0 else math.inf for a, b in zip(top, bottom, strict=True)]
    return Figure(label, values, "x", at_most, at_least, f"{short(median(top))} / {short(median(bottom))} {unit}")


def added(traced: Samples, alone: Samples) -> Samples:
    return [a - b for a, b in zip(traced, alone, strict=True)]
