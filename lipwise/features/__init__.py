"""Feature vectors from sound and from pictures of a mouth."""
