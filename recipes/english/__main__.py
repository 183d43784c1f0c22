"""Rebuilds the bundled English model: `python -m recipes.english --work DIR`. Run it again to resume."""

import argparse
from pathlib import Path

import joblib
from tqdm import tqdm

from lipwise.media.files import read_sound
from lipwise.models.acoustic.network import Network
from lipwise.models.model import BUNDLED, Costs, Model, Tuning
from lipwise.models.units import PhoneUnits
from lipwise.training.acoustic.frame_selector import fit_frame_selector
from lipwise.training.acoustic.gaussians import by_label
from recipes.calibration import calibrate, observe, save
from recipes.english.batches import STRIDE, batches
from recipes.english.common_words import common_words
from recipes.english.corpus import Recording, align_phones, read_lists, read_strangers, tie_states
from recipes.english.loss import SequenceLoss, state_bigram
from recipes.english.network import train
from recipes.english.scenes import Scenes
from recipes.english.trials import Trials

COSTS = Costs(word=2.0, switch=1.5, stray=2.0, beam=30.0, talk=1.0, pause=1.0)
TUNING = Tuning(STRIDE, r=1, n=3, audio_scale=1.0, costs=COSTS)


def _aligned(corpora: Path, kept: Path) -> list[Recording]:
    if not kept.exists():
        joblib.dump(align_phones(read_lists(corpora)), kept.with_suffix(".new"))
        kept.with_suffix(".new").replace(kept)
    return list(joblib.load(kept))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--corpora", type=Path, default=Path("../shared/corpora"))
    add("--work", type=Path, required=True, help="a folder for alignments and checkpoints")
    add("--start", type=Path, help="a model to go on from. Its states are kept, and so profiles carry over")
    add("--updates", type=int, default=18_000)
    args = parser.parse_args()

    args.work.mkdir(parents=True, exist_ok=True)
    recordings = _aligned(args.corpora, args.work / "aligned.joblib")
    used, held_out = ([r for r in recordings if r.held_out == side] for side in (False, True))
    start = Model.load(args.start) if args.start else None
    units, weights = (start.units, start.scorer) if start else (tie_states(recordings), None)
    assert isinstance(units, PhoneUnits) and isinstance(weights, Network | None), (
        "--start needs a model of phones"
    )
    noises, rooms = (
        [read_sound(p) for p in sorted((args.corpora / f).iterdir())] for f in ("noise/train", "rooms")
    )
    scenes = Scenes(used, units, noises, rooms)

    batch = next(batches(scenes, 60_000))
    selector = (
        start.judge
        if start
        else fit_frame_selector(by_label(batch.frames[batch.inside], batch.rough_states, units.state_count))
    )
    loss = SequenceLoss(state_bigram(used, units), units)
    network = train(scenes, loss, args.updates, args.work / "checkpoint.pt", weights)
    common = common_words((r.words for r in used if r.corpus in ("librispeech", "accents")), units)
    Model(units, network, selector, TUNING, common_words=common).save(BUNDLED)

    model = Model.load(BUNDLED)
    trials = Trials(held_out + read_strangers(args.corpora), model, scenes.noises)
    found = [
        e
        for t in tqdm(trials, "calibrating")
        for e in trials.examiner.examples(observe(model, t.sound), t.said, t.claims)
    ]
    save(calibrate(found), "phones")


if __name__ == "__main__":
    main()
