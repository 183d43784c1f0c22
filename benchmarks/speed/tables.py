"""Timings as rows of Markdown tables, each figure beside its target."""

import math
from dataclasses import dataclass

from benchmarks.speed.usage import Usage

RATE_COLUMNS = (
    "Through",
    "Input",
    "CPU s per s",
    "Target",
    "Start-up CPU s",
    "Peak MB",
    "Words heard",
    "WER %",
)
GROWTH_COLUMNS = ("Work", "CPU s", "Times", "Target", "Peak MB", "Times", "Target")
MOST_GROWTH = 11
"""About ten times the time, for ten times the work."""
MOST_MEMORY_GROWTH = 1.1
_UNCLEAR = ("too short to tell", "")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(title: str, *header: str) -> None:
    print(f"\n### {title}\n")
    row(*header)
    print("|---" * len(header) + "|")


def against(figure: float, most: float | None, form: str = ".3g") -> str:
    return "" if most is None else f"{most:{form}}: {'met' if figure <= most else '**missed**'}"


@dataclass(frozen=True)
class Timing:
    usage: Usage
    start_up: float = 0
    """The part of the CPU time that is counted apart."""
    seconds: float = 1
    """Of the input that the rest was spent on."""
    words: int = 0
    wer: float | None = None

    @property
    def cpu(self) -> float:
        return self.usage.cpu - self.start_up

    @property
    def per_second(self) -> float:
        return self.cpu / self.seconds if self.seconds > 0 else math.nan

    @property
    def is_clear(self) -> bool:
        """Start-up varies from run to run, which would swamp a small remainder."""
        return self.cpu > self.start_up / 2 and self.seconds > 0

    def cells(self, most: float | None = None) -> tuple[object, ...]:
        rate = (
            (f"{self.per_second:.4f}", against(self.per_second, most, ".4f")) if self.is_clear else _UNCLEAR
        )
        wer = "" if self.wer is None else f"{100 * self.wer:.1f}"
        return *rate, f"{self.start_up:.2f}", round(self.usage.megabytes), self.words or "", wer


def growth(what: str, small: Timing, large: Timing, flat_memory: bool = False) -> tuple[object, ...]:
    """With `flat_memory` it is the input that grew, and `small` is scaled to a tenth of `large`'s length."""
    before = small.per_second * large.seconds / 10 if flat_memory else small.cpu
    times = _UNCLEAR
    if small.is_clear and large.is_clear:
        times = f"{large.cpu / before:.1f}", against(large.cpu / before, MOST_GROWTH)
    low, high = small.usage.megabytes, large.usage.megabytes
    memory = f"{high / low:.2f}", against(high / low, MOST_MEMORY_GROWTH if flat_memory else None)
    return what, f"{before:.2f} to {large.cpu:.2f}", *times, f"{low:.0f} to {high:.0f}", *memory
