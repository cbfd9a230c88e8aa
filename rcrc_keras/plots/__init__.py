"""One function for each figure, returning a matplotlib Figure."""
