"""Files and devices as timestamped sound and pictures."""
