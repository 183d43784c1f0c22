"""Remote devices that send their sound and mouth crops."""
