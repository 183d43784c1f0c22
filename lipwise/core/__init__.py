"""The engine that streams share, and the recogniser of one stream."""
