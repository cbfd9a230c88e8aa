"""The ELM and H-ELM estimators."""
