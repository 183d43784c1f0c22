"""Grammars, the search, stream weights, endpoints and confidence."""
