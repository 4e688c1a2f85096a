"""What the load sensor tells Grid Engine."""
