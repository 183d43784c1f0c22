"""All that is English: pronunciations, numerals and names."""
