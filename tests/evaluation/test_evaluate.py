import json
from collections import Counter
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
import soundfile
from made_up import corpus, say, trained_model

from lipwise.cli.main import main
from lipwise.evaluation import evaluate as evaluation
from lipwise.training import train
from lipwise.training.voices.trials import read_protocol, verification_trials

MARKUP = '<img src=x onerror="alert(1)">$\\bad{$'


def write_manifest(folder, clips, speakers=("ada",)):
    rows = ["path\tspeaker\ttext"]
    for i, clip in enumerate(clips):
        soundfile.write(folder / f"{i}.wav", clip.sound, 16000)
        rows.append(f"{i}.wav\t{speakers[i % len(speakers)]}\t{clip.name.title()}!")
    (folder / "list.tsv").write_text("\n".join(rows) + "\n", "utf-8")
    return folder / "list.tsv"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    trained_model().save(folder := tmp_path_factory.mktemp("model"))
    return folder


@pytest.fixture
def manifest(tmp_path):
    return write_manifest(tmp_path, corpus(4, seed=1))


@pytest.fixture
def evaluate(capsys):
    def run(*arguments):
        assert main(["evaluate", *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_an_unreadable_file_is_named_and_the_rest_are_in_the_table(manifest, model, capsys, caplog):
    (manifest.parent / "2.wav").write_text("not sound")
    assert main(["evaluate", str(manifest), "--model", str(model)]) == 1
    printed = capsys.readouterr()
    header, _, row = ([c.strip() for c in line.split("|")[1:-1]] for line in printed.out.splitlines())
    assert header[:5] == ["Condition", "Streams", "Files", "Commands right %", "With a wrong final %"]
    assert row[:5] == ["clean", "audio", "3", "100.0", "0.0"]
    assert all(f"\n{name}: " in printed.err for name in header)
    assert "2.wav" in caplog.text


def test_each_stream_under_each_noise_from_one_reading(manifest, model, evaluate, monkeypatch):
    clips, reads = corpus(4, seed=1), Counter()

    def read_clip(path, words, pictures, channel):
        reads[path.name] += 1
        return clips[int(path.stem)] if pictures else replace(clips[int(path.stem)], mouths=[])

    monkeypatch.setattr(evaluation, "read_clip", read_clip)
    found = evaluate(manifest, "--model", model, "--noise", "white", "--snr", "-30", "20")
    rates = {(row["snr"], row["streams"]): row["measures"]["wer"]["rate"] for row in found["recognition"]}
    assert list(rates) == [(None, "audio"), (None, "video"), (None, "both"), *(
        (snr, streams) for snr in (20, -30) for streams in ("audio", "both")
    )]  # fmt: skip
    assert max(rates[20, "audio"], rates[None, "video"]) < 0.3 < rates[-30, "audio"]
    assert list(reads.values()) == [1] * 4
    only = evaluate(manifest, "--model", model, "--streams", "video")["recognition"]
    assert only == [found["recognition"][1]]


def test_the_bundled_model_reads_a_strangers_lips_too(shared, tmp_path, evaluate):
    (tmp_path / "list.csv").write_text(f"path\n{shared}/corpora/grid/s1/bwat3s.mp4\n")
    assert [row["streams"] for row in evaluate(tmp_path / "list.csv")["recognition"]] == ["audio", "both"]


def test_only_the_chosen_channel_is_heard(manifest, model, evaluate):
    rng = np.random.default_rng(0)
    for path in manifest.parent.glob("*.wav"):
        sound = soundfile.read(path)[0]
        soundfile.write(path, np.column_stack([rng.normal(0, 1e-3, len(sound)), sound]), 16000)
    (settings := manifest.parent / "config.yaml").write_text("channel: 2")
    first, second = (
        evaluate(manifest, "--model", model, *options)["recognition"][0]["measures"]["commands_right"]
        for options in (["--channel", 1], ["--config", settings])
    )
    assert (first, second) == (0, 1)


def test_beside_other_talk(manifest, model, evaluate):
    talk = manifest.parent / "0.wav"
    clean, beside = evaluate(manifest, "--model", model, "--beside", talk, "--snr", 0)["recognition"]
    assert beside["condition"] == f"beside {talk} at 0 dB"
    assert beside["measures"]["seconds"] == pytest.approx(clean["measures"]["seconds"] + 4 * 5)
    assert clean["measures"]["commands_right"] > beside["measures"]["commands_right"]


def test_near_misses_are_tried_on_the_sentences_of_the_grammar(tmp_path, model, evaluate):
    rng = np.random.default_rng(0)
    clips = [say(text.split(), rng) for text in ("ein zwei drei", "drei ein", "fünf")]
    (tmp_path / "phrases.txt").write_text("ein zwei drei\ndrei ein")
    options = [write_manifest(tmp_path, clips), "--model", model, "--grammar", tmp_path / "phrases.txt"]
    assert evaluate(*options)["near_misses"] == []
    rows = {row["kind"]: row for row in evaluate(*options, "--near-misses")["near_misses"]}
    assert [row["trials"] for row in rows.values()] == [2, 2, 2, 2, 1, 2]
    assert (rows["the exact sentence"]["accepted"], rows["a word swapped"]["accepted"]) == (1, 0)
    careless = evaluate(*options, "--near-misses", "--threshold", 0, "--out", tmp_path)["near_misses"]
    obeyed = [file for row in careless[1:] for file in row["files"]]
    assert obeyed and all(file["heard"] != file["said"] for file in obeyed)
    assert "Near misses acted on" in Page(tmp_path / "report.html").text


def test_near_misses_need_a_text(manifest, capsys):
    manifest.write_text("path,intent\n0.wav,stop\n")
    assert main(["evaluate", str(manifest), "--near-misses"]) == 1
    assert "list.tsv has no text" in capsys.readouterr().err


def test_no_fold_trains_on_a_speaker_that_it_tests(tmp_path, evaluate, monkeypatch):
    speakers, trained_on = ("ada", "bo", "cy"), []

    def train_model(clips, seed):
        trained_on.append({speakers[int(clip.name[-5]) % 3] for clip in clips})
        return trained_model()

    monkeypatch.setattr(train, "train_model", train_model)
    found = evaluate(write_manifest(tmp_path, corpus(9, seed=1), speakers), "--folds", 3)
    assert sorted(found["folds"]) == [[name] for name in speakers]
    assert trained_on == [set(speakers) - set(fold) for fold in found["folds"]]
    [row] = found["recognition"]
    assert [file["path"] for file in row["measures"]["files"]] == [f"{i}.wav" for i in range(9)]


def test_folds_learn_the_language(tmp_path, evaluate):
    found = evaluate(write_manifest(tmp_path, corpus(18), ("ada", "bo")), "--folds", 2)
    assert found["recognition"][0]["measures"]["wer"]["rate"] < 0.2


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = Counter(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_users_text_stays_text(tmp_path, manifest, model, evaluate):
    (odd := tmp_path / f"{MARKUP}.wav").write_bytes((tmp_path / "0.wav").read_bytes())
    manifest.write_text(f"path\ttext\tslots\n1.wav\tein\t{json.dumps({'<script>': 'x'})}\n", "utf-8")
    printed = evaluate(manifest, "--model", model, "--noise", odd, "--snr", 0, "--out", tmp_path / "a/b")
    assert json.loads((tmp_path / "a/b/results.json").read_text()) == printed
    page = Page(tmp_path / "a/b/report.html")
    assert MARKUP in page.text and "<script>" in page.text and not page.tags["script"]
    assert [address[:18] for address in page.addresses] == ["data:image/svg+xml"] * 2


def test_the_report_lists_missed_commands_with_reasons_but_not_ignored_talk(tmp_path, model, evaluate):
    for name, word in ("missed", "ein"), ("ignored", "drei"):
        soundfile.write(tmp_path / f"{name}.wav", say([word], np.random.default_rng(0)).sound, 16000)
    (tmp_path / "list.csv").write_text("path,text\nmissed.wav,ein zwei\nignored.wav,drei\n")
    (tmp_path / "phrases.txt").write_text("ein zwei")
    options = ["--model", model, "--grammar", tmp_path / "phrases.txt", "--out", tmp_path]
    [row] = evaluate(tmp_path / "list.csv", *options)["recognition"]
    [reason], text = row["measures"]["reasons"], Page(tmp_path / "report.html").text
    assert "missed.wav" in text and f"rejected: {reason}" in text and "ignored.wav" not in text


def test_the_eer_is_that_of_the_verification_trials(tmp_path, shared, model, evaluate):
    folder = shared / "corpora/librispeech"
    lists = {
        name: (folder / f"voices-{name}.tsv").read_text().splitlines()[1:] for name in ("enroll", "test")
    }
    speakers = list(dict.fromkeys(row.split()[1] for row in lists["enroll"]))[:2]
    for name, rows in lists.items():
        chosen = [row for speaker in speakers for row in [r for r in rows if r.split()[1] == speaker][:3]]
        (tmp_path / name).write_text("path\tspeaker\n" + "".join(f"{folder}/{row}\n" for row in chosen))
    expected = verification_trials(tmp_path / "enroll", tmp_path / "test")
    options = ["--model", model, "--noise", "white", "--snr", -20, "--out", tmp_path]
    clean, noisy = evaluate(tmp_path / "test", "--enroll", tmp_path / "enroll", *options)["voices"].values()
    assert (clean["true_trials"], clean["impostor_trials"]) == (6, 6)
    assert clean["equal_error_rate"] == pytest.approx(expected.equal_error_rate)
    assert clean["misses"] < noisy["misses"]
    assert "Speaker verification, clean" in Page(tmp_path / "report.html").text
    both = (tmp_path / "enroll").read_text() + (tmp_path / "test").read_text()
    (tmp_path / "both").write_text(both)
    to_enrol = sum(map(len, read_protocol(tmp_path / "both").enrolments.values()))
    split = evaluate(tmp_path / "both", "--eer", "--model", model)["voices"]["clean"]
    assert split["true_trials"] == 12 - to_enrol


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--snr 5", "needs a --noise"),
        ("--noise white --snr nan", "--snr must be"),
        ("--noise pink", "--noise pink: give white"),
        ("--beside radio", "--beside radio: no such file"),
        ("--near-misses", "a sentence of the grammar"),
        ("--seed -1", "--seed"),
        ("--learn", "never changes a profile"),
        ("--folds 2", "number of speakers, which is 1"),
        ("--folds 2 --model x", "trains its own"),
        ("--eer", "two speakers"),
        ("--streams video", "lip model"),
        ("--out 0.wav", "cannot write"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(manifest, capsys, monkeypatch, options, cause):
    monkeypatch.chdir(manifest.parent)
    assert main(["evaluate", manifest.name, *options.split()]) == 1
    assert cause in capsys.readouterr().err
