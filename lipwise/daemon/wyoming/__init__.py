"""Speech to text for Home Assistant."""
