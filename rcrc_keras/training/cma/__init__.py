"""CMA-ES on the readout."""
