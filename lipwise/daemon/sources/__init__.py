"""What the service listens to: devices, or files that stand in for them."""
