"""Mouths to state scores."""
