"""What the accuracy benchmarks share: their options, and figures set beside targets."""

import argparse
import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lipwise.corpus.parallel import map_job
from lipwise.errors import LipwiseError
from lipwise.evaluation.measures import Measures
from lipwise.evaluation.references import Reference
from lipwise.evaluation.tables import NO_DATA, markdown

_RELATIONS = {"at most": operator.le, "at least": operator.ge, "under": operator.lt}


class Figure(NamedTuple):
    label: str
    value: float | None
    relation: str = "at most"
    target: float | None = None
    beside: str = ""
    digits: int = 1

    def cells(self) -> list[str]:
        value = NO_DATA if self.value is None else f"{self.value:.{self.digits}f}"
        if self.target is None:
            return [self.label, value, "", "", self.beside]
        met = self.value is not None and _RELATIONS[self.relation](
            round(self.value, 9), round(self.target, 9)
        )
        verdict = NO_DATA if self.value is None else "yes" if met else "NO"
        return [self.label, value, f"{self.relation} {round(self.target, 2):g}", verdict, self.beside]


def print_figures(figures: Iterable[Figure], beside: str) -> None:
    print(markdown([["Measure", "Lipwise", "Target", "Met", beside], *(f.cells() for f in figures)]))


def hundredths(rate: float | None) -> float | None:
    return None if rate is None else 100 * rate


def wer(measures: Measures) -> float:
    assert measures.wer
    return 100 * measures.wer.rate


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def options(description: str | None, rows: Collection[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--shared", type=Path, default=Path("../shared"), help="the folder that holds corpora/ and grammars/")
    add("--every", type=_positive, default=1, metavar="N", help="use each Nth file only")
    add("--rows", nargs="+", choices=rows, default=list(rows), metavar="NAME", help=", ".join(rows))
    return parser


def on_all(job: Callable[[Reference], Any], references: Sequence[Reference], label: str) -> list[Any]:
    """A benchmark that lost a file would measure something else, so any error ends it."""
    outcomes = list(map_job(job, references, label))
    for outcome in outcomes:
        if isinstance(outcome, LipwiseError):
            raise outcome
    return outcomes
