"""Copying a teacher or recordings."""
