import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from made_up import corpus, trained_model

from lipwise.cli.main import main
from lipwise.errors import LipwiseError
from lipwise.models import storage
from lipwise.models.model import BUNDLED, Model
from lipwise.training.train import train_model


def write_corpus(folder, clips):
    for i, clip in enumerate(clips):
        soundfile.write(folder / f"{i}.wav", clip.sound, 16000)
    rows = [f"{i}.wav\t{clip.name.title()}." for i, clip in enumerate(clips)]
    (folder / "list.tsv").write_text("\n".join(["path\ttext", *rows]), "utf-8")
    return str(folder / "list.tsv")


def test_train_then_transcribe_a_folder_in_another_language(tmp_path, capsys):
    (tried := tmp_path / "tried").mkdir()
    assert main(["train", write_corpus(tmp_path, corpus(16)), "--out", str(tmp_path / "model")]) == 0
    write_corpus(tried, clips := corpus(5, seed=1))
    (tried / "3.wav").write_text("not sound")
    capsys.readouterr()
    assert main(["transcribe", str(tried), "--json", "--model", str(tmp_path / "model")]) == 1
    out, errors = capsys.readouterr()
    assert [json.loads(line)["text"] for line in out.splitlines()] == [clips[i].name for i in (0, 1, 2, 4)]
    assert "3.wav" in errors
    assert len(errors.splitlines()) == 1


def test_one_clip_gives_a_finite_model_and_the_same_one_each_time():
    first, second = (
        storage.flatten(train_model([replace(corpus(1)[0], mouths=[])]).scorer) for _ in range(2)
    )
    assert all(
        np.isfinite(array).all() and np.array_equal(array, second[name]) for name, array in first.items()
    )


def test_a_constant_sound_gives_a_finite_model():
    model = train_model([replace(corpus(1)[0], sound=np.full(16000, 0.1, np.float32), mouths=[])])
    assert all(np.isfinite(array).all() for array in storage.flatten(model.scorer).values())


@pytest.mark.parametrize(
    ("sound", "cause"), [(np.zeros(16000), "holds no sound"), (np.full(300, 0.1), "too short")]
)
def test_a_useless_clip_is_named(tmp_path, capsys, sound, cause):
    manifest = write_corpus(tmp_path, [*corpus(2), replace(corpus(1)[0], sound=sound)])
    assert main(["train", manifest, "--out", str(tmp_path / "model")]) == 1
    errors = capsys.readouterr().err
    assert "2.wav" in errors
    assert cause in errors
    assert not (tmp_path / "model").exists()


def test_a_model_comes_back_whole(tmp_path):
    trained_model().save(tmp_path)
    for part in ("scorer", "judge", "lips"):
        loaded, saved = (
            storage.flatten(getattr(model, part)) for model in (Model.load(tmp_path), trained_model())
        )
        assert loaded.keys() == saved.keys()
        assert all(np.array_equal(loaded[name], saved[name]) for name in saved)


@pytest.mark.parametrize(
    ("pattern", "damage", "cause"),
    [
        ("*.safetensors", lambda data: data[:-9], "damaged"),
        ("*.json", lambda data: data[:40], "damaged"),
        (
            "*.json",
            lambda data: data.replace(b'"format_version": 2', b'"format_version": 99'),
            "newer Lipwise",
        ),
        ("*.json", lambda data: data.replace(b'"ein": ', b'"ein": 1'), "does not match"),
        ("*.json", lambda data: data.replace(b'"bands": 40', b'"bands": 23'), "features.bands"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, pattern, damage, cause):
    trained_model().save(tmp_path)
    (file,) = tmp_path.glob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(LipwiseError, match=cause):
        Model.load(tmp_path)


def test_the_bundled_model_is_under_ten_megabytes():
    assert sum(file.stat().st_size for file in BUNDLED.iterdir()) < 10_000_000
