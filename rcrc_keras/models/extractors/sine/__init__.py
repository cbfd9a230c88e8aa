"""The extractor for vectors: standardised readings, a small reservoir, and random sine units."""
