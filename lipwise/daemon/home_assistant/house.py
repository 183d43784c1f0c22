"""What Assist can be asked to do in one house."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

ATTRIBUTES = frozenset(
    {"friendly_name", "device_class", "supported_features", "supported_color_modes", "min_temp", "max_temp"}
)
"""Those of an entity's state that decide what can be said of it."""

CONTROLLED = frozenset(
    {
        "light",
        "switch",
        "input_boolean",
        "fan",
        "cover",
        "valve",
        "lock",
        "climate",
        "media_player",
        "scene",
        "script",
        "vacuum",
    }
)
"""The domains that a sentence can act on."""

Names = tuple[str, ...]
"""A name, and then its aliases."""


@dataclass(frozen=True)
class Entity:
    domain: str
    names: Names
    area: Names = ()
    floor: Names = ()
    device_class: str | None = None
    features: int = 0
    color_modes: frozenset[str] = frozenset()
    temperatures: tuple[float, float] | None = None
    """The least and the most that a thermostat can be set to."""


@dataclass(frozen=True)
class House:
    entities: tuple[Entity, ...] = ()
    """Only those that are exposed to Assist."""
    triggers: tuple[str, ...] = ()
    """The templates of the automations' sentence triggers."""
    unexposed: tuple[Entity, ...] = ()
    """Those that someone might ask for all the same."""


def entities_of(
    attributes: dict[str, Json],
    entries: dict[str, Json | None],
    devices: list[Json],
    areas: list[Json],
    floors: list[Json],
) -> tuple[Entity, ...]:
    """From the states' attributes, and the registries as the WebSocket API lists them."""
    device_by_id: dict[str | None, Json] = {device["id"]: device for device in devices}
    area_by_id = {area["area_id"]: area for area in areas}
    floor_by_id = {floor["floor_id"]: floor for floor in floors}
    entities = []
    for entity_id, state in sorted(attributes.items()):
        entry = entries.get(entity_id) or {}
        device = device_by_id.get(entry.get("device_id"), {})
        parent = device_by_id.get(device.get("parent_device_id"), {})
        area = area_by_id.get(entry.get("area_id") or device.get("area_id") or parent.get("area_id"), {})
        domain, _, object_id = entity_id.partition(".")
        aliases = entry.get("aliases", [])
        if "next_name_part" in entry:  # Null stands for the full name, which the user may have struck out.
            names = [_full_name(entry, device, parent) if alias is None else alias for alias in aliases]
        else:
            names = [state.get("friendly_name") or object_id.replace("_", " "), *aliases]
        limits = [state.get(name) for name in ("min_temp", "max_temp")]
        entities.append(
            Entity(
                domain,
                _tidy(names),
                _names_of(area),
                _names_of(floor_by_id.get(area.get("floor_id"), {})),
                state.get("device_class"),
                int(state.get("supported_features") or 0),
                frozenset(state.get("supported_color_modes") or ()),
                (float(limits[0]), float(limits[1])) if limits[0] is not None and limits[1] else None,
            )
        )
    return tuple(entities)


def _full_name(entry: Json, device: Json, parent: Json) -> str:
    """The name that Assist matches. The API does not give it, and it may differ from the friendly name."""
    owners = []
    if entry["next_name_part"] == "device":
        owners = [parent, device] if device.get("next_name_part") == "parent_device" else [device]
    parts = [owner.get("name_by_user") or owner.get("name") for owner in owners]
    parts.append(entry["original_name"] if entry["name"] is None else entry["name"])
    return " ".join(filter(None, parts))


def _names_of(place: Json) -> Names:
    return _tidy([place.get("name"), *sorted(place.get("aliases", []))])


def _tidy(names: list[Any]) -> Names:
    return tuple(dict.fromkeys(tidy for name in names if name and (tidy := " ".join(str(name).split()))))
