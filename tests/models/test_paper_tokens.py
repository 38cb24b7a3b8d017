"""The paper's encoders, against its equations."""

import numpy as np
import torch

from caserec.config.learning import Architecture
from caserec.models.tokenisers import DecisionTokeniser
from caserec.models.windows import latest_windows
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
