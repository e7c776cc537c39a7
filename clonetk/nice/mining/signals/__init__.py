"""What the uses of candidates show. Each signal is a sum over shards, or follows from sums."""
