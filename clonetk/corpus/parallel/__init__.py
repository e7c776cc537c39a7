"""Working on shards at once, by threads or on a cluster, and summing what is counted in them."""
