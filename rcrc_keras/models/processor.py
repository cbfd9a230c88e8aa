"""What this machine can do, which decides where the visual layers run."""

from functools import cache

from llvmlite.binding import get_host_cpu_features

from rcrc_keras.provenance import nvidia_gpu
from rcrc_keras.settings.groups import ExtractorSettings


@cache
def has_gpu() -> bool:
    """Keras takes seconds to import, so it is asked only where there is a card."""
    if not nvidia_gpu():
        return False
    from rcrc_keras.models.backend import sees_gpu

    return sees_gpu()


def has_native_bfloat16() -> bool:
    return any(get_host_cpu_features().get(name) for name in ("avx512bf16", "amx-bf16")) or has_gpu()


def has_fast_integers() -> bool:
    """Other processors lack the instructions that multiply and add pairs, so float32 is faster there."""
    from numba.core.registry import cpu_target  # what it compiles for, which a user can set

    return "+avx2" in cpu_target.target_context.codegen().magic_tuple()[2]


def uses_bfloat16(settings: ExtractorSettings) -> bool:
    """Emulated bfloat16 is both slower and coarser than float32."""
    return settings.precision == "bfloat16" and has_native_bfloat16()


def uses_keras(settings: ExtractorSettings) -> bool:
    return has_gpu() or uses_bfloat16(settings)
