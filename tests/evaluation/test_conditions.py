from dataclasses import replace

import numpy as np
import pytest
import soundfile

from lipwise.corpus.clips import Clip
from lipwise.errors import LipwiseError
from lipwise.evaluation.attempts import under
from lipwise.evaluation.conditions import Condition, Noise, recorded_noise, spoken_noise
from lipwise.evaluation.references import read_references
from lipwise.media.stream import Mouth


def tone(hertz, seconds=1):
    return (0.1 * np.sin(2 * np.pi * hertz * np.arange(16000 * seconds) / 16000)).astype(np.float32)


def strong_tones(sound):
    """Of one second, so that a bin is a hertz."""
    spectrum = np.abs(np.fft.rfft(sound))
    return set(np.flatnonzero(spectrum > spectrum.max() / 100).tolist())


def whistlers(folder):
    folder.mkdir(exist_ok=True)
    rows = {300: "ada", 400: "ada", 500: "bo", 600: "cy"}
    for hertz in rows:
        soundfile.write(folder / f"{hertz}.wav", tone(hertz), 16000)
    (folder / "list.csv").write_text("path,speaker\n" + "".join(f"{k}.wav,{v}\n" for k, v in rows.items()))
    return read_references(folder / "list.csv")


@pytest.fixture
def files(tmp_path):
    return whistlers(tmp_path)


@pytest.mark.parametrize(("definition", "summary"), [("mean", np.mean), ("peak", np.max)])
def test_the_snr_is_as_defined(files, definition, summary):
    sound = np.concatenate([np.zeros(6144, np.float32), tone(300)[:4096]])
    noise = Condition(Noise(), 6, definition).apply(sound, files[0]) - sound
    ours, theirs = (summary((part.reshape(-1, 2048) ** 2).mean(axis=1)) for part in (sound, noise))
    assert 10 * np.log10(ours / theirs) == pytest.approx(6, abs=0.01)


def test_beside_a_talker_the_sound_and_the_pictures_start_3_s_in(files):
    condition = Condition(Noise("bo", [tone(500, 20)]), 6, "peak", beside=True)
    clip = under(condition, Clip("", (), tone(300), [Mouth(0, None), Mouth(640, None)]), files[0])
    seconds = clip.sound.reshape(6, 16000)
    assert [strong_tones(second) for second in seconds] == [{500}] * 3 + [{300, 500}] + [{500}] * 2
    assert 20 * np.log10(0.1 / np.abs(seconds[0]).max()) == pytest.approx(6, abs=0.1)
    assert [mouth.time for mouth in clip.mouths] == [48000, 48640]


def test_noise_depends_on_the_file_and_the_seed_but_not_on_folder_or_order(tmp_path, files):
    moved, sound = whistlers(tmp_path / "moved"), tone(100)
    here, there = (Condition(spoken_noise(listed)["babble"]) for listed in (files, moved[::-1]))
    assert np.array_equal(here.apply(sound, files[0]), there.apply(sound, moved[0]))
    assert not np.allclose(here.apply(sound, files[0]), here.apply(sound, files[1]))
    assert not np.allclose(here.apply(sound, files[0]), replace(here, seed=1).apply(sound, files[0]))


def test_babble_and_the_talker_are_other_people_or_at_least_other_files(files):
    def tones(kind, listed):
        sound = tone(300)
        return strong_tones(Condition(spoken_noise(listed)[kind]).apply(sound, files[0]) - sound)

    assert tones("babble", files) == {500, 600}
    assert tones("talker", files) in ({500}, {600})
    assert tones("talker", files[:2]) == {400}
    with pytest.raises(LipwiseError, match="needs two"):
        spoken_noise(files[:1])


def test_narrow_band_takes_the_top_off_the_sound_and_the_noise(tmp_path, files):
    soundfile.write(tmp_path / "whine.wav", tone(7000, 3) + tone(2000, 3), 16000)
    condition = Condition(recorded_noise("whine", [tmp_path / "whine.wav"]), narrow=True)
    assert strong_tones(condition.apply(tone(1000) + tone(6000), files[0])) == {1000, 2000}


def test_silent_noise_is_refused(tmp_path):
    soundfile.write(tmp_path / "hush.wav", np.zeros(9000), 16000)
    with pytest.raises(LipwiseError, match=r"hush\.wav: it holds no sound"):
        recorded_noise("hush", [tmp_path / "hush.wav"])
