"""The text of an index, in shards: how each is stored, and how all are read as one."""
