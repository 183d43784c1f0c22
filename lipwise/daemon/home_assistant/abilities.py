"""Which entities can do what a sentence asks."""

from collections.abc import Collection

from lipwise.daemon.home_assistant.house import Entity

_FEATURES: dict[str, dict[str, int]] = {
    "HassTurnOn": {"media_player": 128, "fan": 32, "climate": 256, "cover": 1, "valve": 1},
    "HassTurnOff": {"media_player": 256, "fan": 16, "climate": 128, "cover": 2, "valve": 2},
    "HassSetPosition": {"cover": 4, "valve": 4},
    "HassFanSetSpeed": {"fan": 1},
    "HassClimateSetTemperature": {"climate": 1},
    "HassClimateSetFanMode": {"climate": 8},
    "HassClimateGetTemperature": {"climate": 0},
    "HassGetWeather": {"weather": 0},
    "HassMediaPause": {"media_player": 1},
    "HassMediaUnpause": {"media_player": 16384},
    "HassMediaPrevious": {"media_player": 16},
    "HassMediaNext": {"media_player": 32},
    "HassMediaPlayerMute": {"media_player": 8},
    "HassMediaPlayerUnmute": {"media_player": 8},
    "HassSetVolume": {"media_player": 4},
    "HassSetVolumeRelative": {"media_player": 4 | 1024},
    "HassVacuumStart": {"vacuum": 8192},
    "HassVacuumReturnToBase": {"vacuum": 16},
}
"""By intent and domain, the bits of `supported_features` of which an entity needs one. 0 is no need."""
_COLORS = frozenset({"hs", "xy", "rgb", "rgbw", "rgbww"})
_COLOR_MODES = {
    "color": _COLORS,
    "temperature": _COLORS | {"color_temp"},
    "brightness": _COLORS | {"color_temp", "brightness", "white"},
}
"""By the slot that sets it, the modes of which a light needs one."""


def domains_of(intent: str) -> Collection[str]:
    """For a sentence that names none. Those about timers and the time need none."""
    return _FEATURES.get(intent, {}).keys()


def is_able(entity: Entity, intent: str, slots: Collection[str]) -> bool:
    if entity.domain == "light":
        return all(entity.color_modes & modes for slot, modes in _COLOR_MODES.items() if slot in slots)
    needed = _FEATURES.get(intent, {}).get(entity.domain, 0)
    return not needed or bool(entity.features & needed)
