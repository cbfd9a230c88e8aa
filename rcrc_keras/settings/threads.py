"""The environment variables that set up a worker's numerical libraries."""

import os
import platform

_THREAD_POOLS = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "TF_NUM_INTRAOP", "TF_NUM_INTEROP")
_ONE_THREAD = {f"{pool}_THREADS": "1" for pool in _THREAD_POOLS}
# TensorFlow leaves oneDNN off on some x86 processors, where it speeds up our batches. The user's own
# process keeps TensorFlow's choice, because oneDNN can be very slow at convolving a single picture.
ONEDNN = "TF_ENABLE_ONEDNN_OPTS"
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
WORKER_VARIABLES = _ONE_THREAD | ({ONEDNN: os.environ.get(ONEDNN, "1")} if _IS_X86 else {})
