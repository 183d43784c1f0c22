import re
import unicodedata
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipwise.corpus.manifest import Row, read_manifest
from lipwise.errors import LipwiseError
from lipwise.text import normalise_words, read_text

CLEAN = "path\tspeaker\ttext\nclips/a 1.wav\tZoë\tturn on the café light\nb.wav\t007\ti'd like 2\n"


def read(folder, text, columns=("path", "speaker", "text"), encoding="utf-8"):
    (folder / "list.csv").write_bytes(text.encode(encoding))
    return read_manifest(folder / "list.csv", columns)


def test_rows(tmp_path):
    assert read(tmp_path, CLEAN) == [
        Row(tmp_path / "clips" / "a 1.wav", "Zoë", ("turn", "on", "the", "café", "light"), None, {}, 2),
        Row(tmp_path / "b.wav", "007", ("i'd", "like", "2"), None, {}, 3),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\t", ";").replace("\n", "\r\n"),
        CLEAN.replace("\t", ", ").replace("\n", "\r"),
        re.sub(r"[^\t\n]+", r'"\g<0>" ', CLEAN).replace(" \t", ","),
        "sep=;\nMy recordings; by path\n;;\n" + CLEAN.replace("\t", ";") + ";;\n\n  \n",
        CLEAN.replace("path\tspeaker\ttext", "Path \t SPEAKER\tText\tNotes").replace("/", "\\"),
        CLEAN.replace("\n", "\t\n\n"),
        CLEAN.replace("i'd like 2", '"I\u2019d like,\n2!"').replace("café light", "CAFÉ\u00a0light."),
        CLEAN.replace("turn on", '"Turn on,"'),
        CLEAN.replace("turn", '"turn').replace("like 2", 'like 2"'),
        CLEAN.replace("b.wav", "path\tspeaker\ttext\nb.wav"),
    ],
    ids=range(10),
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(text, encoding, tmp_path):
    rows = read(tmp_path, text, encoding=encoding)
    assert [replace(row, line=0) for row in rows] == [replace(row, line=0) for row in read(tmp_path, CLEAN)]


def test_only_the_columns_asked_for_are_needed(tmp_path):
    assert read(tmp_path, "path\na, b.wav\n", ["path"]) == [Row(tmp_path / "a, b.wav", "", (), None, {}, 2)]
    for table in ('slots\tpath\tintent\n{"n": 2}\ta\tgo', 'slots,path,intent\n"{""n"": ""2""}",a,go'):
        assert read(tmp_path, table, ["path"]) == [Row(tmp_path / "a", "", (), "go", {"n": "2"}, 2)]


def test_a_name_matches_its_file_in_either_unicode_form(tmp_path):
    (tmp_path / unicodedata.normalize("NFD", "é.wav")).touch()
    assert read(tmp_path, "path\né.wav", ["path"])[0].path.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found no header row"),
        ("a.wav\tada\tgo\n", "found no header row"),
        ("Title\npath,speaker,txt\n", "line 2: no column is named text; there are path, speaker, txt"),
        ("path,speaker,text,Text\n", "line 1: two columns are named text"),
        ("path,speaker,text\n", "no rows"),
        ('path,speaker,text\na,b,"c\nd"\n\ne,f\n', "line 5: the text is missing"),
        ("path,speaker,text\na,b,yes, please\n", "line 2: more cells than the header"),
        ('path,speaker,text\na,b,"yes\nc,d,no\n', "line 2: a cell is too long, or its quotes do not match"),
        ("path,speaker,text,slots\na,b,c,room=hall\n", "line 2: slots must be JSON"),
        ("PK\3\4\0\0\0", "not a text file"),
    ],
)
def test_faults_are_named(text, message, tmp_path):
    with pytest.raises(LipwiseError, match=rf"list\.csv: .*{message}"):
        read(tmp_path, text)


def test_the_corpora_lists(shared):
    rows = read_manifest(shared / "corpora" / "coffee" / "dev.tsv", ["path", "intent", "slots"])
    assert len(rows) == 150
    assert all(row.path.is_file() and row.intent == "orderDrink" and row.slots for row in rows)


@pytest.mark.parametrize("text", ["€", "21°", "Ã", "свет", "開燈 😀"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unusual_text_is_not_taken_for_another_encoding(text, encoding, tmp_path):
    (tmp_path / "text").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "text") == text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("  Hello,world!  Well-known\u2026", "hello world well known"),
        ("I\u2019d say \u2018don\u2019t go\u2019, dogs' o`clock", "i'd say don't go dogs' o'clock"),
        ("Cafe\u0301 \uff27\uff2f soft\u00adly", "café go softly"),
        ("¿Qué? Straße ΟΔΟΣ \u0130yi ДЛЯ", "qué straße οδος iyi для"),
        ("बत्ती जलाओ। 開燈。", "बत्ती जलाओ 開燈"),
        ("2.5, 7:30. 1,000", "2.5 7:30 1,000"),
        ("' - \u2764\ufe0f", ""),
    ],
)
def test_normalise_words(text, words):
    assert normalise_words(text) == tuple(words.split())


@given(st.text())
def test_words_do_not_depend_on_unicode_form(text):
    assert normalise_words(unicodedata.normalize("NFD", text)) == normalise_words(text)
