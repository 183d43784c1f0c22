"""Training the models that score lips, and the stream weights."""
