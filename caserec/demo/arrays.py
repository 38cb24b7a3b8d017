"""Small array operations that the parts of the world share."""

import numpy as np

FACTORS = 16


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def directions(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return unit(rng.standard_normal((*shape, FACTORS), dtype=np.float32))


def blurred(rng: np.random.Generator, vectors: np.ndarray, noise: float) -> np.ndarray:
    return unit(vectors + noise * directions(rng, *vectors.shape[:-1]))


def draw(rng: np.random.Generator, weights: np.ndarray, size: int) -> np.ndarray:
    return rng.choice(len(weights), size, p=weights / weights.sum())


def starts(sizes: np.ndarray) -> np.ndarray:
    """Where each run begins, when runs of these sizes are laid end to end."""
    return np.cumsum(sizes) - sizes


def places_in_runs(sizes: np.ndarray) -> np.ndarray:
    """[2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(sizes.sum()) - np.repeat(starts(sizes), sizes)
