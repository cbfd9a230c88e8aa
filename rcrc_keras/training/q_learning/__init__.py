"""The H-ELM paper's Q-learning in the maze."""
