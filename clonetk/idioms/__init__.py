"""Idiom data sets, masking and streams."""
