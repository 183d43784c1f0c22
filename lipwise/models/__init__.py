"""HMM units, stream scorers, speaker models, profiles and their file formats."""
