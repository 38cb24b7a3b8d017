"""Item features, and items that arrive after training."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch

from caserec.config.load import resolve_settings
from caserec.errors import CaserecError
from caserec.evaluation.ranking import rank_cases
from caserec.histories import UNKNOWN, Vocabulary
from caserec.models.content import ContentEncoder
from caserec.models.neighbours import Neighbours
from caserec.pipeline import fitting
from caserec.pipeline.experiment import Experiment
from tests import synthetic

FLOATS = pa.list_(pa.float32())


def features_of(ids, tags=None, numbers=None, vector=None):
    nothing = [[]] * len(ids)
    return pa.table(
        {
            "item_id": ids,
            "tags": pa.array(tags or nothing, pa.list_(pa.string())),
            "numbers": pa.array(numbers or nothing, FLOATS),
            "vector": pa.array(vector or nothing, FLOATS),
        }
    )


@pytest.mark.parametrize("kind", ["tags", "numbers", "vector"])
def test_features_match_users_to_items_that_training_never_saw(kind):
    """Each user sees and clicks only odd or only even items. After training, all the items are new ones."""
    rng = np.random.default_rng(0)
    item = 2 * rng.integers(20, size=(200, 30)) + np.arange(200)[:, None] % 2
    dataset = synthetic.dataset_of(item, rng.random(item.shape) < 0.5, 80)
    histories = replace(dataset.histories, item=dataset.histories.item + np.int32(40) * (dataset.split > 0))
    values = {
        "tags": [["side=a"], ["side=b"]],
        "numbers": [[5.0], [900.0]],
        "vector": [[1.0, 0.0], [0.0, 1.0]],
    }
    features = features_of(dataset.items.ids, **{kind: values[kind] * 40})
    network = {"width": 16, "layers": 1, "steps": 8, "epochs": 1, "learning_rate": 0.02}
    run = Experiment(
        replace(dataset, histories=histories, features=features), resolve_settings({"recommender": network})
    )
    lists = rank_cases(fitting.pretrain(run, None).recommender, run.test, depth=80).lists
    best_new = np.take_along_axis(lists, (lists >= 40).argmax(1)[:, None], axis=1)[:, 0]
    assert np.mean(best_new % 2 == run.test.users % 2) > 0.95


def test_missing_values_and_unlisted_items_encode_as_zeros():
    items = Vocabulary(["a", "b", "c", "unlisted"])
    encoder = ContentEncoder.fit(
        features_of(["a", "b", "c"], numbers=[[1], [9], [np.nan]], vector=[[1], [2], []]), items
    )
    assert encoder.encode(features_of(["c"], numbers=[[np.nan]]), items)[1].count_nonzero() == 0
    with pytest.raises(CaserecError, match="trained with 2"):
        encoder.encode(features_of(["c"], numbers=[[1, 2, 3]]), items)


def test_neighbours_are_items_from_the_same_history_in_any_catalogues_codes():
    histories = synthetic.histories_of([[(0, 1)], [(1, 0)]], [[(2, 1)], [(3, 1)]])
    neighbours = Neighbours.count(histories, np.arange(4), 4)
    assert (neighbours.lift > 0).sum(1).tolist() == [1, 1, 1, 1, 0]
    assert neighbours.item[:4, 0].tolist() == [1, 0, 3, 2]
    renumbered = neighbours.renumbered(torch.tensor([3, UNKNOWN, 2, 0, UNKNOWN]))
    assert (renumbered.lift > 0).sum(1).tolist() == [1, 0, 1, 0, 0]
    assert renumbered.item[[0, 2], 0].tolist() == [2, 0]
