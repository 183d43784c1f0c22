"""English words as ARPAbet phones: the user's entries, then the dictionary, then letter-to-sound."""

# ruff: noqa: RUF001 (the look-alike letters are IPA)

import json
import re
import sqlite3
import unicodedata
from base64 import b64decode, b64encode
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from functools import cache

import gruut_lang_en

from lipwise.errors import LipwiseError

Pronunciation = tuple[str, ...]

_FROM_IPA = {
    "ɑ": "AA", "æ": "AE", "ʌ": "AH", "ɔ": "AO", "aʊ": "AW", "ə": "AX", "aɪ": "AY", "b": "B", "t͡ʃ": "CH",
    "d": "D", "ð": "DH", "ɛ": "EH", "ɚ": "ER", "eɪ": "EY", "f": "F", "ɡ": "G", "h": "HH", "ɪ": "IH",
    "i": "IY", "d͡ʒ": "JH", "k": "K", "l": "L", "m": "M", "n": "N", "ŋ": "NG", "oʊ": "OW", "ɔɪ": "OY",
    "p": "P", "ɹ": "R", "s": "S", "ʃ": "SH", "t": "T", "θ": "TH", "ʊ": "UH", "u": "UW", "v": "V", "w": "W",
    "j": "Y", "z": "Z", "ʒ": "ZH",
}  # fmt: skip
PHONES = tuple(_FROM_IPA.values())
VOWELS = frozenset(phone for phone in PHONES if phone[0] in "AEIOU")

# Common forms that the dictionary lacks.
_ALSO_SAID = {
    "a": ["AX", "EY"], "an": ["AE N", "AX N"], "and": ["AE N D", "AX N D", "AX N"], "at": ["AE T", "AX T"],
    "again": ["AX G EH N", "AX G EY N"], "can": ["K AE N", "K AX N"], "for": ["F AO R", "F ER"],
    "of": ["AH V", "AX V"], "on": ["AA N", "AO N"], "some": ["S AH M", "S AX M"],
    "the": ["DH AX", "DH IY"], "to": ["T UW", "T AX"], "tv": ["T IY V IY"],
    "twenty": ["T W EH N T IY", "T W EH N IY"], "with": ["W IH DH", "W IH TH"], "z": ["Z IY", "Z EH D"],
    "zero": ["Z IH R OW", "Z IY R OW"],
}  # fmt: skip
_LETTERS_IN_VIEW = 3
_ROWS, _PAGE = 128_877, 256


def _phones(ipa: str) -> Pronunciation:
    return tuple(_FROM_IPA[symbol] for symbol in re.sub("[ˈˌ_]", "", ipa).split())


def _query(sql: str, *lists: Iterable[int | str]) -> list[tuple[str, str]]:
    address = (gruut_lang_en.get_lang_dir() / "lexicon.db").as_uri() + "?immutable=1"
    with closing(sqlite3.connect(address, uri=True)) as dictionary:
        return dictionary.execute(sql, [json.dumps(list(items)) for items in lists]).fetchall()


@cache
def _guide_words() -> list[str]:
    """The last word of each page. The dictionary has no index, but its rows are in order."""
    sql = "SELECT word, phonemes FROM word_phonemes WHERE id IN (SELECT value FROM json_each(?))"
    return [word for word, _ in _query(sql, range(_PAGE, _ROWS, _PAGE))]


def _look_up(words: Collection[str]) -> dict[str, list[Pronunciation]]:
    filed = [word.replace(".", "") for word in words]
    pages = {find(_guide_words(), word) for word in filed for find in (bisect_left, bisect_right)}
    sql = f"""SELECT word, phonemes FROM json_each(?) AS page CROSS JOIN word_phonemes AS entry
        ON entry.id > page.value * {_PAGE} AND entry.id <= (page.value + 1) * {_PAGE}
        WHERE word IN (SELECT value FROM json_each(?))"""
    found = defaultdict(list)
    for word, ipa in _query(sql, sorted(pages), words):
        found[word].append(_phones(ipa))
    return found


def _letter_features(word: str) -> list[dict[str, str | float]]:
    """What the letter-to-sound model was trained on."""
    letters = [b64encode(letter.encode()).decode() for letter in word]
    rows: list[dict[str, str | float]] = [{"bias": 1.0} for _ in letters]
    for i, row in enumerate(rows):
        for j in range(max(0, i - _LETTERS_IN_VIEW), min(len(word), i + _LETTERS_IN_VIEW + 1)):
            row["grapheme" if i == j else f"grapheme{j - i:+d}"] = letters[j]
    rows[0]["begin"] = rows[-1]["end"] = 1.0
    return rows


def _sound_out(words: Collection[str]) -> dict[str, list[Pronunciation]]:
    """Words outside the Latin alphabet are left out."""
    import pycrfsuite

    tagger = pycrfsuite.Tagger()
    tagger.open(str(gruut_lang_en.get_lang_dir() / "g2p" / "model.crf"))
    guessed = {}
    for word in words:
        plain = re.sub("[\u0300-\u036f_.-]", "", unicodedata.normalize("NFKD", word.casefold()))
        if re.fullmatch("[a-z']+", plain):
            labels = tagger.tag(_letter_features(plain))
            if phones := _phones(" ".join(b64decode(label).decode().replace("|", " ") for label in labels)):
                guessed[word] = [phones]
    return guessed


def parse_entry(word: str, written: str) -> Pronunciation:
    """ARPAbet in any letter case. Stress digits are allowed, and AH0 is AX."""
    phones = tuple(re.sub("[012]", "", written.upper().replace("AH0", "AX")).split())
    if not phones or not set(phones) <= set(PHONES):
        raise LipwiseError(f"pronunciation of {word!r}: {written!r} must be made of {' '.join(PHONES)}")
    return phones


def without_silent_r(phones: Pronunciation) -> Pronunciation:
    """As said in accents that sound an r only before a vowel."""
    said: list[str] = []
    for phone, following in zip(phones, (*phones[1:], ""), strict=True):
        if phone != "R" or following in VOWELS:
            said.append("AX" if phone == "ER" and not following and said else phone)
    return tuple(said) or phones


def pronounce(
    words: Collection[str], own: Mapping[str, list[Pronunciation]] | None = None
) -> dict[str, list[Pronunciation]]:
    """Each word's pronunciations. A word that cannot be sounded out is absent."""
    known = _look_up(words)
    for word in _ALSO_SAID.keys() & set(words):
        known[word] = [tuple(form.split()) for form in _ALSO_SAID[word]]
    known |= own or {}
    if unknown := [word for word in words if word not in known]:
        known |= _sound_out(unknown)
    return {word: list(dict.fromkeys(known[word])) for word in words if word in known}
