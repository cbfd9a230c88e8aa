"""The natural policy gradient."""
