"""Questions about a network or a run, as functions that return plain results."""
