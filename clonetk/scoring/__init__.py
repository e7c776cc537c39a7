"""Measures over predictions and verdicts."""
