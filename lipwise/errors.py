"""The one exception that stands for a fault in what the user gave us."""


class LipwiseError(Exception):
    """Bad input or set-up. The message is one line that names the cause and, where it can, the fix."""
