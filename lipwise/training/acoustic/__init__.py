"""Training the models that score sound."""
