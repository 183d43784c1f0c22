"""Training and testing the background model of speaker verification."""
