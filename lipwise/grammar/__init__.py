"""JSGF and lists of phrases, their automata, and what a sentence means."""
