"""The training loop, its strategies and its saved runs."""
