"""A person's profile from their speech."""
