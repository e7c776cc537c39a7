"""Tokens, sentences, lemmas, tags, and locating an expression."""
