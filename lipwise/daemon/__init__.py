"""Long-running services around the recogniser."""
