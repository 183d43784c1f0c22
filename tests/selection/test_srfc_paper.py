import argparse
import json

import numpy as np
import pytest

from lipwise.grammar.language import any_sequence
from recipes import srfc_paper
from recipes.srfc_system import WORD_STATES, Hmms, with_regression_deltas


def some_rows(shared, tmp_path, name, chosen):
    grid = shared / "corpora/grid"
    header, *rows = (grid / name).read_text().splitlines()
    (tmp_path / name).write_text("\n".join([header, *(f"{grid}/{row}" for row in rows[chosen])]))
    return tmp_path / name


def test_regression_deltas_of_a_parabola_are_its_derivatives():
    steps = np.arange(30.0)[:, None]
    frames = with_regression_deltas(steps**2, 0.02)[4:-4]
    assert np.allclose(frames[:, 1], 2 * steps[4:-4, 0])
    assert np.allclose(frames[:, 2], 2)


@pytest.mark.parametrize("scale", [1, 1e-5])
def test_words_are_learned_from_a_flat_start_with_pauses_and_repeats(scale):
    rng = np.random.default_rng(0)
    shapes = {word: 4 * rng.standard_normal((WORD_STATES, 5)) for word in ("one", "two", "six")}

    def said(words, longest_pause=40):
        parts = [np.zeros((20, 6))]
        for word in words:
            states = np.repeat(shapes[word], rng.integers(2, 5, WORD_STATES), axis=0)
            parts += [np.insert(states, 0, 20, axis=1), np.zeros((rng.integers(longest_pause), 6))]
        frames = np.concatenate(parts)
        return (scale * (frames + rng.standard_normal(frames.shape))).astype(np.float32)

    transcripts = [rng.choice(list(shapes), 5).tolist() for _ in range(12)]
    hmms, frames = Hmms(transcripts, any_sequence([*shapes, "unheard"])), list(map(said, transcripts))
    stream, _ = hmms.train(frames, hmms.flat_start(frames), 6)
    words = ["two", "two", "six", "one", "one", "one"]
    assert hmms.decode(stream.scores(said(words))) == words
    assert hmms.decode(stream.scores(said(words, longest_pause=1))) == words


def test_the_recipe_runs_on_a_few_clips(shared, tmp_path, capsys):
    train = some_rows(shared, tmp_path, "s1-train.tsv", slice(14))
    test = some_rows(shared, tmp_path, "s1-dev.tsv", slice(4))
    grammar, out = shared / "grammars/grid.jsgf", tmp_path / "out"
    srfc_paper.main(list(map(str, [train, "--test", test, "--grammar", grammar, "--out", out])))
    results = json.loads((out / "results.json").read_text())
    accuracy, bits = results["accuracy_percent"], results["best_features_bits"]
    assert results["words"] == 24
    assert accuracy["clean audio"] > accuracy["audio / trained clean"] + 20
    assert accuracy["lips / SRFC / 40"] == accuracy["alpha / 0.85"] > 35  # Guessing gets 19.
    assert bits["MFCC, clean"][0] > 1.5 * bits["MFCC, -10 dB"][0]
    assert len(list(out.glob("*.png"))) == 4
    assert "| Lips, SRFC |" in capsys.readouterr().out


def test_folds_test_each_clip_once_and_never_on_its_own_speaker(shared, tmp_path):
    manifest = some_rows(shared, tmp_path, "others.tsv", slice(0, 99, 16))
    speakers = dict(line.split("\t")[:2] for line in manifest.read_text().splitlines()[1:])
    splits = srfc_paper.read_splits(argparse.Namespace(manifest=manifest, test=None, folds=3))
    assert sorted(clip.name for _, test in splits for clip in test) == sorted(speakers)
    for train, test in splits:
        assert not {speakers[clip.name] for clip in train} & {speakers[clip.name] for clip in test}


def test_sound_without_pictures_is_refused_in_one_line(shared, tmp_path):
    sound = next((shared / "corpora/coffee/orders").iterdir())
    (tmp_path / "m.tsv").write_text(f"path\tspeaker\ttext\n{sound}\tada\tone\n")
    with pytest.raises(SystemExit, match="none of its files shows a face"):
        srfc_paper.main([str(tmp_path / "m.tsv"), "--folds", "2", "--out", str(tmp_path)])
