import subprocess
import sys

WARM_RUNS_IDLE_STEPS = """
import sys
from caserec.config import Settings
from caserec.pipeline.dispatch import open_job
from caserec.pipeline.plan import Plan

job = open_job(Plan(Settings(), "run", "1", True, "", 0, warm=True), None)
trained = (job.prepare(), job.train_simulator(b""), b"weights")
shards = [job.augment(blocks, *trained) for blocks in job.plan_shards()]
print(job.train_recommender(shards, *trained), {"torch", "mlflow"} & set(sys.modules))
"""


def test_steps_with_nothing_to_do_load_neither_torch_nor_mlflow():
    printed = subprocess.check_output([sys.executable, "-c", WARM_RUNS_IDLE_STEPS], text=True)
    assert printed.strip() == "[b'weights'] set()"
