"""Validation NDCG@10 of the default recommender, without augmentation, with one part taken out at a time.

python benchmarks/ablation.py DATA LOG [PART]...
"""

import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import click
from logs import experiment_for

from caserec.evaluation import metrics
from caserec.evaluation.ranking import rank_cases
from caserec.models.blend import Blend
from caserec.models.neighbours import Neighbours
from caserec.pipeline import fitting
from caserec.pipeline.experiment import Experiment
from caserec.tuning.blend import fit_blend

SETTINGS = {
    "exposure-head": {"exposure_loss": 0},
    "response-head": {"response_loss": 0},
    "spectral-start": {"spectral_start": False},
    "hidden-ids": {"rare_impressions": 0, "id_dropout": 0},
}
INPUTS = ("trends", "time-gaps", "item-features")


def show(part: str, run: Experiment, model: fitting.Fitted) -> None:
    ndcg = metrics.ndcg(rank_cases(model.recommender, run.validation).rank, 10).mean()
    print(f"without {part}: {ndcg:.4f} ({len(model.curve)} epochs)", flush=True)


def ablate(part: str, run: Experiment) -> None:
    recommender = replace(run.settings.recommender, **SETTINGS.get(part, {}))
    run = replace(run, settings=replace(run.settings, recommender=recommender))
    if part == "item-features":
        run = replace(run, dataset=replace(run.dataset, features=None))
    model = fitting.blended(run, fitting.pretrain(run, None if part == "trends" else run.fit_trend()))
    show(part, run, model)
    if part == "nothing":
        network = model.network
        network.reranker = None
        show("reranker", run, model)
        network.set_blend(Blend.initial())
        show("reranker and fitted-blend", run, model)
        network.neighbours = Neighbours.none(len(network.items))
        fit_blend(network, model.recommender, run.validation.sample(fitting.BLEND_CASES))
        show("reranker and neighbours", run, model)


@click.command()
@click.argument("data", type=Path)
@click.argument("log")
@click.argument("parts", nargs=-1, type=click.Choice(["nothing", *SETTINGS, *INPUTS]))
def main(data: Path, log: str, parts: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = experiment_for(log, data, Path(scratch), seed=0)
        for part in parts or ("nothing", *SETTINGS, *INPUTS):
            one_bucket = patch(
                "caserec.models.windows._gap_edges", lambda arrays, device: arrays.arange(0, device=device)
            )
            with one_bucket if part == "time-gaps" else nullcontext():
                ablate(part, run)


if __name__ == "__main__":
    main()
