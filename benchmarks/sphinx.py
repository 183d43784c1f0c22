"""PocketSphinx 5 with its stock English model, set up to do its best on a JSGF grammar."""

import io
from collections.abc import Iterator
from pathlib import Path

from pocketsphinx import Decoder, Segmenter


def open_decoder(grammar: str | Path, **settings: float) -> Decoder:
    """With the lattice pass on, or the default beams, it often returns nothing for a grammar."""
    beams = {"beam": 1e-80, "wbeam": 1e-60, "pbeam": 1e-80}
    return Decoder(jsgf=str(grammar), bestpath=False, loglevel="FATAL", **beams | settings)


def decode(decoder: Decoder, pcm: bytes) -> str:
    """The words in one utterance of 16-bit samples at 16 kHz. If no sentence ends, the best part of one."""
    decoder.reinit_feat()  # Or its noise estimate would depend on the files that came before.
    decoder.start_utt()
    decoder.process_raw(pcm, full_utt=True)
    unfinished = decoder.hyp()
    decoder.end_utt()
    best = decoder.hyp() or unfinished
    return best.hypstr if best else ""


def utterances(pcm: bytes) -> Iterator[bytes]:
    """A long recording, cut by PocketSphinx's own voice detector."""
    return (segment.pcm for segment in Segmenter().segment(io.BytesIO(pcm)))
