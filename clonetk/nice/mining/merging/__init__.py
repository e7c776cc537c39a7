"""Segmenting a corpus into units: merging by PMI, then pruning by description length."""
