"""Manifests, clips, augmentation, and work on many files at once."""
