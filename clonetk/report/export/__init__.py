"""Writing records for other tools: occurrences as marked-up text, and examples as a data set."""
