"""What the lips add on GRID: for strangers, after enrolment and learning, and with a trained model.

python -m benchmarks.lips [--work DIR] [--rows strangers require] [--every 10]

`bundled` has no profile. `left-out` is the same with a lip network that never saw the talkers that it is
tested on, and needs PyTorch to be made. `enrolled` has a profile from s1-enroll, `enrolled-10` from its first
ten clips, and `learned` is `enrolled` after --learn on the other training clips. `trained` is a word model
from s1-train. --every thins only s1-dev. --work keeps all these, and the tracked mouths.
"""

import importlib
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Memory

from benchmarks.lips import views
from benchmarks.lips.setup import Setup
from benchmarks.targets import Figure, on_all, options, print_figures, wer
from lipwise.config import Streams
from lipwise.core.engine import Engine
from lipwise.corpus.clips import Clip
from lipwise.corpus.parallel import workers
from lipwise.evaluation.attempts import attempt, variant
from lipwise.evaluation.conditions import Condition, Noise, recorded_noise, spoken_noise
from lipwise.evaluation.measures import Attempt, Measures, measure
from lipwise.evaluation.references import Reference, read_references
from lipwise.grammar.language import load_grammar
from lipwise.media.files import read_sound
from lipwise.media.stream import Mouth, shifted, to_seconds

SNRS = (10, 5, 0, -5, -10)
SLACK = 0.5
HALF = -1.0
"""As a target for the WER: half of that by ear."""
REPLAYED = 8


class Case(NamedTuple):
    system: str
    streams: Streams = "both"
    noise: str | None = None
    snr: float = 0
    files: str = "s1-dev"
    view: str = "clear"
    """As in `views.seen`."""
    earlier: int = 0
    """How many other clips come before each, in one stream."""
    require_lips: bool = False

    @property
    def heard(self) -> str:
        return f"{self.noise} at {self.snr:g} dB" if self.noise else "clean"

    @property
    def name(self) -> str:
        streams = "lips" if self.streams == "video" else self.streams
        view = f", {self.view}" * (self.view != "clear") + ", in a stream" * bool(self.earlier)
        return f"{self.system}{' on crema' * (self.files == 'crema')}, {streams}, {self.heard}{view}"

    @property
    def by_ear(self) -> Case:
        return self._replace(streams="audio", view="clear", earlier=0)


LEFT_OUT = Case("left-out", files="left-out")


class Check(NamedTuple):
    cases: list[Case]
    figures: Callable[..., Iterable[Figure]]
    """Takes an `Outcome` for each case."""


class Outcome(NamedTuple):
    measures: Measures

    @property
    def wer(self) -> float:
        return wer(self.measures)

    @property
    def accepted(self) -> float:
        return 100 * self.measures.accepted

    @property
    def right(self) -> float:
        return 100 * (self.measures.commands_right or 0)

    @property
    def wrong(self) -> float:
        return 100 * self.measures.files_with_a_wrong_final


def _engine_for(case: Case, base: Engine) -> Engine:
    return variant(base, case.streams, ("lips",) if case.require_lips else ())


@dataclass(frozen=True)
class Job:
    engines: dict[Case, Engine]
    noises: dict[str | None, Noise | None]
    others: dict[str, list[Reference]]
    """For each file, clips of other sentences: first its partner, then those that may come before it."""
    film: Callable[..., list[Mouth]]

    def _clip(self, case: Case, references: list[Reference], read: Callable, film: Callable) -> Clip:
        sounds, mouths = [], []
        for reference in references:
            sound, start = read(reference.path), sum(map(len, sounds))
            sounds.append(Condition(self.noises[case.noise], case.snr).apply(sound, reference))
            own = views.seen(case.view, reference.path, self.others[reference.name][0].path, film)
            mouths += [shifted(mouth, start) for mouth in own]
        sound = np.concatenate(sounds)
        return Clip(
            references[-1].name, (), sound, [mouth for mouth in mouths if 0 <= mouth.time < len(sound)]
        )

    def __call__(self, reference: Reference) -> list[Attempt]:
        read, film = cache(read_sound), cache(self.film)
        attempts, seconds = [], to_seconds(len(read(reference.path)))
        for case, engine in self.engines.items():
            earlier = self.others[reference.name][1 : 1 + case.earlier]
            made = attempt(engine, self._clip(case, [*earlier, reference], read, film), reference)
            attempts.append(
                replace(made, results=[r for r in made.results if r.end > made.seconds - seconds])
            )
        return attempts


def _plain(case: Case, most: float | None, right: float | None = None, wrong: float | None = None) -> Check:
    def figures(found: Outcome, ear: Outcome) -> Iterator[Figure]:
        spread = " to ".join(f"{100 * end:.1f}" for end in found.measures.wer.interval)
        beside = f"by ear {ear.wer:.1f}; 95% interval {spread}"
        yield Figure(
            f"{case.name}: WER %", found.wer, target=ear.wer / 2 if most == HALF else most, beside=beside
        )
        yield Figure(f"{case.name}: right %", found.right, "at least", right, f"by ear {ear.right:.1f}")
        yield Figure(f"{case.name}: wrong %", found.wrong, target=wrong, beside=f"by ear {ear.wrong:.1f}")

    return Check([case, case.by_ear], figures)


def _against(label: str, case: Case, rivals: list[Case], limit: Callable[[float], float]) -> Check:
    """The target follows from the WER of the best of the rivals."""

    def figures(found: Outcome, *others: Outcome) -> Iterator[Figure]:
        names = ["lips" if rival.streams == "video" else rival.streams for rival in rivals]
        beside = ", ".join(f"{name} {other.wer:.1f}" for name, other in zip(names, others, strict=True))
        yield Figure(f"{label}: WER %", found.wer, target=limit(min(o.wer for o in others)), beside=beside)

    return Check([case, *rivals], figures)


def _no_worse(label: str, case: Case, *rivals: Case) -> Check:
    return _against(label, case, [case.by_ear, *rivals], lambda best: best + SLACK)


def strangers() -> Iterator[Check]:
    for case, right in (LEFT_OUT, 40), (Case("bundled"), 25):
        yield _plain(case, None)
        for noise in ("babble", "talker"):
            yield _plain(case._replace(noise=noise), HALF, right, 5)


def crema() -> Iterator[Check]:
    """Words that GRID lacks, among 50 sentences of the `home` grammar."""
    case = Case("bundled", files="crema")
    for noise, snr in (None, 0), ("babble", 5), ("babble", 0), ("talker", 5), ("talker", 0):
        yield _harmless(case._replace(noise=noise, snr=snr))
    yield _required("crema", case, "clear", 5)


def trained() -> Iterator[Check]:
    yield _plain(Case("trained"), 1.5)
    yield _plain(Case("trained", "video"), 6)
    yield _plain(Case("trained", "both", "white", -5), 4)
    yield _plain(Case("trained", "both", "babble", 0), 5, right=80)


def enrolled() -> Iterator[Check]:
    yield _plain(Case("enrolled"), None)
    yield _plain(Case("enrolled", "both", "babble", 0), 12, right=55)
    yield _plain(Case("enrolled-10", "both", "babble", 0), None, right=40)


def learned() -> Iterator[Check]:
    yield _plain(Case("learned", "both", "babble", 0), 7)


def late(system: str) -> Iterator[Check]:
    def check(case: Case, share: float) -> Check:
        def figures(found: Outcome, in_step: Outcome) -> Iterator[Figure]:
            beside = f"in step {in_step.right:.1f}; WER {found.wer:.1f}, in step {in_step.wer:.1f}"
            yield Figure(f"{case.name}: right %", found.right, "at least", share * in_step.right, beside)

        return Check([case, case._replace(view="clear")], figures)

    for milliseconds in (80, 160, 300):
        yield check(Case(system, "both", "babble", view=f"{milliseconds} ms late"), 0.75)
    yield check(Case(system, "both", "babble", view="300 ms late", earlier=2), 0.9)


def sweep(system: str) -> Iterator[Check]:
    for noise, snr in [(None, 0), *((noise, snr) for noise in ("white", "babble", "talker") for snr in SNRS)]:
        case = Case(system, "both", noise, snr)
        yield _no_worse(case.name, case, *[Case(system, "video")] * (system != "bundled"))


def _harmless(case: Case) -> Check:
    def figures(found: Outcome, ear: Outcome) -> Iterator[Figure]:
        beside = f"WER {found.wer:.1f}, by ear {ear.wer:.1f}"
        yield Figure(f"{case.name}: right %", found.right, "at least", ear.right - 2, beside)
        yield Figure(f"{case.name}: wrong %", found.wrong, target=ear.wrong)

    return Check([case, case.by_ear], figures)


def spoiled(system: str) -> Iterator[Check]:
    for noise in (None, "babble"):
        for view in (
            "160 ms late",
            "mirrored",
            "side-lit",
            "5 fps",
            "appearing",
            "dubbed",
            "still",
            "covered",
        ):
            yield _harmless(Case(system, "both", noise, view=view))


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
    for label, case in {"left-out": LEFT_OUT, "s1": Case("bundled"), "s1 enrolled": Case("enrolled")}.items():
        for view, limit in ("clear", 5), ("still", 1), ("dubbed", 5):
            yield _required(label, case, view, limit)


def faces() -> Iterator[Check]:
    def check(case: Case) -> Check:
        def figures(found: Outcome, alone: Outcome) -> Iterator[Figure]:
            label = f"--require lips, {case.view}: accepted %"
            yield Figure(
                label, found.accepted, "at least", alone.accepted - 10, f"alone {alone.accepted:.1f}"
            )

        return Check([case, case._replace(view="clear")], figures)

    for view in ("beside a silent face", "beside a talking face"):
        yield check(Case("bundled", view=view, require_lips=True))


ROWS: dict[str, Callable[[], Iterable[Check]]] = {
    **{row.__name__: row for row in (strangers, crema, enrolled, learned, trained, require, faces)},
    **{
        f"{row.__name__}-{system}": partial(row, system)
        for row in (late, spoiled, sweep)
        for system in ("bundled", "enrolled", "trained")
    },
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
        files, used = setup.files(name), {case: _engine_for(case, engines[case.system]) for case in own}
        if name == "crema":
            rng, home = np.random.default_rng(0), load_grammar("home")
            phrases = sorted(
                {" ".join(words) for words in [files[0].row.words, *(home.sample(rng) for _ in range(50))]}
            )
            used = {case: engine.parse_grammar("\n".join(phrases)) for case, engine in used.items()}
        others = {
            file.name: [other for other in files[i:] + files if other.row.words != file.row.words][:3]
            or files
            for i, file in enumerate(files)
        }
        job = Job(used, noises, others, Memory(setup.work / "mouths", verbose=0).cache(views.filmed))
        for case, attempts in zip(
            own, zip(*on_all(job, files[:: every if name == "s1-dev" else 1], name), strict=True), strict=True
        ):
            yield case, Outcome(measure(attempts, used[case].grammar))


def main() -> None:
    parser = options(__doc__, ROWS)
    parser.add_argument(
        "--work", type=Path, metavar="DIR", help="keep models, profiles and tracked mouths there"
    )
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
    # Workers can find a job only in a module with a name.
    importlib.import_module("benchmarks.lips.__main__").main()
