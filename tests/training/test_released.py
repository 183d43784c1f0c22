"""What released versions stored opens whole and still works."""

import json
import os
import shutil
from dataclasses import replace

import jiwer
import msgspec
import numpy as np
import pytest
import safetensors.numpy

from lipwise.cli.main import main
from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import recognise
from lipwise.corpus.augment import mix
from lipwise.corpus.clips import read_clips
from lipwise.corpus.manifest import read_manifest
from lipwise.daemon.sources.replay import replays
from lipwise.errors import LipwiseError
from lipwise.events import Final, Rejected
from lipwise.media.files import read_sound
from lipwise.models import storage
from lipwise.models.model import Model
from lipwise.models.profiles import Profile


@pytest.fixture
def released(shared):
    shutil.copytree(shared / "released/1/home", home := os.environ["LIPWISE_HOME"])
    for folder, _, files in os.walk(home):
        for path, mode in [(folder, 0o700), *((f"{folder}/{file}", 0o600) for file in files)]:
            os.chmod(path, mode)  # noqa: PTH101
    return shared / "released/1"


@pytest.fixture(scope="module")
def in_babble(shared):
    clips = read_clips(read_manifest(shared / "corpora/grid/s1-dev.tsv", ["path"])[:12])
    babble = read_sound(shared / "corpora/noise/dev/babble.opus")
    return [
        replace(c, sound=mix(c.sound, babble[9000 * i :][: len(c.sound)], 0)) for i, c in enumerate(clips)
    ]


def word_errors(shared, clips, **settings):
    engine, heard = Engine.load(Config(grammar=str(shared / "grammars/grid.jsgf"), **settings)), []
    for clip in clips:
        results = [event for event in recognise(engine, clip.items()) if isinstance(event, Final | Rejected)]
        heard.append(max(results, key=lambda result: result.confidence).text if results else "")
    return jiwer.wer([" ".join(clip.words) for clip in clips], heard)


def assert_whole(opened, folder):
    stored = safetensors.numpy.load_file(next(folder.glob("*.safetensors")))
    # The stored calibration is of other evidence, and gives way to the decoder's own.
    stored = {name: array for name, array in stored.items() if not name.startswith("calibration.")}
    assert stored.keys() <= opened.keys()
    assert all(np.array_equal(opened[name], stored[name]) for name in stored)


def test_the_model_opens_whole_and_reads_lips(released, shared, in_babble):
    model, opened = Model.load(released / "model"), {}
    for part in ("scorer", "judge", "lips"):
        opened |= storage.prefixed(part, storage.flatten(getattr(model, part)))
    assert_whole(opened, released / "model")
    assert word_errors(shared, in_babble, model=str(released / "model")) < 0.1


def test_the_lip_profile_opens_whole_and_works_with_the_bundled_model(released, shared, in_babble):
    assert_whole(
        storage.flatten(Profile.existing("s1").lips(Model.load())), released / "home/profiles/s1/lips"
    )
    assert word_errors(shared, in_babble, profile="s1") < 0.2


@pytest.mark.parametrize("saved_again", [False, True])
def test_lips_outlast_retraining_but_not_other_states_or_another_step(released, tmp_path, saved_again):
    profile, model = Profile.existing("s1"), Model.load()
    if saved_again:
        profile.save_lips(profile.lips(model), model)
    scorer = replace(model.scorer, expand=model.scorer.expand / 2)
    replace(model, scorer=scorer).save(tmp_path / "retrained")
    retrained = Model.load(tmp_path / "retrained")
    assert retrained.checksum != model.checksum
    assert profile.lips(retrained)
    for other in (
        replace(retrained, units=replace(model.units, halves=model.units.halves[::-1])),
        replace(retrained, tuning=msgspec.structs.replace(model.tuning, stride=2)),
        Model.load(released / "model"),
    ):
        with pytest.raises(LipwiseError, match="base model has changed"):
            profile.lips(other)


def test_lips_that_format_1_bound_to_a_word_model_still_open_with_it(released):
    profile, model = Profile.existing("s1"), Model.load(released / "model")
    envelope = json.loads((file := profile.folder / "lips/description.json").read_text())
    file.write_text(json.dumps(envelope | {"description": {"model": model.checksum}}))
    assert not profile.lips_fit(Model.load())
    profile.save_lips(profile.lips(model), model)
    assert profile.lips_fit(replace(model, checksum="recalibrated"))


def test_the_voice_is_named_and_others_are_not(released, shared, capsys):
    own, others = (read_manifest(shared / f"corpora/grid/{n}.tsv", ["path"]) for n in ("s1-dev", "others"))
    assert main(["verify", "--json", *(str(row.path) for row in own[:6] + others[::17])]) == 0
    named = [json.loads(line)["speaker"] for line in capsys.readouterr().out.splitlines()]
    assert named == ["s1"] * 6 + [None] * 6


def test_the_recording_replays_as_three_finals(released):
    (replay,) = replays([str(released / "recording")], pictures=False, fast=True)
    items = [item for items in iter(replay.read, None) for item in items]
    events = list(recognise(Engine.load(Config()), items))
    assert sum(isinstance(event, Final) for event in events) == 3


def test_format_1_folders_are_known_for_what_they_are(released, tmp_path):
    shutil.copytree(released / "model", tmp_path / "model")
    (tmp_path / "model").chmod(0o700)
    storage.check_destination(tmp_path / "model", "model")
    with pytest.raises(LipwiseError, match="holds a model"):
        storage.check_destination(tmp_path / "model", "voice model")
    with pytest.raises(LipwiseError, match="holds a profile"):
        storage.check_destination(Profile.existing("s1").folder / "lips", "model")
