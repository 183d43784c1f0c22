import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lipwise.config import Config, Endpoints, FrameSelection
from lipwise.config_file import load_config
from lipwise.errors import LipwiseError


def load(folder, text, encoding="utf-8"):
    (folder / "config.yaml").write_bytes(text.encode(encoding))
    return load_config(folder / "config.yaml")


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "model:\nframes:\n  # r: 1\nthreshold: null\n"])
def test_what_is_left_out_keeps_its_default(text, tmp_path):
    assert load(tmp_path, text) == Config()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_settings_as_people_type_them(encoding, tmp_path):
    text = (
        "Streams: Audio\r\nlearn:\u00a0Yes\r\nthreshold: .75\r\nrequire: lips\r\nprofile: 007\r\n"
        "wake_phrase: On\r\nframes:\r\n\tr: '2'\r\n\tn: 3\r\nendpoints: {finished: 1}\r\n"
        "pronunciations:\r\n  no: N OW\r\n  zoë: [Z OW, Z OW IY]\r\n"
    )
    assert load(tmp_path, text, encoding) == Config(
        streams="audio",
        learn=True,
        threshold=0.75,
        require=("lips",),
        profile="007",
        wake_phrase="On",
        frames=FrameSelection(r=2, n=3),
        endpoints=Endpoints(finished=1.0),
        pronunciations={"no": "N OW", "zoë": ["Z OW", "Z OW IY"]},
    )


def test_paths_are_relative_to_the_file(tmp_path):
    config = load(tmp_path, "model: models\\mine\ngrammar: g.jsgf")
    assert (config.model, config.grammar) == (str(tmp_path / "models" / "mine"), str(tmp_path / "g.jsgf"))
    assert load(tmp_path, "record: 'off'").record == str(tmp_path / "off")
    assert load(tmp_path, "model: /opt/model").model == "/opt/model"
    assert load(tmp_path, "grammar: lights").grammar == "lights"
    (tmp_path / "lights").touch()
    assert load(tmp_path, "grammar: lights").grammar == str(tmp_path / "lights")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("treshold: 0.5", "line 2: there is no setting 'treshold'; did you mean 'threshold'?"),
        (
            "endpoints:\n  finishd: 1",
            "line 3: there is no setting 'endpoints.finishd'; did you mean 'finished'?",
        ),
        ("finished: 1", "line 2: there is no setting 'finished'; it belongs indented under 'endpoints'"),
        ("frames:\n  threshold: 1", "line 3: there is no setting 'frames.threshold'; it belongs at the top"),
        ("\nlearn: false", "line 3: 'learn' is already set on line 1"),
        ("pronunciations:\n  a: AH\n  a: EY", "line 4: 'a' is already set on line 3"),
        ("pronunciations:\n  a: AH\n  b:", "line 4: pronunciations.b must be text or a list of text"),
        ("threshold: 50", "line 2: threshold must be a number from 0 up to 1, not '50'"),
        ("threshold: nan", "line 2: threshold must be a number"),
        ("frames:\n  r: 1.5", "line 3: frames.r must be a whole number from 1 up to 10"),
        (
            "streams: vidoe",
            "line 2: streams must be 'audio' or 'both' or 'video', not 'vidoe'; did you mean 'video'?",
        ),
        ("record: off", "line 2: record takes text, not off; leave it empty"),
        ("wake_phrase: false", "line 2: wake_phrase takes text, not false"),
        ("frames: 3", "line 2: frames must be lines of 'name: value'"),
        ("threshold:0.5\nmodel: m", "line 2: not valid YAML"),
        ("model: 'm\n\n", "line 2: not valid YAML"),
        ('model: "C:\\Users\\me"', "line 2: a backslash"),
        ("model: \a", "line 2: a control character"),
        ("model: &m x\ngrammar: *m", "line 3: aliases"),
        ("require: " + "[" * 5000, "line 2: nested too deeply"),
    ],
    ids=range(20),
)
def test_faults_are_named_with_their_line(text, message, tmp_path):
    with pytest.raises(LipwiseError, match=rf"config\.yaml: {re.escape(message)}"):
        load(tmp_path, "learn: true\n" + text)


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from([*"[]{}:-?&*!|>'\"#%\\\n\t ,1~", "model: ", "frames:\n ", "require: ", "r: "]))
)
def test_any_text_gives_settings_or_one_line(tmp_path_factory, pieces):
    try:
        config = load(tmp_path_factory.getbasetemp(), "".join(pieces))
    except LipwiseError as error:
        assert re.fullmatch(r".*config\.yaml: line \d+: .+", str(error))
    else:
        assert isinstance(config, Config)
