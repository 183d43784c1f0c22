"""Rebuilds the bundled English model: `python -m recipes.english --work DIR`. Run it again to resume."""

import argparse
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np

from lipwise.media.files import read_sound
from lipwise.models.model import BUNDLED, Costs, Model, Tuning
from lipwise.training.acoustic.frame_selector import fit_frame_selector
from lipwise.training.acoustic.gaussians import by_label
from recipes.calibration import FIRST_GUESS, calibrate
from recipes.english.corpus import align_phones, read_lists, tie_states
from recipes.english.loss import SequenceLoss, state_bigram
from recipes.english.network import train
from recipes.english.scenes import STRIDE, Scenes
from recipes.english.trials import make_trials

TUNING = Tuning(STRIDE, r=1, n=3, audio_scale=1.0, costs=Costs(word=2.0, switch=1.5, stray=2.5, beam=40.0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--work", type=Path, required=True, help="a folder for alignments and checkpoints")
    parser.add_argument("--updates", type=int, default=12_000)
    parser.add_argument("--out", type=Path, default=BUNDLED)
    args = parser.parse_args()

    args.work.mkdir(parents=True, exist_ok=True)
    if not (aligned := args.work / "aligned.joblib").exists():
        joblib.dump(align_phones(read_lists(args.corpora)), aligned.with_suffix(".new"))
        aligned.with_suffix(".new").replace(aligned)
    recordings = joblib.load(aligned)
    units, used = tie_states(recordings), [r for r in recordings if not r.held_out]
    noises, rooms = (
        [read_sound(p) for p in sorted((args.corpora / f).iterdir())] for f in ("noise/train", "rooms")
    )
    scenes = Scenes(used, units, noises, rooms, np.random.default_rng(0))

    batch = scenes.batch(60_000)
    states = batch.states[np.searchsorted(batch.windows[:, 1] - 1, np.flatnonzero(batch.inside))]
    judge = fit_frame_selector(by_label(batch.frames[batch.inside], states, units.state_count))
    network = train(
        scenes, SequenceLoss(state_bigram(used, units), units), args.updates, args.work / "checkpoint.pt"
    )
    model = Model(units, network, judge, TUNING, FIRST_GUESS)
    trials = make_trials([r for r in recordings if r.held_out], model, scenes.noises)
    replace(model, calibration=calibrate(trials)).save(args.out)


if __name__ == "__main__":
    main()
