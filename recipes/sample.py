"""Makes the synthetic speech of `lipwise demo`: the sample that it plays, and the page's television.

The voices are Piper's, trained on public-domain recordings. Piper is only run here, in an environment of its
own. Name `sample` or `television`:

    uv run --no-project --with piper-tts --with huggingface-hub --with av --with soxr recipes/sample.py sample
"""

import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soxr
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from piper import PiperVoice, SynthesisConfig

RATE = 16_000
ROOM_NOISE = 5e-4
"""Digital silence would stand for a muted microphone."""
DATA = Path(__file__).resolve().parents[1] / "lipwise/data"


class Script(NamedTuple):
    lines: list[tuple[str, str]]
    """A voice, and what it says."""
    lead_seconds: float
    pause_seconds: float
    bit_rate: int


SAMPLE = [
    ("ljspeech", "Turn on the kitchen light."),
    ("ljspeech", "Set a timer for ten minutes."),
    ("ljspeech", "I wonder what we should have for dinner."),
    ("ljspeech", "Play the next song."),
]
TELEVISION = [
    ("john", "Good evening. The old harbour bridge opened again this morning, after two years of repairs."),
    ("ljspeech", "Traders on both banks say that it could not have come soon enough."),
    (
        "john",
        "In the hills, a farmer has found a jar of silver coins while digging a new pond for her ducks.",
    ),
    ("ljspeech", "The county museum believes that they were buried about four hundred years ago."),
    ("john", "In football, the visitors scored twice in the second half, and held on to win."),
    ("ljspeech", "Tomorrow begins cold and bright, with showers spreading from the west by late afternoon."),
    ("john", "After the break, we meet the baker whose bread has people queueing around the corner."),
]
SCRIPTS = {"sample": Script(SAMPLE, 0.6, 1.4, 48_000), "television": Script(TELEVISION, 0.0, 0.2, 20_000)}


@cache
def load_voice(name: str) -> PiperVoice:
    file = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", f) for f in (file, f"{file}.json")))


def speak(script: Script) -> NDArray[np.float32]:
    # Without its random terms a voice says the same thing on every run.
    style = SynthesisConfig(length_scale=1.05, noise_scale=0.0, noise_w_scale=0.0)
    parts = [np.zeros(round(script.lead_seconds * RATE))]
    for name, sentence in script.lines:
        voice = load_voice(name)
        said = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(sentence, style)])
        parts += [0.5 * soxr.resample(said, voice.config.sample_rate, RATE)]
        parts += [np.zeros(round(script.pause_seconds * RATE))]
    speech = np.concatenate(parts)
    return (speech + np.random.default_rng(0).normal(0, ROOM_NOISE, len(speech))).astype(np.float32)


def main(name: str) -> None:
    script, out = SCRIPTS[name], DATA / f"{name}.opus"
    frame = av.AudioFrame.from_ndarray(speak(script)[None], format="flt", layout="mono")
    frame.sample_rate = RATE
    with av.open(str(out), "w", format="ogg") as container:
        container.metadata["title"] = f"Lipwise {name}: synthetic speech, no person's recording"
        container.metadata["comment"] = " ".join(f"Piper, {voice}: {text}" for voice, text in script.lines)
        stream = container.add_stream("libopus", rate=RATE, layout="mono", bit_rate=script.bit_rate)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    print(f"{out}: {frame.samples / RATE:.1f} s, {out.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main(*sys.argv[1:])
