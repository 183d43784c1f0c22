"""Enrolment, learning and the checks that rest on them, with real faces and voices."""

import json
import os
import shutil
import stat
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import jiwer
import numpy as np
import pytest
from made_up import cut_up

from lipwise.cli.main import main
from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import recognise
from lipwise.corpus.augment import mix
from lipwise.corpus.clips import read_clips
from lipwise.corpus.manifest import read_manifest
from lipwise.errors import LipwiseError
from lipwise.media.files import read_sound
from lipwise.models.model import Model
from lipwise.models.profiles import Profile, profiles_folder
from lipwise.training.enrolment import prompted


@pytest.fixture(scope="module")
def enrolled_home(shared, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIPWISE_HOME", str(home))
        assert main(["enroll", "S1", str(shared / "corpora/grid/s1-enroll.tsv")]) == 0
    return home


@pytest.fixture
def engine(enrolled_home, shared):
    shutil.copytree(enrolled_home, os.environ["LIPWISE_HOME"])
    return lambda **settings: Engine.load(Config(grammar=str(shared / "grammars/grid.jsgf"), **settings))


@pytest.fixture(scope="module")
def own(shared):
    return read_clips(read_manifest(shared / "corpora/grid/s1-dev.tsv", ["path"])[:24])


@pytest.fixture(scope="module")
def strangers(shared):
    return read_clips(read_manifest(shared / "corpora/grid/others.tsv", ["path"])[::10])


def results(engine, clips):
    nothing = SimpleNamespace(text="", topic=None)
    return [
        max(recognise(engine, c.items()), key=lambda event: event.confidence, default=nothing) for c in clips
    ]


def accepted(engine, clips):
    return sum(result.topic == "final" for result in results(engine, clips))


def test_enrolled_lips_cut_the_errors_in_babble(engine, own, shared):
    babble = read_sound(shared / "corpora/noise/dev/babble.opus")
    noisy = [replace(c, sound=mix(c.sound, babble[9000 * i :][: len(c.sound)], 0)) for i, c in enumerate(own)]
    said = [" ".join(clip.words) for clip in own]
    by_ear, by_both = (
        jiwer.wer(said, [r.text for r in results(engine(profile=p), noisy)]) for p in (None, "s1")
    )
    assert by_both < 0.7 * by_ear


def test_results_name_the_speaker_and_others_can_be_refused(engine, own, strangers):
    assert sum(result.speaker.name == "S1" for result in results(engine(), own)) >= 20
    assert accepted(engine(), strangers) >= 6
    assert accepted(engine(require=("voice",)), strangers) == 0


def test_a_dubbed_face_is_refused(engine, own):
    dubbed = [replace(clip, mouths=other.mouths) for clip, other in zip(own, own[::-1], strict=True)]
    checking = engine(profile="s1", require=("lips",), threshold=0.2)
    assert accepted(checking, own) >= accepted(engine(profile="s1", threshold=0.2), own) - 2 >= 15
    assert accepted(checking, dubbed) <= 4


def test_only_the_owners_face_with_the_owners_voice_is_learned_from(engine, own, strangers):
    profile, learning = Profile.existing("s1"), engine(profile="s1", learn=True)
    before, size = profile.checksum("lips"), sum(f.stat().st_size for f in profile.folder.rglob("*"))
    other_face = [replace(clip, mouths=other.mouths) for clip, other in zip(own, strangers, strict=False)]
    other_voice = [replace(other, mouths=clip.mouths) for clip, other in zip(own, strangers, strict=False)]
    for clip in strangers + other_face + other_voice:
        list(recognise(learning, clip.items()))
    learning.save_learned()
    assert profile.checksum("lips") == before
    results(learning, own[:6])
    learning.save_learned()
    assert profile.checksum("lips") != before
    assert sum(f.stat().st_size for f in profile.folder.rglob("*")) == size


def test_learning_does_not_bring_back_a_deleted_profile(engine, own, capsys):
    learning = engine(profile="s1", learn=True)
    results(learning, own[:6])
    assert main(["profiles"]) == main(["profiles", "delete", "s1"]) == 0
    assert "S1: voice and lips" in capsys.readouterr().out
    learning.save_learned()
    assert not list(profiles_folder().iterdir())


def test_profiles_are_for_their_owner_alone(enrolled_home):
    assert {stat.S_IMODE(path.stat().st_mode) for path in enrolled_home.rglob("*")} == {0o600, 0o700}


def test_a_write_that_is_cut_short_leaves_the_old_profile(engine, monkeypatch):
    profile, rename = Profile.existing("s1"), Path.replace
    before = profile.checksum("voice")

    def die_before_the_description(self, target):
        if target.suffix == ".json":
            raise KeyboardInterrupt
        rename(self, target)

    monkeypatch.setattr(Path, "replace", die_before_the_description)
    with pytest.raises(KeyboardInterrupt):
        profile.save_voice(replace(profile.voice(), seconds=1.0))
    assert profile.checksum("voice") == before


def test_a_changed_base_model_is_reported(engine, tmp_path):
    model = Model.load()
    replace(model, units=replace(model.units, skippable=~model.units.skippable)).save(tmp_path / "model")
    with pytest.raises(LipwiseError, match="base model has changed"):
        Engine.load(Config(model=str(tmp_path / "model"), profile="s1"))


def test_a_voice_is_enrolled_without_text_and_verified(shared, capsys):
    lists = shared / "corpora/librispeech"
    rows = read_manifest(lists / "voices-test.tsv", ["path"])
    first, second = rows[-1], rows[0]
    assert main(["enroll", first.speaker, str(lists / "voices-enroll.tsv"), "--streams", "audio"]) == 0
    capsys.readouterr()
    assert main(["verify", "--json", str(first.path), str(second.path)]) == 0
    assert [json.loads(line)["speaker"] for line in capsys.readouterr().out.splitlines()] == [
        first.speaker,
        None,
    ]


@pytest.mark.parametrize("name", ["", "..", "../other", "a/b", ".hidden", "x" * 65])
def test_a_name_cannot_leave_the_profiles_folder(name):
    with pytest.raises(LipwiseError, match="no name for a profile"):
        Profile.named(name)


def test_prompts_cover_the_grammars_words(shared):
    vocabulary = Engine.load(Config(grammar=str(shared / "grammars/grid.jsgf"))).vocabulary
    assert {word for prompt in prompted.choose_prompts(vocabulary, 90) for word in prompt} == set(
        vocabulary.words
    )


def test_prompts_are_retaken_until_face_and_words_are_right(own, monkeypatch):
    monkeypatch.setattr(prompted, "choose_prompts", lambda *_: [clip.words for clip in own[:12]])
    enrolment, clock = prompted.PromptedEnrolment(Config(), "reader"), 0

    def read_out(clip):
        nonlocal clock
        sound = np.pad(clip.sound, (0, 24000))
        items = cut_up(sound, clip.mouths, range(1600, len(sound), 1600))
        said = [enrolment.push(replace(i, time=i.time + clock) if hasattr(i, "time") else i) for i in items]
        clock += len(sound)
        return [advice for advice in said if advice is not None]

    assert "not seen" in read_out(replace(own[0], mouths=[]))[0]
    assert "not heard" in read_out(own[-1])[0]
    enrolment._prompts[0] = (own[0].words[0], "green", *own[0].words[2:])
    enrolment._recognizer.switch(enrolment._prompts_engine())
    assert "not heard" in read_out(own[0])[0]
    enrolment._prompts[0] = own[0].words
    enrolment._recognizer.switch(enrolment._prompts_engine())
    said = [read_out(own[enrolment.done]) for _ in range(18) if enrolment.prompt]
    assert enrolment.prompt is None
    assert (kept := said.count([""])) >= 10
    assert f"lips from {kept} clips" in enrolment.save()
