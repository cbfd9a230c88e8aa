"""ViZDoom."""
