"""What the lips add on GRID: with a trained model, after enrolment, and after learning.

python -m benchmarks.lips [--work DIR] [--rows trained require] [--every 10]

`trained` is a word model from s1-train. `enrolled` is the bundled model with a profile from s1-enroll, and
`learned` is that profile after --learn on the other training clips. Tests are on s1-dev unless named.
"""

import tempfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from benchmarks.lips import views
from benchmarks.lips.setup import Setup
from benchmarks.targets import Figure, hundredths, on_all, options, print_figures, wer
from lipwise.config import FrameSelection, Streams
from lipwise.core.engine import Engine
from lipwise.corpus.clips import Clip
from lipwise.corpus.parallel import workers
from lipwise.evaluation.attempts import attempt, variant
from lipwise.evaluation.conditions import Condition, Noise, recorded_noise, spoken_noise
from lipwise.evaluation.measures import Attempt, Measures, measure
from lipwise.evaluation.references import Reference, read_references
from lipwise.media.files import read_media, read_sound
from lipwise.media.stream import Picture, to_seconds
from lipwise.numeric import Flags, Floats

SNRS = (10, 5, 0, -5, -10)
SLACK = 0.5
REPLAYED = 8


class Case(NamedTuple):
    system: str
    streams: Streams = "both"
    noise: str | None = None
    snr: float = 0
    files: str = "s1-dev"
    view: str = "clear"
    """Or covered, frozen, still, or dubbed: a clear view with another sentence's sound."""
    require_lips: bool = False
    frames: str = "NmRMR"
    """Or all, or random."""

    @property
    def heard(self) -> str:
        return f"{self.noise} at {self.snr:g} dB" if self.noise else "clean"

    @property
    def name(self) -> str:
        return f"{self.system}, {'lips' if self.streams == 'video' else self.streams}, {self.heard}"

    @property
    def by_ear(self) -> "Case":
        return self._replace(streams="audio", view="clear")


class Check(NamedTuple):
    cases: list[Case]
    figures: Callable[..., Iterable[Figure]]
    """Takes an `Outcome` for each case."""


class Outcome(NamedTuple):
    measures: Measures
    cpu: float
    """Seconds per second, for the median file: a worker's first pays for start-up."""

    @property
    def wer(self) -> float:
        return wer(self.measures)

    @property
    def accepted(self) -> float:
        return 100 * self.measures.accepted


class RandomJudge:
    """In place of NmRMR: any r of each n frames."""

    def choose(self, frames: Floats, r: int, n: int) -> Flags:
        rng = np.random.default_rng(zlib.crc32(frames[:1].tobytes()))
        draws = rng.random((-(-len(frames) // n), n))
        draws.ravel()[len(frames) :] = 1
        return (draws.argsort().argsort() < r).ravel()[: len(frames)]


def _engine_for(case: Case, base: Engine) -> Engine:
    engine = variant(base, case.streams, ("lips",) if case.require_lips else ())
    if case.frames == "all":
        n = engine.model.tuning.n
        return replace(engine, config=msgspec.structs.replace(engine.config, frames=FrameSelection(r=n, n=n)))
    if case.frames == "random":
        return replace(engine, model=replace(engine.model, judge=RandomJudge()))
    return engine


@dataclass(frozen=True)
class Job:
    engines: dict[Case, Engine]
    noises: dict[str | None, Noise | None]
    dubs: dict[str, Path]

    def __call__(self, reference: Reference) -> list[Attempt]:
        sound, wanted = read_sound(reference.path), {case.view for case in self.engines}
        pictures = [item for item in read_media(reference.path) if isinstance(item, Picture)]
        clear = views.tracked(pictures)
        mouths = {"clear": clear, "dubbed": clear}
        if "still" in wanted:
            mouths["still"] = views.still(clear)
        if "covered" in wanted:
            mouths["covered"] = views.tracked(views.covered(pictures, clear))
        if "frozen" in wanted:
            mouths["frozen"] = views.tracked(views.frozen(pictures))
        attempts = []
        for case, engine in self.engines.items():
            said = read_sound(self.dubs[reference.name]) if case.view == "dubbed" else sound
            heard = Condition(self.noises[case.noise], case.snr).apply(said, reference)
            attempts.append(attempt(engine, Clip(reference.name, (), heard, mouths[case.view]), reference))
        return attempts


def _plain(
    case: Case, most: float | None, accepted: float | None = None, wrong: float | None = None
) -> Check:
    def figures(found: Outcome) -> Iterator[Figure]:
        spread = " to ".join(f"{100 * end:.1f}" for end in found.measures.wer.interval)
        yield Figure(f"{case.name}: WER %", found.wer, target=most, beside=f"95% interval {spread}")
        yield Figure(f"{case.name}: accepted %", found.accepted, "at least", accepted)
        yield Figure(f"{case.name}: wrong finals %", hundredths(found.measures.wrong_finals), target=wrong)

    return Check([case], figures)


def _against(label: str, case: Case, rivals: list[Case], limit: Callable[[float], float]) -> Check:
    """The target follows from the WER of the best of the rivals."""

    def figures(found: Outcome, *others: Outcome) -> Iterator[Figure]:
        names = ["lips" if rival.streams == "video" else rival.streams for rival in rivals]
        beside = ", ".join(f"{name} {other.wer:.1f}" for name, other in zip(names, others, strict=True))
        yield Figure(f"{label}: WER %", found.wer, target=limit(min(o.wer for o in others)), beside=beside)

    return Check([case, *rivals], figures)


def _no_worse(label: str, case: Case, *rivals: Case) -> Check:
    return _against(label, case, [case.by_ear, *rivals], lambda best: best + SLACK)


def trained() -> Iterator[Check]:
    yield _plain(Case("trained"), 1.5, accepted=90)
    yield _plain(Case("trained", "video"), 6)
    yield _plain(Case("trained", "both", "white", -5), 4)
    yield _plain(Case("trained", "both", "babble", 0), 5, accepted=60, wrong=10)


def enrolled() -> Iterator[Check]:
    case = Case("enrolled", "both", "babble", 0)
    yield _plain(case, 12)
    yield _against(f"{case.name}, against half of audio", case, [case.by_ear], lambda audio: audio / 2)
    yield _plain(Case("enrolled", "video"), None)


def learned() -> Iterator[Check]:
    yield _plain(Case("learned", "both", "babble", 0), 7)
    yield _plain(Case("learned", "video"), None)


def sweep(system: str) -> Iterator[Check]:
    for noise, snr in [(None, 0), *((noise, snr) for noise in ("white", "babble", "talker") for snr in SNRS)]:
        case = Case(system, "both", noise, snr)
        yield _no_worse(case.name, case, Case(system, "video"))


def spoiled() -> Iterator[Check]:
    for system in ("trained", "enrolled"):
        for noise in (None, "babble"):
            case = Case(system, "both", noise)
            yield _no_worse(f"{case.name}, covered mouth", case._replace(view="covered"))
            yield _no_worse(f"{case.name}, frozen picture", case._replace(view="frozen"))


def strangers() -> Iterator[Check]:
    for noise in (None, "babble"):
        case = Case("enrolled", "both", noise, files="others")
        yield _no_worse(f"{case.name}, strangers", case)


def _required(label: str, plain: Case, view: str, limit: float | None) -> Check:
    def figures(without: Outcome, found: Outcome) -> Iterator[Figure]:
        if view == "clear":
            more, beside = without.accepted - found.accepted, f"{100 - without.accepted:.1f} refused without"
            yield Figure(
                f"--require lips, {label}: more true clips refused %", more, target=limit, beside=beside
            )
        else:
            yield Figure(f"--require lips, {label}, {view}: accepted %", found.accepted, target=limit)

    return Check([plain, plain._replace(view=view, require_lips=True)], figures)


def require() -> Iterator[Check]:
    people = {"s1 enrolled": (Case("enrolled"), 10), "no profile": (Case("bundled", files="others"), None)}
    for label, (case, dubbed) in people.items():
        for view, limit in ("clear", 5), ("still", 1), ("frozen", 1), ("dubbed", dubbed):
            yield _required(label, case, view, limit)


def _selection(case: Case) -> Check:
    def figures(chosen: Outcome, every: Outcome, random: Outcome) -> Iterator[Figure]:
        label, beside = f"NmRMR, {case.name}", f"r = N {every.wer:.1f}, random {random.wer:.1f}"
        yield Figure(f"{label}: WER %", chosen.wer, target=every.wer + 0.2, beside=beside)
        beside = f"r = N {1000 * every.cpu:.2f}, random {1000 * random.cpu:.2f}"
        yield Figure(f"{label}: CPU ms per second", 1000 * chosen.cpu, beside=beside, digits=2)

    return Check([case, case._replace(frames="all"), case._replace(frames="random")], figures)


def nmrmr() -> Iterator[Check]:
    for system, streams in ("trained", "both"), ("trained", "audio"), ("bundled", "audio"):
        yield _selection(Case(system, streams))
        yield _selection(Case(system, streams, "white", -5 if streams == "both" else 5))


ROWS: dict[str, Callable[[], Iterable[Check]]] = {
    **{row.__name__: row for row in (trained, enrolled, learned, spoiled, strangers, require, nmrmr)},
    **{f"sweep-{system}": partial(sweep, system) for system in ("trained", "enrolled")},
    "replay": list,
}


def _costs(setup: Setup, systems: Iterable[str]) -> Iterator[Figure]:
    steps = {
        "trained": ("train", 240, 2000),
        "enrolled": ("enroll", 60, None),
        "learned": ("--learn", None, None),
    }
    for system, (command, seconds, megabytes) in steps.items():
        if system in systems:
            wall, _, peak = setup.cost(system) or (None, None, None)
            yield Figure(f"{command}: wall time, s", wall, target=seconds, digits=0)
            yield Figure(f"{command}: peak memory, MB", peak, target=megabytes, digits=0)


def _replay(setup: Setup) -> Figure:
    """In real time through the daemon. A run on one file is taken off, for start-up."""
    files = [reference.path for reference in read_references(setup.grid / "s1-dev.tsv")[: REPLAYED + 1]]
    _, short, long = (setup.replay(part).cpu_seconds for part in (files[:1], files[:1], files))
    seconds = sum(to_seconds(len(read_sound(file))) for file in files[1:])
    return Figure("replay with video: CPU s per second", (long - short) / seconds, target=0.05, digits=3)


def _outcomes(
    setup: Setup, engines: dict[str, Engine], cases: Iterable[Case], every: int
) -> Iterator[tuple[Case, Outcome]]:
    corpora, by_list = setup.grid.parent, defaultdict(list)
    noises = {
        None: None,
        "white": Noise(),
        "babble": recorded_noise("babble", [corpora / "noise/dev/babble.opus"]),
        "talker": spoken_noise(read_references(corpora / "librispeech/voices-test.tsv"))["talker"],
    }
    for case in cases:
        by_list[case.files].append(case)
    for name, own in by_list.items():
        files = read_references(setup.grid / f"{name}.tsv")
        dubs = {
            file.name: next(other.path for other in files[i:] + files if other.row.words != file.row.words)
            for i, file in enumerate(files)
        }
        job = Job({case: _engine_for(case, engines[case.system]) for case in own}, noises, dubs)
        for case, attempts in zip(own, zip(*on_all(job, files[::every], name), strict=True), strict=True):
            cpu = float(np.median([a.cpu_seconds / a.seconds for a in attempts]))
            yield case, Outcome(measure(attempts, engines[case.system].grammar), cpu)


def main() -> None:
    parser = options(__doc__, ROWS)
    parser.add_argument("--work", type=Path, metavar="DIR", help="keep model/, enrolled/ and learned/ there")
    arguments = parser.parse_args()
    checks = [check for name in arguments.rows for check in ROWS[name]()]
    cases = dict.fromkeys(case for check in checks for case in check.cases)
    with tempfile.TemporaryDirectory() as scratch:
        setup = Setup(arguments.shared, arguments.work or Path(scratch), arguments.every)
        engines = {system: setup.engine(system) for system in dict.fromkeys(case.system for case in cases)}
        figures = [*_costs(setup, engines), *([_replay(setup)] if "replay" in arguments.rows else [])]
        with workers():
            found = dict(_outcomes(setup, engines, cases, arguments.every))
    figures += [figure for check in checks for figure in check.figures(*(found[c] for c in check.cases))]
    print_figures(figures, "Beside")


if __name__ == "__main__":
    import lips  # Workers can find a job only in a module with a name.

    lips.main()
