"""The `[imrl]` settings: the recommender that learns by interaction."""

from dataclasses import dataclass
from typing import Any, Literal

from caserec.config.learning import require_positive
from caserec.errors import require

Learner = Literal["imrl", "imrl-e", "imrl-a", "imrl-t", "imrl-kl", "sac", "td3", "ddpg"]
Agent = Literal[Learner, "random", "constant"]


@dataclass(frozen=True)
class ImrlSettings:
    env: str | None = None  # train in this environment, not in a simulator of the logs' users
    users: str | None = None  # a file of user features
    agent: Learner = "imrl"  # the one that is registered
    rivals: tuple[Agent, ...] = ("sac", "random", "constant")
    seeds: int = 5

    steps: int = 64_000  # of the environment, for each agent and seed
    environments: int = 16  # stepped together, with one gradient step after each
    random_steps: int = 2_000  # before learning starts
    width: int = 64
    batch: int = 128
    learning_rate: float = 0.001
    discount: float = 0.8
    temperature: float = 0.05  # where SAC's starts
    checkpoints: int = 8
    episodes: int = 32  # played at each checkpoint

    empowerment: float = 0.1  # β
    counterfactuals: int = 4  # tried for each transition that passes the threshold
    tolerance: float = 0.3  # how far a swap may move a prediction, in standard deviations
    threshold: float = 1.0  # σ
    threshold_episodes: int = 100  # λ has halved after this many

    def __post_init__(self) -> None:
        require_positive(self, "seeds", "steps", "environments", "random_steps", "width", "batch")
