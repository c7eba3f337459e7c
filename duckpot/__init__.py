"""duckpot."""
