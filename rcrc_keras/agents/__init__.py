"""A trained agent, its file, and the loop that plays episodes."""
