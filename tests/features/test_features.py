import kaldi_native_fbank as kaldi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.fft import dctn

from lipwise.features import lips, mfcc
from lipwise.features.audio import AudioFrontEnd
from lipwise.features.deltas import ExponentialDelta
from lipwise.media.stream import MOUTH_SHAPE
from lipwise.products import affine

RNG = np.random.default_rng(0)
SOUND = (RNG.standard_normal(16000) * np.repeat(RNG.uniform(0.01, 0.3, 20), 800)).astype(np.float32)


def test_mfccs_match_kaldi():
    options = kaldi.MfccOptions()
    options.frame_opts.dither, options.use_energy, options.cepstral_lifter = 0, False, 0
    options.mel_opts.num_bins = mfcc.BANDS
    options.mel_opts.low_freq, options.mel_opts.high_freq = mfcc.LOWEST_HZ, mfcc.HIGHEST_HZ
    reference = kaldi.OnlineMfcc(options)
    reference.accept_waveform(16000, SOUND.tolist())
    expected = [reference.get_frame(i) for i in range(reference.num_frames_ready)]
    np.testing.assert_allclose(mfcc.cepstra(mfcc.MelSpectrum().push(SOUND), 13), expected, atol=2e-3)


@pytest.mark.parametrize("step", [0.01, 0.02, 0.04])
def test_exponential_delta_is_equation_6(step):
    frames, delta = RNG.standard_normal((200, 3)), ExponentialDelta(3, 0.12, step)
    found, weights = delta.push(frames), delta.alpha ** np.arange(1, delta.window + 1)
    for i in range(delta.window, len(frames)):
        past = frames[i - delta.window : i][::-1]
        np.testing.assert_allclose(found[i], frames[i] - weights @ past / weights.sum(), atol=1e-5)


def test_the_papers_alpha_follows_from_the_time_constant():
    assert ExponentialDelta(1, 0.12, 0.02).alpha == pytest.approx(0.85, abs=0.005)


@pytest.mark.parametrize("gain", [0.01, 3])
def test_input_level_changes_nothing_from_the_first_frame(gain):
    np.testing.assert_allclose(AudioFrontEnd().push(SOUND * gain), AudioFrontEnd().push(SOUND), atol=2e-3)


@given(st.lists(st.integers(0, len(SOUND)), max_size=12))
def test_frames_do_not_depend_on_chunking(cuts):
    front_end = AudioFrontEnd()
    pieces = [front_end.push(piece) for piece in np.split(SOUND, sorted(cuts))]
    np.testing.assert_array_equal(np.concatenate(pieces), AudioFrontEnd().push(SOUND))


@given(st.integers(0, 11), st.integers(1, 40), st.integers(1, 150))
def test_affine_is_a_matrix_product_that_rounds_each_row_alike(rows, inputs, outputs):
    x, w, b = (
        RNG.standard_normal(shape, np.float32) for shape in ((rows, inputs), (inputs, outputs), outputs)
    )
    whole = affine(x, w, b)
    np.testing.assert_allclose(whole, x @ w + b, atol=1e-4)
    for row in range(rows):
        np.testing.assert_array_equal(affine(x[row : row + 1], w, b)[0], whole[row])


def test_lip_statics_are_the_slowest_dcts_of_the_faded_crop():
    basis = lips.dct_basis_at(*lips.pixel_positions())
    crop = RNG.standard_normal(MOUTH_SHAPE)
    full = dctn(crop * basis[:, 0].reshape(MOUTH_SHAPE)) / 4
    np.testing.assert_allclose((crop.ravel() @ basis)[:3], [full[0, 0], full[1, 0], full[0, 1]], atol=1e-6)


@pytest.mark.parametrize("fps", [15, 30, 60])
def test_lip_frames_hold_across_frame_rates(fps):
    def frames(rate):
        times, front_end = np.arange(0, 48000, 16000 / rate).astype(int), lips.LipFrontEnd(320)
        statics = np.sin(2 * np.pi * 1.5 * times / 16000)[:, None].repeat(lips.STATICS, 1)
        front_end.add(times, statics.astype(np.float32), np.ones(len(times), np.float32))
        return front_end.advance(140)[0]

    assert np.abs(frames(fps) - frames(25)).mean() < 0.04
