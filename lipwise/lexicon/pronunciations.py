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
    "zero": ["Z IH R OW", "Z IY R OW"], "wi": ["W AY", "W IY"], "oled": ["OW L EH D"], "litre": ["L IY T ER"],
    "nas": ["N AE S", "N AE Z"], "gigahertz": ["G IH G AX HH ER T S"], "milliamp": ["M IH L IY AE M P"],
    "ensuite": ["AA N S W IY T"], "en": ["EH N", "AA N"], "aa": ["D AH B AX L EY"],
    "aaa": ["T R IH P AX L EY"], "hvac": ["EY CH V AE K"],
    "garage": ["G ER AA ZH", "G ER AA JH", "G AE R IH JH", "G EH R IH JH"],
    "would": ["W UH D", "W UH JH"], "could": ["K UH D", "K UH JH"], "um": ["AH M", "AA M", "AO M"],
}  # fmt: skip
_LETTERS = {
    "a": "EY", "b": "B IY", "c": "S IY", "d": "D IY", "e": "IY", "f": "EH F", "g": "JH IY", "h": "EY CH",
    "i": "AY", "j": "JH EY", "k": "K EY", "l": "EH L", "m": "EH M", "n": "EH N", "o": "OW", "p": "P IY",
    "q": "K Y UW", "r": "AA R", "s": "EH S", "t": "T IY", "u": "Y UW", "v": "V IY", "w": "D AH B AX L Y UW",
    "x": "EH K S", "y": "W AY", "z": "Z IY",
}  # fmt: skip
_ALSO_SPELT = frozenset(("aa", "aaa", "ai", "am", "ev", "hvac", "id", "ip", "led", "nas", "oled", "os", "pa"))
"""Words that are acronyms as well, even in lower case."""
_LONGEST_ACRONYM = 4
"""Letters, if they could also be read as a word."""
_NO_WORD = re.compile(
    r"[^aeiouy]+$|(?!s?[bcdfgkptv]h?[lrw]|s[cfhklmnpqtvw]|[bcdgkprtwz]h|[gkp]n|[bdfhnr]j|ts|m[cb]|ll|ps)[^aeiouy']{2}"
)
"""No vowel, or a start that words do not have."""
_DOTTED = re.compile(r"(?:[a-z]\.)+")
_PREFIXES = {"un": ("AH", "N"), "re": ("R", "IY"), "de": ("D", "IY")}
_OTHER_LETTERS = str.maketrans(
    {"\u00e6": "ae", "\u0153": "oe", "\u00f0": "th", "\u00fe": "th", "\u0131": "i", "\u014b": "ng"}
    | {"\u0259": "a", "\u02bb": "", "\u03bc": "mu", "\u03c0": "pi", "\u03b1": "alpha", "\u03b2": "beta"}
)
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


def _sound_out(words: Collection[str]) -> dict[str, Pronunciation]:
    import pycrfsuite

    tagger = pycrfsuite.Tagger()
    tagger.open(str(gruut_lang_en.get_lang_dir() / "g2p" / "model.crf"))
    labels = {word: tagger.tag(_letter_features(word)) for word in words}
    return {w: _phones(" ".join(b64decode(x).decode().replace("|", " ") for x in labels[w])) for w in words}


def _in_plain_letters(word: str) -> str | None:
    """None for a word outside the Latin alphabet."""
    plain = re.sub("[\u0300-\u036f_.-]", "", unicodedata.normalize("NFKD", word.casefold()))
    if not plain.isascii() and re.search("[a-z\u00c0-\u02af]|^.$", plain):
        # Unicode takes no stroke or hook off a letter, but names it.
        bases = [re.match("LATIN .*LETTER (.) WITH", unicodedata.name(letter, "")) for letter in plain]
        plain = "".join(base[1].lower() if base else old for base, old in zip(bases, plain, strict=True))
        plain = plain.translate(_OTHER_LETTERS)
    return plain if re.fullmatch("'*[a-z][a-z']*", plain) else None


def _with_s(phones: Pronunciation) -> Pronunciation:
    if phones[-1] in ("S", "Z", "SH", "ZH", "CH", "JH"):
        return (*phones, "IH", "Z")
    return (*phones, "S" if phones[-1] in ("P", "T", "K", "F", "TH") else "Z")


def _spell(letters: str) -> list[Pronunciation]:
    """Letter by letter. A last s may be a plural."""
    stem, apostrophe, _ = letters.replace(".", "").partition("'")
    phones = " ".join(_LETTERS[letter] for letter in stem)
    forms = [
        tuple(form.split()) for form in dict.fromkeys([phones, re.sub(r"\bZ IY", "Z EH D", phones)]) if form
    ]
    if apostrophe:
        return [_with_s(form) for form in forms] if letters.endswith("'s") else []
    plurals = _spell(stem[:-1] + "'s") if len(stem) > 2 and stem[-1] == "s" else []
    return forms + plurals


def _entries(words: Collection[str]) -> dict[str, list[Pronunciation]]:
    known = _look_up(words)
    for word in _ALSO_SAID.keys() & set(words):
        known[word] = [tuple(form.split()) for form in _ALSO_SAID[word]]
    for word in _ALSO_SPELT.intersection(words):
        known[word] += _spell(word)
    return dict(known)


def _cuts(word: str) -> list[tuple[str, str]]:
    """Where a word might be two, likeliest first: a plural, a prefix, then the most even halves."""
    cuts = [(word.removesuffix("s").removesuffix("'"), "s")] if len(word) > 3 and word[-1] == "s" else []
    cuts += [(word[:2], word[2:])] if word[:2] in _PREFIXES and len(word) > 5 else []
    cuts += [(word[0], word[1:])] if _NO_WORD.match(word) and len(word) > 3 else []
    places = sorted(range(3, min(len(word) - 2, 12)), key=lambda place: abs(2 * place - len(word)))
    return cuts + [(word[:place], word[place:]) for place in places]


def _from_parts(word: str, known: Mapping[str, list[Pronunciation]]) -> list[Pronunciation]:
    for head, tail in _cuts(word):
        if tail == "s":
            if head in known:
                return [_with_s(form) for form in known[head]]
        elif tail in known and (head in known or head in _PREFIXES):
            return [(_PREFIXES.get(head) or known[head][0]) + known[tail][0]]
    return []


def _guess(words: Collection[str]) -> dict[str, list[Pronunciation]]:
    """For words in plain letters that the dictionary may lack: by sound, by their parts and by letter."""
    known = _entries({*words, *(part for word in words for cut in _cuts(word) for part in cut)})
    bare = {
        word: re.sub("'(?!s$)", "", word) for word in words if word not in known
    }  # It reads an apostrophe as Z.
    sounds = _sound_out([letters for letters in bare.values() if re.search("[aeiouy]", letters)])
    guessed = {word: known[word] for word in words if word in known}
    for word in words:
        if word not in known:
            is_acronym = len(word.removesuffix("'s")) <= _LONGEST_ACRONYM or _NO_WORD.match(word)
            forms = [
                sounds.get(bare[word], ()),
                *_from_parts(word, known),
                *(_spell(word) if is_acronym else []),
            ]
            guessed[word] = (
                [form for form in forms if VOWELS.intersection(form)] or _spell(word) or _spell(bare[word])
            )
    return guessed


@cache
def _short_words() -> dict[str, str]:
    """One pass over the dictionary serves every acronym of a catalogue."""
    sql = "SELECT word, group_concat(phonemes) FROM word_phonemes WHERE length(word) <= 3 GROUP BY word"
    return dict(_query(sql))


def as_letters(word: str) -> str | None:
    """The word with stops, as u.s., if it might be an acronym and would otherwise not be spelt out."""
    if word in _ALSO_SPELT or word in _ALSO_SAID or word not in _short_words():
        return None
    return None if _spell(word)[0] in map(_phones, _short_words()[word].split(",")) else ".".join(word) + "."


def in_dictionary(word: str) -> bool:
    return bool(_entries([word]))


def guessed_words(words: Collection[str]) -> list[str]:
    """Those whose pronunciation comes from no dictionary."""
    known = _entries(words)
    return sorted(word for word in words if word not in known and not _DOTTED.fullmatch(word))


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
    known = _entries(words) | {word: _spell(word) for word in words if _DOTTED.fullmatch(word)}
    known |= own or {}
    if plain := {
        word: letters for word in words if word not in known and (letters := _in_plain_letters(word))
    }:
        guessed = _guess(set(plain.values()))
        known |= {word: guessed[letters] for word, letters in plain.items()}
    return {word: list(dict.fromkeys(known[word])) for word in words if known.get(word)}
