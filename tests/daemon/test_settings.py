from pathlib import Path

import msgspec
import yaml

from lipwise.config import Config
from lipwise.config_file import load_config

ROOT = Path(__file__).parents[2]


def names(settings, prefix=""):
    for name, value in settings.items():
        yield from names(value, f"{name}.") if value and isinstance(value, dict) else [prefix + name]


def test_the_commented_file_holds_every_setting_with_its_default():
    assert load_config(ROOT / "config.yaml") == Config()
    written = yaml.safe_load((ROOT / "config.yaml").read_text())
    assert set(names(written)) == set(names(msgspec.to_builtins(Config())))
