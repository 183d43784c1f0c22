"""The training lists, decoded and aligned phone by phone with a flat-start Gaussian model."""

import csv
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from lipwise.corpus.manifest import read_manifest
from lipwise.decoding.alignment import align
from lipwise.decoding.graph import PAUSE, sentence_graph
from lipwise.features.audio import AudioFrontEnd
from lipwise.features.mfcc import HOP
from lipwise.lexicon.pronunciations import PHONES, pronounce
from lipwise.media.files import read_sound
from lipwise.models.units import WORD_EDGE, PhoneUnits
from lipwise.numeric import Ints
from lipwise.training.acoustic.flat_start import Transcribed, flat_start
from recipes.english.label_strangers import STRANGERS

HELD_OUT_ONE_IN = {"librispeech": 31, "an4": 15, "commands": 12, "accents": 12}
ALIGNED_STEP = 2 * HOP
LEAST_EXAMPLES = 200
"""A phone's half gets a state of its own for each neighbour that it has this often."""


@dataclass
class Recording:
    corpus: str
    speaker: str
    words: tuple[str, ...]
    sound: np.ndarray
    """int16, to halve the memory."""
    held_out: bool
    """Its speaker is kept for calibration."""
    starts: np.ndarray | None = None
    """The first sample of each aligned piece, then the last piece's end."""
    pieces: np.ndarray | None = None
    """(pieces, 3): half, phone and neighbour. Silence has -1 for its phone."""

    def samples(self, start=0, end=None):
        return self.sound[start:end].astype(np.float32) / 32768


def _read_16_bits(path: Path) -> Ints:
    return (np.clip(read_sound(path), -1, 1) * 32767).astype(np.int16)


def read_lists(corpora: Path) -> list[Recording]:
    recordings = []
    for corpus, one_in in HELD_OUT_ONE_IN.items():
        rows = read_manifest(corpora / corpus / "train.tsv", ["path", "speaker", "text"])
        sounds = Parallel(-1)(delayed(_read_16_bits)(row.path) for row in tqdm(rows, corpus))
        recordings += [
            Recording(corpus, row.speaker, row.words, sound, is_held_out(row.speaker, one_in))
            for row, sound in zip(rows, sounds, strict=True)
        ]
    return recordings


def read_strangers(corpora: Path) -> list[Recording]:
    """One recording of each of many readers, for calibration alone."""
    with STRANGERS.open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    return [
        Recording(
            "strangers",
            row["speaker"],
            tuple(row["text"].split()),
            _read_16_bits(corpora / "librispeech" / row["path"]),
            True,
        )
        for row in rows
    ]


def is_held_out(speaker: str, one_in: int) -> bool:
    return zlib.crc32(speaker.encode()) % one_in == 0


def align_phones(recordings: list[Recording]) -> list[Recording]:
    """Those that could be aligned, with their pieces filled in."""
    states = 1 + 2 * len(PHONES)
    halves = np.arange(1, states).reshape(-1, 2).T[:, :, None].repeat(WORD_EDGE + 1, axis=2)
    units = PhoneUnits(halves, np.zeros(states, bool))
    forms = pronounce({word for recording in recordings for word in recording.words})
    chains = {word: [units.chain(form) for form in forms[word]] for word in forms}
    recordings = [r for r in recordings if r.words and all(word in chains for word in r.words)]

    def transcribed(recording):
        frames = AudioFrontEnd().push(recording.samples())[::2].copy()
        return Transcribed(frames, sentence_graph(recording.words, chains, units.skippable))

    read = sorted((r for r in recordings if r.corpus == "librispeech"), key=lambda r: len(r.sound))
    others = [r for r in recordings if r.corpus != "librispeech"]
    scorer, _ = flat_start([transcribed(r) for r in read[:800] + others[::4]], states)
    for recording in tqdm(recordings, "aligning"):
        utterance = transcribed(recording)
        graph = utterance.graph
        if (cells := align(graph, scorer.scores(utterance.frames))) is None:
            continue
        changes = np.flatnonzero(np.diff(cells, prepend=-1))
        cells = cells[changes]
        phone, half = np.divmod(graph.state[cells] - 1, 2)
        at_edge = np.where(half == 0, np.isin(cells, graph.entry_cell), graph.exit[cells] >= 0)
        neighbour = np.where(at_edge, WORD_EDGE, np.where(half == 0, np.roll(phone, 1), np.roll(phone, -1)))
        pieces = np.stack([half, phone, neighbour], axis=1)
        pieces[graph.word[cells] == PAUSE] = (0, -1, WORD_EDGE)
        recording.starts, recording.pieces = np.append(changes * ALIGNED_STEP, len(recording.sound)), pieces
    return [recording for recording in recordings if recording.pieces is not None]


def tie_states(recordings: list[Recording]) -> PhoneUnits:
    counts = np.zeros((2, len(PHONES), WORD_EDGE + 1))
    for recording in recordings:
        np.add.at(counts, tuple(recording.pieces[recording.pieces[:, 1] >= 0].T), 1)
    # A word's edge always has its own state: the search and the loss tell words apart by it.
    counts[:, :, WORD_EDGE] = np.inf
    places = np.arange(counts.size).reshape(counts.shape)
    shared = np.take_along_axis(places, counts.argmin(axis=2)[..., None], axis=2)
    kept, numbers = np.unique(np.where(counts >= LEAST_EXAMPLES, places, shared), return_inverse=True)
    return PhoneUnits(1 + numbers.reshape(counts.shape), np.append(False, kept >= counts[0].size))


def piece_states(units: PhoneUnits, pieces: np.ndarray) -> np.ndarray:
    return np.where(pieces[:, 1] < 0, 0, units.halves[tuple(pieces.T)])
