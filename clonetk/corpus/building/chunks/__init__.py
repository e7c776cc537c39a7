"""Distinct chunks, the strings between spaces: numbering them, and their traits and words."""
