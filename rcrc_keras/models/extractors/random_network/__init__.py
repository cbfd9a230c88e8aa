"""The RCRC paper's extractor: a random CNN and an echo state network."""
