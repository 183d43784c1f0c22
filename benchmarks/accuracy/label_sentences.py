"""Makes sentences.tsv: short sentences in `librispeech/voices-test.tsv`, model-labelled by wav2vec 2.0.

That list has no text, and no Lipwise model trains on it. This needs `torch` and `transformers`.
"""

import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from lipwise.evaluation.references import read_references
from lipwise.media.files import read_sound
from lipwise.media.stream import Seconds, to_seconds

SENTENCES = Path(__file__).with_name("sentences.tsv")
_LABELLER = "facebook/wav2vec2-base-960h"
_FRAME: Seconds = 0.02
_PAUSE: Seconds = 0.36
_LONGEST_FILE: Seconds = 6.5


def _sentences(corpora: Path) -> Iterator[tuple[str, Seconds, Seconds, str]]:
    import torch
    from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

    processor, model = Wav2Vec2Processor.from_pretrained(_LABELLER), Wav2Vec2ForCTC.from_pretrained(_LABELLER)
    for reference in read_references(corpora / "librispeech/voices-test.tsv"):
        sound = read_sound(reference.path)
        if (length := to_seconds(len(sound))) > _LONGEST_FILE:
            continue
        with torch.no_grad():
            logits = model(processor(sound, sampling_rate=16000, return_tensors="pt").input_values).logits[0]
        sureness, letters = logits.softmax(dim=1).max(dim=1)
        words = processor.tokenizer.decode(letters, output_word_offsets=True).word_offsets
        starts, ends = (
            np.array([word[side] for word in words]) * _FRAME for side in ("start_offset", "end_offset")
        )
        breaks = [0, *(1 + np.flatnonzero(starts[1:] - ends[:-1] > _PAUSE)), len(words)]
        times = [0, *((starts[i] + ends[i - 1]) / 2 for i in breaks[1:-1]), length]
        for (first, last), (start, end) in zip(pairwise(breaks), pairwise(times), strict=True):
            spoken = slice(round(start / _FRAME), round(end / _FRAME))
            if 3 <= last - first <= 8 and sureness[spoken].min() > 0.45:
                yield reference.name, start, end, " ".join(word["word"].lower() for word in words[first:last])


if __name__ == "__main__":
    rows = (
        f"{name}\t{start:.2f}\t{end:.2f}\t{text}\n"
        for name, start, end, text in _sentences(Path(sys.argv[1]))
    )
    SENTENCES.write_text("path\tstart\tend\ttext\n" + "".join(rows))
