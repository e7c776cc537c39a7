"""Data sets that mark expressions word by word: PARSEME's .cupt, BIO files, and lists of tags."""
