"""Folders on disk, the profiles in them, and the enrolled voices that follow those."""

import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from lipwise.cli.main import main
from lipwise.config import Config
from lipwise.core.speakers import Speakers
from lipwise.errors import LipwiseError
from lipwise.models import storage, voices
from lipwise.models.model import Model
from lipwise.models.profiles import Profile, profiles_folder
from lipwise.models.voices import VoiceModel, Voiceprint


@pytest.fixture(scope="module")
def voice():
    model, rng = VoiceModel.load(), np.random.default_rng(0)
    sound = rng.standard_normal(160_000) * np.resize(np.array([0.1, 0.1, 0.001]).repeat(4000), 160_000)
    return model.enroll([sound.astype(np.float32)])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_writers_take_turns_and_a_reader_always_finds_a_whole_folder(tmp_path):
    def write(writer):
        for number in range(100 * writer, 100 * writer + 15):
            storage.save(tmp_path, number, {"value": np.full(1000, number)})

    write(0)
    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(write, writer) for writer in (1, 2, 3)]
        while not all(writer.done() for writer in writers):
            number, arrays, _ = storage.load(tmp_path, int)
            assert (arrays["value"] == number).all()
    assert [writer.result() for writer in writers] == [None] * 3
    assert storage.load(tmp_path, int)[0] in (114, 214, 314)
    assert len(list(tmp_path.glob("arrays-*"))) == 1


@pytest.mark.parametrize("files_that_fit", [0, 1])
def test_a_full_disk_changes_nothing(tmp_path, monkeypatch, files_that_fit):
    storage.save(tmp_path, "old", {"value": np.zeros(3)})
    before, room = contents(tmp_path), iter(range(files_that_fit))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(LipwiseError, match="No space left"):
        storage.save(tmp_path, "new", {"value": np.ones(3)})
    assert contents(tmp_path) == before


def test_one_kind_is_neither_read_as_another_nor_replaced_by_it(tmp_path):
    storage.save(tmp_path, {}, {"value": np.zeros(3)}, "voice model")
    with pytest.raises(LipwiseError, match="holds a voice model, not a model"):
        Model.load(tmp_path)
    with pytest.raises(LipwiseError, match="holds a voice model"):
        Model.load().save(tmp_path)
    assert storage.load(tmp_path, dict, "voice model")[0] == {}


def test_train_refuses_its_destination_before_it_reads_anything(tmp_path, voice, capsys):
    Profile("ada").save_voice(voice)
    shutil.copytree(voices.BUNDLED, tmp_path / "voices")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/description.json").write_text('{"of": "my holiday"}')
    before = contents(tmp_path)
    for out, cause in [
        (tmp_path / "voices", "holds a voice model"),
        (tmp_path / "other", "not from Lipwise"),
        (tmp_path / "other/description.json/model", "cannot write"),
        (Profile("ada").folder / "voice", "holds a profile"),
        (Profile("ada").folder / "lips", "where profiles are kept"),
    ]:
        assert main(["train", "absent.tsv", "--out", str(out)]) == 1
        assert cause in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.parametrize("part", ["scorer", "lexicon"])
def test_a_model_names_its_scorer_and_lexicon_and_unknown_ones_are_refused(tmp_path, part):
    Model.load().save(tmp_path)
    envelope = json.loads((file := tmp_path / storage.DESCRIPTION_FILE).read_text())
    assert (envelope["format_version"], envelope["kind"]) == (2, "model")
    assert envelope["description"][part] == {"scorer": "network", "lexicon": "english"}[part]
    assert Model.load(tmp_path).units.state_count == Model.load().units.state_count
    envelope["description"][part] = "martian"
    file.write_text(json.dumps(envelope))
    with pytest.raises(LipwiseError, match=f"martian.*{part}"):
        Model.load(tmp_path)


@pytest.mark.parametrize(
    "name", ["प्रिया", "สมศักดิ์", "O\u2019Brien", "J.R.", "Con", "nul.x", "علی\u200cشیر", "'t Hooft", "李"]
)
def test_real_names_come_back_from_folders_that_any_system_can_hold(name, voice, capsys):
    Profile.named(name).save_voice(voice)
    (folder,) = profiles_folder().iterdir()
    assert not folder.name.endswith(".") and folder.name.lower().split(".")[0] not in ("con", "nul")
    assert Profile.existing(name.upper().replace("\u2019", "'")).name == name
    assert main(["profiles"]) == main(["profiles", "delete", name]) == 0
    assert capsys.readouterr().out == f"{name}: voice\nDeleted {name}.\n"
    assert not folder.exists()


def test_a_folder_that_format_1_named_is_still_found(voice):
    Profile("other").save_voice(voice)
    Profile("other").folder.rename(profiles_folder() / "Con")
    assert isinstance(Profile.existing("con").voice(), Voiceprint)


@pytest.mark.parametrize(
    "name", [".", "a\\b", "C:", "a\0", "a\n", "a ", "a%2E", "a\u202eb", "<b>", "a\udc80", "\U00020000" * 64]
)
def test_other_names_are_refused(name):
    with pytest.raises(LipwiseError, match="no name for a profile"):
        Profile.named(name)


def enrolled(speakers):
    speakers.refresh()
    return speakers.verifier and speakers.verifier.names


def test_speakers_follow_the_profiles_and_read_only_what_changed(voice, monkeypatch):
    speakers, reads, load = Speakers(Config()), [], storage.load
    monkeypatch.setattr(storage, "load", lambda folder, *rest: reads.append(folder) or load(folder, *rest))
    assert enrolled(speakers) is None
    Profile("ada").save_voice(voice)
    assert enrolled(speakers) == ["ada"]
    reads.clear()
    first = speakers.verifier
    assert enrolled(speakers) == ["ada"] and speakers.verifier is first and not reads
    Profile("bob").save_voice(voice)
    assert enrolled(speakers) == ["ada", "bob"] and reads == [Profile("bob").folder / "voice"]
    second = speakers.verifier
    Profile("bob").save_voice(replace(voice, seconds=9.0))
    assert enrolled(speakers) == ["ada", "bob"] and speakers.verifier is not second
    Profile("ada").delete()
    assert enrolled(speakers) == ["bob"]
    Profile("bob").delete()
    assert enrolled(speakers) is None


@pytest.mark.parametrize(
    "damage",
    [
        lambda profile, voice: profile.save_voice(replace(voice, model_checksum="0" * 64)),
        lambda profile, voice: profile.save_voice(replace(voice, vectors=(np.ones(3), np.ones(3)))),
        lambda profile, _: (profile.folder / "voice/description.json").write_text("{"),
        lambda profile, _: next(profile.folder.glob("voice/arrays-*")).write_bytes(b""),
        lambda profile, _: next(profile.folder.glob("voice/arrays-*")).unlink(),
    ],
    ids=["another model", "another size", "description", "arrays", "half copied"],
)
def test_an_unusable_voice_is_skipped_with_one_warning_until_it_is_mended(voice, damage, caplog):
    for name in ("ada", "bob"):
        Profile(name).save_voice(voice)
    damage(Profile("ada"), voice)
    speakers = Speakers(Config())
    assert enrolled(speakers) == enrolled(speakers) == ["bob"]
    assert ["ada is skipped" in message for message in caplog.messages] == [True]
    Profile("ada").save_voice(voice)
    assert enrolled(speakers) == ["ada", "bob"]
