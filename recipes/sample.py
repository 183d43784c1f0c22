"""Makes lipwise/data/sample.opus, the synthetic speech that `lipwise demo` plays with no microphone.

The voice is Piper's en_US-ljspeech-medium, trained on the public-domain LJ Speech recordings. Piper is
only run here, in an environment of its own:

    uv run --no-project --with piper-tts --with huggingface-hub --with av --with soxr recipes/sample.py
"""

from pathlib import Path

import av
import numpy as np
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SENTENCES = [
    "Turn on the kitchen light.",
    "Set a timer for ten minutes.",
    "I wonder what we should have for dinner.",
    "Play the next song.",
]
RATE = 16_000
LEAD_SECONDS, PAUSE_SECONDS = 0.6, 1.4
ROOM_NOISE = 5e-4
"""Digital silence would stand for a muted microphone."""
OUT = Path(__file__).resolve().parents[1] / "lipwise/data/sample.opus"


def speak():
    model, settings = (hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json"))
    voice = PiperVoice.load(model, settings)
    # Without its random terms the voice says the same thing on every run.
    style = SynthesisConfig(length_scale=1.05, noise_scale=0.0, noise_w_scale=0.0)
    parts = [np.zeros(round(LEAD_SECONDS * RATE))]
    for sentence in SENTENCES:
        said = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(sentence, style)])
        parts += [0.5 * soxr.resample(said, voice.config.sample_rate, RATE)]
        parts += [np.zeros(round(PAUSE_SECONDS * RATE))]
    speech = np.concatenate(parts)
    return (speech + np.random.default_rng(0).normal(0, ROOM_NOISE, len(speech))).astype(np.float32)


def main():
    frame = av.AudioFrame.from_ndarray(speak()[None], format="flt", layout="mono")
    frame.sample_rate = RATE
    with av.open(str(OUT), "w", format="ogg") as container:
        container.metadata["title"] = "Lipwise sample: synthetic speech, no person's recording"
        container.metadata["comment"] = f"Piper voice en_US-ljspeech-medium. {' '.join(SENTENCES)}"
        stream = container.add_stream("libopus", rate=RATE, layout="mono", bit_rate=48_000)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    print(f"{OUT}: {frame.samples / RATE:.1f} s, {OUT.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
