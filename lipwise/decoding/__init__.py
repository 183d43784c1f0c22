"""Stream weights, the search, endpoints and confidence."""
