"""Learning curves, summed up over seeds as interquartile means (Agarwal and others, 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from caserec.evaluation.intervals import RESAMPLES, Estimate


@dataclass(frozen=True)
class Curve:
    agent: str
    seed: int
    steps: list[int]
    returns: list[float]  # the mean of the evaluation episodes at each of the steps
    seconds: float  # of CPU in training, the environment's included


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """Along the last axis. Of five values, it is the mean of the middle three."""
    cut = values.shape[-1] // 4
    return np.sort(values)[..., cut : values.shape[-1] - cut].mean(-1)


def over_seeds(values: np.ndarray) -> Estimate:
    """With a 95% interval from resampling the seeds."""
    resampled = np.random.default_rng(0).choice(values, (RESAMPLES, len(values)))
    low, high = np.quantile(interquartile_mean(resampled), [0.025, 0.975])
    return {"value": float(interquartile_mean(values)), "low": float(low), "high": float(high)}


def compare_curves(curves: Sequence[Curve], own: str) -> dict[str, dict[str, Any]]:
    """Each agent's figures. `lead` is how far `own` ends ahead of it, paired by seed."""
    runs: dict[str, list[Curve]] = {curve.agent: [] for curve in curves}
    for curve in sorted(curves, key=lambda curve: curve.seed):
        runs[curve.agent].append(curve)
    returns = {agent: np.array([curve.returns for curve in each]) for agent, each in runs.items()}
    return {
        agent: {
            "steps": each[0].steps,
            "curve": [over_seeds(checkpoint) for checkpoint in returns[agent].T],
            "lead": None if agent == own else over_seeds(returns[own][:, -1] - returns[agent][:, -1]),
            "seeds": {str(curve.seed): curve.returns for curve in each},
            "seconds": float(np.median([curve.seconds for curve in each])),
        }
        for agent, each in runs.items()
    }


def steps_to_reach(entry: dict[str, Any], target: float) -> int | None:
    """The first checkpoint at which an agent's curve is at the target or above."""
    reached = (step for step, at in zip(entry["steps"], entry["curve"], strict=True) if at["value"] >= target)
    return next(reached, None)
