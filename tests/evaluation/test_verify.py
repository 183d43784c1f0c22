import json

import numpy as np
import soundfile

from lipwise.cli.main import main
from lipwise.corpus.manifest import read_manifest
from lipwise.media.files import read_sound


def test_only_the_chosen_channel_is_verified(shared, tmp_path, capsys):
    lists = shared / "corpora/librispeech"
    rows = read_manifest(lists / "voices-test.tsv", ["path"])
    known, stranger = rows[-1], rows[0]
    assert main(["enroll", known.speaker, str(lists / "voices-enroll.tsv"), "--streams", "audio"]) == 0
    sounds = [np.resize(read_sound(row.path), 64000) for row in (stranger, known)]
    soundfile.write(tmp_path / "two.wav", np.column_stack(sounds), 16000)
    capsys.readouterr()
    for channel in "12":
        assert main(["verify", "--json", "--channel", channel, str(tmp_path / "two.wav")]) == 0
    named = [json.loads(line)["speaker"] for line in capsys.readouterr().out.splitlines()]
    assert named == [None, known.speaker]
