"""Random weights that are cheap to apply: a product of two block-diagonal matrices.

The inputs are cut into about √d groups. Each group is mixed into one value for every group of nodes, and each
group of nodes mixes the values it receives. Every node still sees every input, for about √d operations a
node rather than d.
"""

from dataclasses import dataclass
from math import ceil, isqrt

import numpy as np

from rcrc_keras.models.helm.network import Dense
from rcrc_keras.models.ridge import product

_FEWEST_INPUTS = 256  # below this one plain product is as fast


@dataclass(frozen=True, kw_only=True)
class _Factored(Dense):
    """`kernel` is the product of `first` and `second`, written out for Keras."""

    first: np.ndarray  # input groups × inputs in a group × node groups
    second: np.ndarray  # node groups × input groups × nodes in a group

    def project(self, x: np.ndarray) -> np.ndarray:
        groups, size, node_groups = self.first.shape
        mixed = np.zeros((node_groups, groups, len(x)), x.dtype)
        for group, start in enumerate(range(0, x.shape[1], size)):
            part = np.ascontiguousarray(x[:, start : start + size])
            mixed[:, group] = product(self.first[group, : part.shape[1]].T.astype(x.dtype), part.T)
        nodes = [
            product(mix.T.astype(x.dtype), values) for mix, values in zip(self.second, mixed, strict=True)
        ]
        return np.concatenate(nodes)[: len(self.bias)].T


def random_projection(inputs: int, nodes: int, scale: float, rng: np.random.Generator) -> Dense:
    """A linear layer with no bias, whose weights have mean 0 and standard deviation `scale`."""

    def uniform(deviation: float, *shape: int) -> np.ndarray:
        return (deviation * 3**0.5 * rng.uniform(-1, 1, shape)).astype(np.float32)

    if inputs < _FEWEST_INPUTS:
        return Dense(uniform(scale, inputs, nodes), np.zeros(nodes))
    groups = isqrt(inputs)
    # Fewer nodes in a group than values it receives, so that no node repeats what its neighbours say.
    group_nodes = groups * 2 // 3
    first = uniform(scale, groups, ceil(inputs / groups), ceil(nodes / group_nodes))
    second = uniform(1, first.shape[2], groups, group_nodes)
    kernel = first[..., None] * second.transpose(1, 0, 2)[:, None]
    kernel = kernel.reshape(groups * first.shape[1], -1)[:inputs, :nodes]
    return _Factored(kernel, np.zeros(nodes), first=first, second=second)
