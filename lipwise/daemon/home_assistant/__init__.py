"""A grammar that follows a Home Assistant. This needs the extra `home-assistant`."""
