"""RecBole's half of recbole_peer.py. It runs in an environment that has RecBole, and need not have caserec.

python benchmarks/recbole_run.py FOLDER MODEL MAX_CLICKS
"""

import json
import os
import sys
import time
import warnings

import numpy as np
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.utils import get_model, get_trainer, init_seed

RECIPE = {
    "epochs": 30,
    "stopping_step": 2,  # it stops on the third epoch without a gain
    "train_batch_size": 512,
    "learning_rate": 0.003,
    "hidden_dropout_prob": 0.2,
    "attn_dropout_prob": 0.2,
    "mask_ratio": 0.4,
}
PLUMBING = {
    "data_path": ".",
    "benchmark_filename": ["train", "validation", "test"],
    "load_col": None,
    "alias_of_item_id": ["item_id_list"],
    "train_neg_sample_args": None,
    "metrics": ["NDCG"],
    "topk": [50],
    "valid_metric": "NDCG@50",
    "eval_batch_size": 4096,
    "use_gpu": False,
    "show_progress": False,
}


def main(folder: str, name: str, max_clicks: str) -> None:
    os.chdir(folder)
    warnings.simplefilter("ignore")
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # its own checkpoint holds its settings
    config = Config(name, "clicks", config_dict=RECIPE | PLUMBING | {"MAX_ITEM_LIST_LENGTH": int(max_clicks)})
    init_seed(config["seed"], reproducibility=True)
    dataset = create_dataset(config)
    train, validation, test = data_preparation(config, dataset)
    model = get_model(name)(config, train.dataset)
    trainer, curve = get_trainer(config["MODEL_TYPE"], name)(config, model), []
    started = time.process_time()
    trainer.fit(train, validation, verbose=False, callback_fn=lambda epoch, score: curve.append(score))
    seconds = time.process_time() - started
    model.load_state_dict(torch.load(trainer.saved_model_file)["state_dict"])
    with torch.no_grad():
        scores = torch.cat([model.eval().full_sort_predict(batch[0]) for batch in test])
    np.savez(
        f"{name}.npz",
        scores=scores[:, 1:].numpy(),  # its first item is padding
        items=dataset.field2id_token["item_id"][1:].astype(int),
        cases=dataset.id2token("user_id", test.dataset["user_id"].numpy()).astype(int),
        curve=curve,
        seconds=seconds,
    )
    print(name, json.dumps(curve))


if __name__ == "__main__":
    arguments, sys.argv = sys.argv[1:], sys.argv[:1]  # RecBole reads the command line as settings
    main(*arguments)
