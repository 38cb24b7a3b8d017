"""Item metadata: noisy, partial views of the truth that owe nothing to clicks."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caserec.demo.arrays import FACTORS, blurred
from caserec.demo.catalogue import Catalogue

MISFILED_SHARE = 0.15
MISSING_SHARE = 0.05
MOST_TAGS = 4
APT_TAG_SHARE = 0.5
VISIBLE_FACTORS = 12


def labels(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def describe(catalogue: Catalogue, rng: np.random.Generator) -> dict[str, pa.Array]:
    items = len(catalogue.topic)
    misfiled = rng.random(items) < MISFILED_SHARE
    editor_score = (catalogue.quality + rng.normal(0, 1, items)).round(2)
    return {
        "category": labels("topic-", np.where(misfiled, rng.permutation(catalogue.topic), catalogue.topic)),
        "tags": _tags(catalogue, rng),
        "editor_score": pa.array(editor_score, mask=rng.random(items) < MISSING_SHARE),
        "vector": _content_vectors(catalogue, rng),
    }


def _tags(catalogue: Catalogue, rng: np.random.Generator) -> pa.Array:
    """Each niche has a few tags of its own, but items also carry tags from anywhere."""
    items, vocabulary = len(catalogue.niche), catalogue.niches * MOST_TAGS
    owner = np.repeat(np.arange(items), rng.integers(0, MOST_TAGS + 1, items))
    apt = catalogue.niche[owner] * MOST_TAGS + rng.integers(0, MOST_TAGS, len(owner))
    tag = np.where(rng.random(len(owner)) < APT_TAG_SHARE, apt, rng.integers(0, vocabulary, len(owner)))
    owner, tag = np.divmod(np.unique(owner * vocabulary + tag), vocabulary)
    return pa.ListArray.from_arrays(np.searchsorted(owner, np.arange(items + 1)), labels("tag-", tag))


def _content_vectors(catalogue: Catalogue, rng: np.random.Generator) -> pa.Array:
    """Like a text embedding: as much noise as signal, and blind to some of what users care about."""
    vectors = blurred(rng, catalogue.vector, 1.0)[:, rng.permutation(FACTORS)[:VISIBLE_FACTORS]]
    return pa.ListArray.from_arrays(np.arange(len(vectors) + 1) * VISIBLE_FACTORS, vectors.ravel())
