"""The environment variables that give a worker's numerical libraries one thread each."""

import os
import platform

_POOLS = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "TF_NUM_INTRAOP", "TF_NUM_INTEROP")
# TensorFlow leaves oneDNN off on some x86 processors, where it speeds up our batches. The user's own
# process mostly keeps TensorFlow's choice, because oneDNN can be very slow at convolving a single picture.
ONEDNN = "TF_ENABLE_ONEDNN_OPTS"
WORKER_VARIABLES = {f"{pool}_THREADS": "1" for pool in _POOLS}
if platform.machine().lower() in ("x86_64", "amd64"):
    WORKER_VARIABLES[ONEDNN] = os.environ.get(ONEDNN, "1")


def use_workers_kernels() -> None:
    """In this process too, if it has not yet loaded TensorFlow."""
    if ONEDNN in WORKER_VARIABLES:
        os.environ.setdefault(ONEDNN, WORKER_VARIABLES[ONEDNN])
