"""Piper's voices. What they have said is kept, since they never say it the same way twice."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from benchmarks.home_assistant.scenes import trimmed
from lipwise.media.stream import SAMPLE_RATE
from lipwise.numeric import Floats

VOICES = ("en_US-john-medium", "en_US-ljspeech-medium", "en_GB-cori-high")


@cache
def _voice(name: str, folder: Path) -> Any:
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession, SessionOptions
    from piper import PiperConfig, PiperVoice

    file = f"en/{name.replace('-', '/')}/{name}.onnx"
    for part in (file, f"{file}.json"):
        if not (folder / part).exists():
            hf_hub_download("rhasspy/piper-voices", part, local_dir=folder)
    options = SessionOptions()
    options.intra_op_num_threads = 1
    config = PiperConfig.from_dict(json.loads((folder / f"{file}.json").read_text()))
    return PiperVoice(session=InferenceSession(folder / file, options), config=config)


def speech(words: list[str], voice: str, folder: Path) -> Floats:
    if not (file := folder / voice / f"{'-'.join(words)}.npy").exists():
        # A stop after a spelt letter would end the sentence.
        text = " ".join(word.replace(".", "").upper() if "." in word else word for word in words)
        parts = list(_voice(voice, folder).synthesize(text))
        sound = np.concatenate([part.audio_float_array for part in parts])
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, trimmed(soxr.resample(0.5 * sound, parts[0].sample_rate, SAMPLE_RATE)))
    return np.load(file)
