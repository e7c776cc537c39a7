"""Mining conventional expressions from a corpus, and testing them."""
