"""RecTools' half of speed.py. It runs in an environment of its own, and never imports caserec.

python rectools_peer.py FOLDER

Reads settings.json and three tables of clicks. Writes each epoch's vectors for the cases, and times.json.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pytorch_lightning import Callback, Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel


def read_clicks(file: Path) -> Dataset:
    clicks = pd.read_parquet(file)
    return Dataset.construct(clicks.assign(weight=1.0, datetime=pd.to_datetime(clicks.index, unit="s")))


def save_vectors(model: SASRecModel, cases: Dataset, file: Path) -> None:
    """What `recommend` multiplies, so that caserec's code can filter, rank and score it."""
    known = model.data_preparator.transform_dataset_u2i(cases, cases.user_id_map.external_ids)
    batches = model.data_preparator.get_dataloader_recommend(known, model.recommend_batch_size)
    queries, vectors = model.lightning_model._get_user_item_embeddings(batches, "cpu")
    model.lightning_model.train().requires_grad_()
    extra = model.data_preparator.n_item_extra_tokens
    np.savez(
        file,
        cases=known.user_id_map.external_ids.astype(int),
        queries=queries,
        items=known.item_id_map.external_ids[extra:].astype(int),
        vectors=vectors[extra:].detach(),
    )


def main(folder: Path) -> None:
    settings = json.loads((folder / "settings.json").read_text("utf-8"))
    precision, epochs = settings.pop("precision"), []
    training, cases, everyone = (
        read_clicks(folder / f"{name}.parquet") for name in ("training", "cases", "everyone")
    )

    class Stopwatch(Callback):
        def on_train_epoch_start(self, *_: object) -> None:
            self.started = time.perf_counter()

        def on_train_epoch_end(self, *_: object) -> None:
            epochs.append(time.perf_counter() - self.started)
            save_vectors(model, cases, folder / f"epoch-{len(epochs)}.npz")

    def trainer() -> Trainer:
        quiet = dict.fromkeys(
            ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
        )
        return Trainer(max_epochs=settings["epochs"], precision=precision, callbacks=Stopwatch(), **quiet)

    seed_everything(0, verbose=False)
    model = SASRecModel(**settings, get_trainer_func=trainer)
    model.fit(training)
    started = time.perf_counter()
    model.recommend(everyone.user_id_map.external_ids, everyone, 10, True, on_unsupported_targets="ignore")
    times = {"epochs": epochs, "recommend": time.perf_counter() - started}
    (folder / "times.json").write_text(json.dumps(times), "utf-8")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]))
