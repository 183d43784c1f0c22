"""The JSON Schema of events. `python -m lipwise.schema > docs/events.schema.json` renews the copy there."""

import json
from typing import Any

import msgspec

from lipwise.events import Event


def event_schema() -> dict[str, Any]:
    """A JSON Schema that every event meets."""
    schema = msgspec.json.schema(Event)
    for definition in schema["$defs"].values():
        # A field may have a default in Python, but it is always sent.
        definition["required"] = list(definition["properties"])
        definition["description"] = " ".join(definition.get("description", "").split())
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Lipwise event", **schema}


if __name__ == "__main__":
    print(json.dumps(event_schema(), indent=2))
