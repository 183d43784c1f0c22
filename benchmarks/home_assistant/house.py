"""A made-up house of 300 exposed entities, with awkward names among them, for `instance.py` to furnish."""

from typing import Any

Json = dict[str, Any]

FLOORS = {
    "Ground Floor": ["Kitchen", "Living Room", "Dining Room", "Hallway", "Study", "Garage", "Utility Room"],
    "First Floor": ["Main Bedroom", "Guest Room", "Nursery", "Bathroom", "Landing", "Zoë's Room", "Office"],
    "Attic": ["Studio", "Library", "Playroom"],
    "Cellar": ["Gym", "Cinema", "Pantry"],
}
AREA_ALIASES = {"Living Room": ["Lounge"], "Hallway": ["Hall"]}
TRIGGERS = [
    "start the conveyor",
    "(it's|it is) party time",
    "good night[ everyone]",
    "water the (lawn|garden) for {1..30:minutes} minute[s]",
    "play {album} by {artist}",
]

_KINDS: dict[str, tuple[str, Json]] = {
    "bulb": ("light", {"supported_color_modes": ["onoff"]}),
    "dimmer": ("light", {"supported_color_modes": ["brightness"]}),
    "colour": ("light", {"supported_color_modes": ["color_temp", "hs"]}),
    "fan": ("fan", {"supported_features": 49}),
    "blind": ("cover", {"supported_features": 15, "device_class": "blind"}),
    "door": ("cover", {"supported_features": 3, "device_class": "garage"}),
    "thermostat": ("climate", {"supported_features": 385, "min_temp": 7, "max_temp": 35}),
    "player": ("media_player", {"supported_features": 17853}),
    "humidity": ("sensor", {"device_class": "humidity"}),
    "window": ("binary_sensor", {"device_class": "window"}),
    "vacuum": ("vacuum", {"supported_features": 8208}),
}
_IN_EACH_ROOM = {
    "Ceiling Light": "dimmer", "Lamp": "colour", "Wall Lights": "bulb", "Spotlights": "dimmer",
    "Socket": "switch", "Heater": "switch", "Fan": "fan", "Blind": "blind", "Thermostat": "thermostat",
    "Speaker": "player", "Humidity": "humidity", "Window": "window",
}  # fmt: skip
_OTHERS = {
    ("colour", "Living Room"): "Lamp 1, Lamp 2, Lamp 3, LED Strip, Søren's Lamp, Floor Lamp (Left)",
    ("dimmer", "Kitchen"): "Kitchen Light, Under-Cabinet Lights, Island Pendant, Light #4",
    ("bulb", None): "Porch Light, Xmas Tree 🎄, Path Lights, Shed Light, 台灯",
    ("switch", "Office"): "3D Printer, Wi-Fi Plug, USB Hub, PC, NAS, Desk Charger, Room 101 Heater",
    ("switch", "Kitchen"): "Coffee Machine/Espresso, Kettle, Dishwasher, Mr. Toaster",
    ("switch", None): "EV Charger, Pool Pump, Sprinklers, Bedroom 2, AC",
    ("input_boolean", None): "Guest Mode, Holiday Mode",
    ("fan", "Bathroom"): "Bed & Bath Fan, Extractor",
    ("player", "Living Room"): "TV/Telly, PS5, Xbox 360, Hi-Fi",
    ("door", "Garage"): "Garage Door",
    ("lock", None): "Front Door, Side Gate, Patio Door, Safe",
    ("scene", None): "Movie Night, Dinner, Relax, Bright Morning, Reading, Date Night",
    ("script", None): "Bedtime, Leaving Home, Feed the Cat, Wake Up Routine, Find My Phone",
    ("vacuum", None): "Roomba",
    ("sensor", None): "Solar Power, Outside Temperature, Car Battery",
    ("weather", None): "Forecast",
}
NOT_EXPOSED = {
    "switch": "Coolant, Server Rack, Freezer, Sump Pump, Kitchen Boiler, Office Printer",
    "light": "Basement Light, Lamp 4, Garden Lamp",
    "lock": "Back Door, Front Gate",
}


def entities() -> list[Json]:
    rooms = [room for floor in FLOORS.values() for room in floor]
    rows = [(kind, f"{room} {name}", room, True) for room in rooms for name, kind in _IN_EACH_ROOM.items()]
    rows += [(kind, n, area, True) for (kind, area), names in _OTHERS.items() for n in names.split(", ")]
    rows += [(kind, name, None, False) for kind, names in NOT_EXPOSED.items() for name in names.split(", ")]
    found = []
    for kind, names, area, exposed in rows:
        domain, attributes = _KINDS.get(kind, (kind, {}))
        name, *aliases = names.split("/")
        found.append(
            {
                "domain": domain,
                "name": name,
                "aliases": aliases,
                "area": area,
                "exposed": exposed,
                "attributes": attributes,
            }
        )
    return found


def plan() -> Json:
    return {"floors": FLOORS, "area_aliases": AREA_ALIASES, "entities": entities(), "triggers": TRIGGERS}
