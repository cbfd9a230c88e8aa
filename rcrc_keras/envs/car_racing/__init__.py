"""A batched simulator of CarRacing-v3."""
