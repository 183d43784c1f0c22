"""Measures, test conditions and the report."""
