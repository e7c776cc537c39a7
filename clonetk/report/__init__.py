"""Tables, plots and sheets."""
