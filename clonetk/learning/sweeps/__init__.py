"""Sweeps: every strategy on the same task orders, with a file of predictions for each run."""
