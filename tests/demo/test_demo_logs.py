import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from caserec.cli import main
from caserec.demo import World

TINY = ["--users", "30", "--items", "20", "--impressions", "600"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_writes_the_world_and_names_the_next_command():
    options = [*TINY, "--kind", "news", "--seed", "2", "--items-out", "items.parquet"]
    result = CliRunner().invoke(main, ["demo-logs", "logs/demo.parquet", *options])
    world = World("news", 30, 20, 600, seed=2)
    assert pq.read_table("logs/demo.parquet").equals(world.logs())
    assert pq.read_table("items.parquet").equals(world.item_features())
    assert "600 impressions" in result.output
    assert "caserec run --logs logs/demo.parquet --items items.parquet" in result.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["log.csv"], "ends in .parquet"),
        (["log.parquet", "--items-out", "./log.parquet"], "would overwrite"),
        (["log.parquet", "--kind", "shop"], "no demo world of kind"),
        (["taken/log.parquet"], "Cannot write"),
    ],
)
def test_mistakes_get_one_line(arguments, message, tmp_path):
    (tmp_path / "taken").touch()
    result = CliRunner().invoke(main, ["demo-logs", *arguments, *TINY])
    assert result.exit_code == 1
    assert message in result.output
    assert len(result.output.splitlines()) == 1
