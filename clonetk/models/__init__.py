"""Loading and running pretrained models."""
