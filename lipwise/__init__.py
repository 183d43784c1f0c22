"""Voice commands that keep working when the room is loud."""
