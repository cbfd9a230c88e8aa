"""The H-ELM paper's experiments."""
