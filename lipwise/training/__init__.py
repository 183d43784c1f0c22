"""Manifests, augmentation, training, enrolment and evaluation."""
