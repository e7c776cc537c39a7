"""From documents to the shards of an index. `writing.py` lists the steps."""
