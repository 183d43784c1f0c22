"""Choosing features (SRFC and its rivals) and frames (NmRMR) by mutual information."""
