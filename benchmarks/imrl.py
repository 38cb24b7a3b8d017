"""IMRL against SAC, TD3, DDPG, the best constant action and chance, in environments by other authors.

    python -m benchmarks.imrl RESULTS_FOLDER

benchmarks/imrl_environments.py says what to install. Each run is kept in the folder, so the command
carries on where it was stopped.
"""

import argparse
import json
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate

from caserec.config.imrl import ImrlSettings
from caserec.evaluation.intervals import Estimate
from caserec.imrl.curves import Curve, compare_curves, steps_to_reach
from caserec.imrl.environments import make_environments
from caserec.imrl.training import Task, train

DISCOUNTS = {"sardine_items": 0.5, "sardine_slates": 0.5, "RecSim": 0.98, "RecoGym": 0.0}
ABLATED_IN = "sardine_slates"  # its rewards are graded, which the threshold needs
LEARNERS = ("imrl", "sac", "td3", "ddpg")
ABLATIONS = ("imrl-e", "imrl-a", "imrl-t", "imrl-kl")
RATES = (0.0003, 0.001, 0.003)
TUNING_SEED = 200
SEEDS = range(5)


def run(folder: Path, env: str, agent: str, seed: int, settings: ImrlSettings) -> Curve:
    file = folder / f"{env}-{agent}-{seed}-{settings.steps}-{settings.learning_rate}.json"
    if not file.exists():
        task = Task(partial(make_environments, f"benchmarks.imrl_environments:{env}"))
        curve, _ = train(agent, seed, task, replace(settings, discount=DISCOUNTS[env]))
        file.write_text(json.dumps(asdict(curve)))
    return Curve(**json.loads(file.read_text()))


def tuned(folder: Path, agent: str, settings: ImrlSettings) -> ImrlSettings:
    """The learning rate whose curves are highest over all the environments, each on its own scale."""
    trials = [replace(settings, learning_rate=rate, checkpoints=4) for rate in RATES]
    heights = np.array(
        [
            [np.mean(run(folder, env, agent, TUNING_SEED, each).returns) for each in trials]
            for env in DISCOUNTS
        ]
    )
    return replace(settings, learning_rate=RATES[(heights / heights.max(1, keepdims=True)).mean(0).argmax()])


def written(estimate: Estimate | None, sign: str = "") -> str:
    return "{value:{s}.2f} [{low:{s}.2f}, {high:{s}.2f}]".format(**estimate, s=sign) if estimate else ""


def table(curves: list[Curve]) -> str:
    agents = compare_curves(curves, "imrl")
    sac = agents["sac"]
    rows = [
        [
            agent,
            written(entry["curve"][len(entry["curve"]) // 2 - 1]),
            written(entry["curve"][-1]),
            written(entry["lead"], "+"),
            steps_to_reach(entry, sac["curve"][-1]["value"]) or "never",
            f"{entry['seconds'] / sac['seconds']:.2f}",
        ]
        for agent, entry in agents.items()
    ]
    headers = ["Agent", "Halfway", "Final", "IMRL's lead", "Steps to SAC's final", "CPU ÷ SAC's"]
    return tabulate(rows, headers, "github", disable_numparse=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=16_000)
    arguments = parser.parse_args()
    folder, shared = arguments.folder, ImrlSettings(steps=arguments.steps, episodes=20)
    folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    settings = {agent: tuned(folder, agent, shared) for agent in LEARNERS}
    print("Learning rates:", {agent: each.learning_rate for agent, each in settings.items()}, flush=True)
    settings |= dict.fromkeys(ABLATIONS, settings["imrl"]) | dict.fromkeys(("constant", "random"), shared)
    for env in DISCOUNTS:
        agents = [agent for agent in settings if agent not in ABLATIONS or env == ABLATED_IN]
        curves = [run(folder, env, agent, seed, settings[agent]) for seed in SEEDS for agent in agents]
        print(f"\n{env}\n\n{table(curves)}", flush=True)


if __name__ == "__main__":
    main()
