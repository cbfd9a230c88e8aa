"""The H-ELM paper's goal maze."""
