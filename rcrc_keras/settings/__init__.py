"""The groups of settings, their presets, and reading them from files."""
