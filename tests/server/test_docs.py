"""The examples in docs/serving.md."""

import re
import shlex
import tomllib
from pathlib import Path

import pyarrow.parquet as pq

from caserec.config import Settings
from caserec.config.load import resolve_settings
from caserec.server import messages
from caserec.server.batching import answer_all
from tests.operations.champions import WORLD, caserec, write_logs
from tests.support import ROOT

PAGE = (ROOT / "docs" / "serving.md").read_text("utf-8")


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_examples_run(models):
    models.add()
    Path("logs").mkdir()
    write_logs(0, 1, "logs/all.parquet")
    pq.write_table(WORLD.item_features(), "items.parquet")
    (script,), (body,) = examples("python"), examples("json")
    exec(script, {})
    (items,) = answer_all(models.stored().predictor(), [messages.Query.model_validate_json(body)])
    assert {item["item_id"] for item in items} == {"i3", "i5", "i6"}
    for command in examples("console"):
        result = caserec(*shlex.split(command.removeprefix("$ caserec ")))
        assert result.exit_code == 0, result.output


def test_the_stated_defaults_and_limits_are_the_real_ones():
    assert resolve_settings(*map(tomllib.loads, examples("toml"))) == Settings()
    limits = (messages.MAX_BODY_BYTES, messages.MAX_HISTORY, messages.MAX_LISTED_ITEMS, messages.MAX_K)
    assert all(f"| {limit:,} " in PAGE for limit in limits)
