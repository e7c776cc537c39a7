"""A run on disk: its manifest, writing its folder and card, and opening it again."""
