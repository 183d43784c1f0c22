import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import correlate, lfilter
from sklearn.metrics import roc_curve

from lipwise.corpus.augment import NoiseMaker
from lipwise.corpus.manifest import read_manifest
from lipwise.errors import LipwiseError
from lipwise.events import Speaker
from lipwise.media.files import read_sound
from lipwise.models import storage
from lipwise.models.voices import BUNDLED, DEFAULT_THRESHOLD, Verifier, VoiceModel, Voiceprint
from lipwise.models.voices.network import LAYERS, _convolve
from lipwise.models.voices.scores import Cosines, against_rivals, contrasts
from lipwise.training.voices import background as training
from lipwise.training.voices.cohort import fit_cohort, hear_speaker
from lipwise.training.voices.detection import det_curve, equal_error_rate
from lipwise.training.voices.trials import Comparisons, Encoded, read_protocol, verification_trials

RATE = 16_000
VOWELS = np.array(
    [[730, 1090, 2440, 3400], [270, 2290, 3010, 3700], [300, 870, 2240, 3300], [530, 1840, 2480, 3500]]
)
TALKERS = {"low": (95, 0.92), "high": (230, 1.2), "middle": (150, 1.05)}


def talk(pitch, scale, seconds, seed=0):
    """Vowels with short pauses, from a buzz at `pitch` through a vocal tract of size 1 / `scale`."""
    rng = np.random.default_rng(seed)
    syllables = []
    for _ in range(round(seconds * 4)):
        cycles = np.cumsum(pitch * np.linspace(*rng.uniform(0.92, 1.08, 2), 3200) / RATE)
        sound = cycles % 1 - 0.5
        for hertz in scale * VOWELS[rng.integers(len(VOWELS))]:
            sound = lfilter([1], [1, -1.96 * np.cos(2 * np.pi * hertz / RATE), 0.98**2], sound)
        syllables += [0.1 * sound / sound.std() * np.hanning(len(sound)), np.zeros(800)]
    sound = np.concatenate(syllables)
    return (sound + 1e-4 * rng.standard_normal(len(sound))).astype(np.float32)


@pytest.fixture(scope="module")
def model():
    return VoiceModel.load()


@pytest.fixture(scope="module")
def prints(model):
    return {name: model.enroll([talk(*TALKERS[name], 10)]) for name in ("low", "high")}


@pytest.fixture(scope="module")
def verifier(model, prints):
    return Verifier(model, prints)


def verdict(verifier, *chunks):
    listener = verifier.listen()
    for chunk in chunks:
        listener.push(chunk)
    return listener.verdict()


@pytest.mark.parametrize("name", ["low", "high"])
def test_names_the_talker(verifier, name):
    result = verdict(verifier, talk(*TALKERS[name], 3, seed=1))
    assert result.speaker == Speaker(name, result.scores[name])
    assert [other for other, score in result.scores.items() if score >= DEFAULT_THRESHOLD] == [name]


def test_below_the_threshold_is_unknown(model, prints):
    sound = talk(*TALKERS["low"], 3, seed=1)
    result = verdict(Verifier(model, prints, threshold=99), sound)
    assert result.speaker == Speaker(None, result.scores["low"], "unknown voice")
    assert verdict(Verifier(model, {}), sound).speaker == Speaker(None, None, "unknown voice")


@settings(max_examples=8)
@given(cuts=st.lists(st.integers(0, 7 * RATE), max_size=12))
def test_any_chunking_gives_the_same_verdict(verifier, cuts):
    sound = talk(*TALKERS["low"], 7, seed=2)
    assert verdict(verifier, *np.split(sound, sorted(cuts))) == verdict(verifier, sound)


def test_an_early_verdict_changes_nothing(verifier):
    sound, listener = talk(*TALKERS["low"], 3), verifier.listen()
    listener.push(sound[:RATE])
    listener.verdict()
    listener.push(sound[RATE:])
    assert listener.verdict() == verdict(verifier, sound)


def test_gain_changes_nothing(verifier):
    sound = talk(*TALKERS["high"], 3, seed=3)
    assert verdict(verifier, sound / 64).scores == pytest.approx(verdict(verifier, sound).scores, abs=0.02)


def test_memory_does_not_grow(verifier):
    sound, listener = talk(*TALKERS["low"], 6), verifier.listen()
    listener.push(sound)
    tracemalloc.start()
    for _ in range(10):
        listener.push(sound)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < sound.nbytes


@pytest.mark.parametrize(
    "sound",
    [
        np.zeros(0),
        np.zeros(3 * RATE),
        np.full(RATE, np.nan),
        np.random.default_rng(0).normal(0, 0.1, 8 * RATE),
        0.5 * np.sin(np.arange(2 * RATE) * 0.2),
        np.pad(talk(*TALKERS["low"], 0.25), RATE),
    ],
    ids=["empty", "silence", "NaN", "hiss", "tone", "syllable"],
)
def test_too_little_speech(model, verifier, sound):
    result = verdict(verifier, sound)
    assert (result.speaker, result.scores) == (Speaker(None, None, "too little speech"), {})
    with pytest.raises(LipwiseError, match="too little speech"):
        model.enroll([sound])


def test_a_voiceprint_survives_storage_and_does_not_grow(model, prints, verifier, tmp_path):
    storage.save(tmp_path, {}, prints["low"].arrays())
    stored = Voiceprint.from_arrays(storage.load(tmp_path, dict)[1])
    sound = talk(*TALKERS["low"], 2, seed=4)
    assert verdict(Verifier(model, prints | {"low": stored}), sound) == verdict(verifier, sound)
    longer = model.enroll([sound] * 10).arrays()
    assert [a.shape for a in longer.values()] == [a.shape for a in stored.arrays().values()]
    with pytest.raises(LipwiseError, match="incomplete"):
        Voiceprint.from_arrays({})


def test_a_voiceprint_of_another_model_is_refused(model, prints):
    with pytest.raises(LipwiseError, match=r"high: .* another voice model"):
        Verifier(model, prints | {"high": replace(prints["high"], model_checksum="0" * 64)})


def test_enrolling_twice_does_not_lock_a_person_out(model, prints):
    twice = Verifier(model, {"at home": prints["low"], "at work": prints["low"]})
    assert verdict(twice, talk(*TALKERS["low"], 3, seed=1)).speaker.name == "at home"


@given(st.lists(st.integers(-20, 40), min_size=1, max_size=50, unique=True))
def test_rivals_keep_the_order_and_pass_one_at_most(quarters):
    scores = np.array([quarters]) / 4
    lowered = against_rivals(scores, 2.5)
    assert (np.argsort(lowered) == np.argsort(scores)).all()
    assert (lowered >= 2.5).sum() == (scores >= 2.5).any()
    assert against_rivals(scores[:, :1], 2.5) == scores[0, 0]


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=12), st.lists(st.integers(-9, 9), min_size=7))
def test_a_neighbourhood_is_the_second_to_seventh_nearest_of_the_other_voices(enrolled, cohort):
    others = (enrolled[:place] + enrolled[place + 1 :] + cohort for place in range(len(enrolled)))
    found = Cosines(np.array([enrolled]), np.array([cohort])).neighbourhoods()
    assert found[0] == pytest.approx([np.mean(sorted(each)[-7:-1]) for each in others])


@pytest.mark.parametrize("count", [5, 20])
def test_a_likeness_that_the_enrolled_share_names_no_one_but_a_second_profile_does_no_harm(count):
    def best(*cosines):
        return contrasts(
            Cosines(np.array([cosines]), np.linspace(-0.1, 0.1, 99)[None]), np.array([0.1])
        ).max()

    assert best(*np.linspace(0.25, 0.3, count)) < 1.5 < best(0.3)
    assert best(0.3, 0.29, *np.zeros(count)) == pytest.approx(best(0.3), rel=0.03)


def test_voiceprints_outlast_a_new_cohort(model, prints, tmp_path):
    rng, noises = np.random.default_rng(0), NoiseMaker([talk(*TALKERS["middle"], 4)])
    voices = rng.uniform([80, 0.85], [260, 1.25], (10, 2))
    fit_cohort(model, [hear_speaker(model.encoder, [talk(*v, 2)], noises, rng) for v in voices]).save(
        tmp_path
    )
    refitted = VoiceModel.load(tmp_path)
    assert len(refitted.members) == 10
    scores = verdict(Verifier(refitted, prints), talk(*TALKERS["low"], 3, seed=1)).scores
    assert scores["low"] > scores["high"]


def test_a_voice_model_of_format_1_opens_and_names(tmp_path):
    description, arrays, _ = storage.load(BUNDLED, dict, "voice model")
    arrays = {name: array for name, array in arrays.items() if not name.endswith(("directions", "shrinks"))}
    old = {"speakers": 294, "candidates": description["candidates"], "calibration": {"scale": 1.3}}
    storage.save(tmp_path, old, arrays, "voice model")
    envelope = json.loads((file := tmp_path / storage.DESCRIPTION_FILE).read_text())
    file.write_text(json.dumps({"format_version": 1, "checksum": envelope["checksum"], "description": old}))
    model = VoiceModel.load(tmp_path)
    assert model.checksum == envelope["checksum"]
    verifier = Verifier(model, {"low": model.enroll([talk(*TALKERS["low"], 8)])})
    assert verdict(verifier, talk(*TALKERS["low"], 3, seed=1)).speaker.name == "low"


@pytest.mark.parametrize("layer", LAYERS[:3])
def test_convolution_matches_scipy(layer):
    rng = np.random.default_rng(0)
    maps = rng.standard_normal((layer.channels, 8, 7), np.float32)
    kernels = rng.standard_normal((layer.channels, layer.size, layer.size, layer.channels), np.float32)
    bias = rng.standard_normal(layer.channels, np.float32)
    padded = np.pad(maps, [(0, 0)] + [(layer.size // 2,) * 2] * 2)
    full = np.array([correlate(padded, kernel.T, "valid")[0] for kernel in kernels]) + bias[:, None, None]
    expected = np.maximum(full, 0)[:, :: layer.stride[1], :: layer.stride[0]] + (
        maps if layer.residual else 0
    )
    assert _convolve(maps, layer, kernels.reshape(layer.channels, -1), bias) == pytest.approx(
        expected, abs=1e-3
    )


def test_equal_error_rate():
    assert equal_error_rate([2, 3], [0, 1]) == 0
    assert equal_error_rate([0, 1], [2, 3]) == 1
    assert equal_error_rate([1, 1], [1, 1, 1]) == 0.5
    assert equal_error_rate([-np.inf, 5, 6, 7], [-np.inf, 0, 1, 5.5]) == 0.25
    true, impostor = np.random.default_rng(0).standard_normal((2, 50_000)) + np.array([[2], [0]])
    assert equal_error_rate(true, impostor) == pytest.approx(0.1587, abs=0.005)
    with pytest.raises(LipwiseError, match="true and impostor"):
        equal_error_rate([1], [])


def test_det_curve_matches_scikit_learn():
    true, impostor = np.random.default_rng(0).integers(20, size=(2, 60))
    accepts, hits, _ = roc_curve([1] * 60 + [0] * 60, np.append(true, impostor), drop_intermediate=False)
    curve = det_curve(true, impostor)
    assert curve.false_accepts[::-1] == pytest.approx(accepts)
    assert curve.misses[::-1] == pytest.approx(1 - hits)


def write_manifest(path, recordings):
    for number, (_, sound) in enumerate(recordings):
        soundfile.write(path.with_suffix(f".{number}.wav"), sound, RATE)
    rows = [f"{path.stem}.{number}.wav\t{name}\n" for number, (name, _) in enumerate(recordings)]
    path.write_text("path\tspeaker\n" + "".join(rows))
    return path


def test_trials_follow_the_protocol(tmp_path):
    known = [(name, talk(*TALKERS[name], 12)) for name in ("low", "high", "low")]
    tests = [(name, talk(*voice, 4, seed=5)) for name, voice in TALKERS.items()] + [("low", np.zeros(RATE))]
    manifests = write_manifest(tmp_path / "enrol.tsv", known), write_manifest(tmp_path / "test.tsv", tests)
    protocol = read_protocol(*manifests)
    assert [len(sound) / RATE for sound in protocol.enrolments["low"]] == [12, 8]
    assert [len(sound) / RATE for _, sound in protocol.tests] == [3, 3, 3, 1]
    trials = verification_trials(*manifests)
    assert (len(trials.true_scores), len(trials.impostor_scores)) == (3, 5)
    assert trials.misses(DEFAULT_THRESHOLD) == pytest.approx(1 / 3)


def test_a_background_model_is_fitted_calibrated_and_saved(model, tmp_path, monkeypatch):
    # The bundled network stands in for a trained one, so that this needs no PyTorch.
    monkeypatch.setattr(training, "_fit_network", lambda *_: model.encoder.network)
    monkeypatch.setattr(training, "COMPONENTS", 16)
    voices = np.random.default_rng(0).uniform([80, 0.85], [260, 1.25], (20, 2))
    speakers = {str(n): [talk(*voice, 2, seed=n)] for n, voice in enumerate(voices)}
    training.fit_background(speakers).save(tmp_path)
    own = VoiceModel.load(tmp_path)
    verifier = Verifier(own, {name: own.enroll([talk(*voice, 8)]) for name, voice in TALKERS.items()})
    scores = verdict(verifier, talk(*TALKERS["middle"], 3, seed=9)).scores
    assert max(scores, key=scores.get) == "middle"
    assert own.checksum != model.checksum
    with pytest.raises(LipwiseError, match="needs 20 speakers"):
        training.fit_background(speakers | {"0": []})


def test_the_bundled_model_is_small():
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 4e6


def test_real_voices(shared, model):
    lists = shared / "corpora/grid"
    protocol = read_protocol(lists / "s1-enroll.tsv", lists / "s1-dev.tsv", lists / "others.tsv")
    alone = Comparisons(Encoded.of(protocol, model), model).alone()
    assert alone.equal_error_rate < 0.03
    assert alone.misses(DEFAULT_THRESHOLD) < 0.15
    assert alone.false_accepts(DEFAULT_THRESHOLD) < 0.03


def test_strangers_at_the_same_microphone_are_seldom_named(shared, model):
    files = {}
    for row in read_manifest(shared / "corpora/an4/dev.tsv", ["speaker"]):
        files.setdefault(row.speaker, []).append(read_sound(row.path))
    enrolled = {name: model.enroll(files[name][:8]) for name in list(files)[::2]}
    verifier = Verifier(model, enrolled)
    names = [
        (name, verdict(verifier, sound).speaker.name) for name, own in files.items() for sound in own[8:]
    ]
    assert sum(said not in (None, name) for name, said in names) <= 1
    assert np.mean([said == name for name, said in names if name in enrolled]) >= 0.7
