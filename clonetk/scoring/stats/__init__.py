"""Significance tests and regression, for any measure."""
