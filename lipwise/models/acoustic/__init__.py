"""Sound to state scores."""
