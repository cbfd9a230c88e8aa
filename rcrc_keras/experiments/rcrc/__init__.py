"""The RCRC paper's experiments, and our CarRacing results."""
