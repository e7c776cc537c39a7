"""A run on disk: its name, its folder and card, and opening those of any release."""
