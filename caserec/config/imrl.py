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
    rivals: tuple[Agent, ...] = ("sac", "constant", "random")
    seeds: int = 5

    steps: int = 32_000  # of the environment, for each agent and seed
    environments: int = 16  # stepped together, with one gradient step after each
    random_steps: int = 1_000  # before learning starts
    width: int = 64
    batch: int = 128
    learning_rate: float = 0.003
    discount: float = 0.8
    checkpoints: int = 8
    episodes: int = 32  # played at each checkpoint

    empowerment: float = 1.0  # β, in standard deviations of the reward
    counterfactuals: int = 4  # tried for each transition that passes the threshold
    tolerance: float = 0.3  # how far a swap may move a prediction, in standard deviations
    threshold: float = 1.0  # sigma, as a multiple of the mean positive reward

    horizon: int = 20  # impressions in an episode of the simulator
    support: float = 0.25  # weight of the log-chance that the logs' own recommender shows an item
    caution: float = 1.0  # how fast the simulator's reward is discounted where the logs have never been
    reach: float = 0.5  # log-odds by which an action of length 1 can move an item's score

    @property
    def agents(self) -> list[str]:
        return list(dict.fromkeys([self.agent, *self.rivals]))

    def __post_init__(self) -> None:
        require_positive(self, "seeds", "environments", "random_steps", "width", "batch", "learning_rate")
        require_positive(self, "checkpoints", "episodes", "counterfactuals", "tolerance", "horizon", "reach")
        for name in ("empowerment", "threshold", "support", "caution"):
            require(getattr(self, name) >= 0, f"{name} cannot be negative")
        require(0 <= self.discount <= 1, "discount must be from 0 to 1")
        require(self.environments > 1, "environments must be at least 2: counterfactuals need other users")
        require(self.steps > self.random_steps, "steps must be above random_steps")
        require(
            self.checkpoints * self.environments <= self.steps,
            "steps must be at least checkpoints × environments",
        )
        require("" not in (self.env, self.users), "env or users is empty. Is a shell variable unset?")


QUICK_IMRL: dict[str, Any] = {"seeds": 2, "steps": 8_000, "checkpoints": 4}
