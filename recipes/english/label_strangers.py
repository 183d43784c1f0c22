"""Makes strangers.tsv: the words of the readers in `voices-background.tsv` whom `train.tsv` lacks.

They are model-labelled, by wav2vec 2.0. This needs `torch` and `transformers`.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from lipwise.corpus.manifest import read_manifest
from lipwise.media.files import read_sound
from lipwise.media.stream import SAMPLE_RATE

STRANGERS = Path(__file__).with_name("strangers.tsv")
_LABELLER = "facebook/wav2vec2-base-960h"


def _lines(folder: Path) -> Iterator[str]:
    from transformers import pipeline

    label = pipeline("automatic-speech-recognition", _LABELLER)
    known = {row.speaker for row in read_manifest(folder / "train.tsv", ["speaker"])}
    for row in read_manifest(folder / "voices-background.tsv", ["path", "speaker"]):
        if row.speaker not in known:
            text = label({"raw": read_sound(row.path), "sampling_rate": SAMPLE_RATE})["text"].lower()
            yield f"{row.path.relative_to(folder)}\t{row.speaker}\t{text}\n"


if __name__ == "__main__":
    STRANGERS.write_text(
        "path\tspeaker\ttext\n" + "".join(_lines(Path(sys.argv[1]).resolve() / "librispeech"))
    )
