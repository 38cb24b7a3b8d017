"""The paper's encoders, against its equations."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from caserec.config.learning import Architecture, ModelSettings
from caserec.models.tokenisers import DecisionTokeniser
from caserec.models.windows import latest_windows
from caserec.training.examples import Examples
from tests.synthetic import histories_of

ARCHITECTURE = Architecture(tokeniser="decision", steps=4, state_length=3, width=8)
HISTORY = histories_of([[(item, clicked)] for item, clicked in enumerate([1, 0, 1, 1, 0, 1])])


def test_a_state_is_a_gru_over_the_last_impressions():
    tokeniser, vectors, gru = DecisionTokeniser(ARCHITECTURE, [0, 1]), torch.randn(7, 8), torch.nn.GRU(8, 8)
    gru.weight_ih_l0, gru.bias_ih_l0 = tokeniser.gru_input.weight, tokeniser.gru_input.bias
    gru.weight_hh_l0, gru.bias_hh_l0 = tokeniser.gru_hidden.weight, tokeniser.gru_hidden.bias
    inputs = vectors[:6] + tokeniser.feedback(torch.from_numpy(HISTORY.feedback).long())
    expected = torch.stack([gru(inputs[end - 3 : end])[0][-1] for end in range(3, 7)])
    torch.testing.assert_close(
        tokeniser.encode_states(latest_windows(HISTORY, ARCHITECTURE), vectors)[0], expected
    )


def test_return_to_go_at_inference_is_past_rewards_plus_the_wanted_one():
    returns = DecisionTokeniser(ARCHITECTURE, [0.25, 1]).returns_to_go(latest_windows(HISTORY, ARCHITECTURE))
    np.testing.assert_allclose(returns, [[3.25, 2.25, 2, 1]])


def test_a_trajectory_has_three_tokens_a_step_less_the_action_to_predict():
    tokens = DecisionTokeniser(ARCHITECTURE, [0, 1])(latest_windows(HISTORY, ARCHITECTURE), torch.randn(7, 8))
    assert tokens.shape == (1, 3 * 4 - 1, 8)


def test_without_the_encoder_a_state_is_the_mean_of_the_last_items():
    architecture, vectors = replace(ARCHITECTURE, steps=8, state_encoder="mean"), torch.randn(7, 8)
    states = DecisionTokeniser(architecture, [0, 1]).encode_states(
        latest_windows(HISTORY, architecture), vectors
    )
    expected = [torch.zeros(8), *(vectors[max(end - 3, 0) : end].mean(0) for end in range(1, 7))]
    torch.testing.assert_close(states[0, :7], torch.stack(expected))


@pytest.mark.parametrize(
    ("changes", "targets"),
    [
        ({"relabel": True}, [0, 2, 2, 3, 5, 5]),  # the next click, eq. 13
        ({"relabel": False}, [0, 1, 2, 3, 4, 5]),  # No-Des: the next action
        ({"reads_skips": False}, [0, 2, 3, 5]),  # DT: it never sees the skips
    ],
)
def test_what_each_step_of_a_decision_transformer_predicts(changes, targets):
    examples = Examples(HISTORY, ModelSettings(tokeniser="decision", steps=8, **changes))
    batch = examples.batch(*examples.plan(100, np.random.default_rng(0)))
    assert batch.click_item[batch.click_moment.argsort()].tolist() == targets
