"""Large convolutions in the frequency domain: a Keras layer, and Numba kernels for a CPU."""
