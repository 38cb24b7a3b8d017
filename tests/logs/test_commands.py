"""`caserec inspect` and `caserec download`, and the examples in docs/logs.md."""

import hashlib
import io
import json
import re
import shlex
import tarfile
import threading
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from caserec.cli import main
from caserec.logs.download import DATASETS
from tests.logs.samples import HEADER, ROWS, as_csv, busy_log

PAGE = (Path(__file__).parents[2] / "docs/logs.md").read_text("utf-8")
EXAMPLES = [section for section in re.split(r"^#+ ", PAGE, flags=re.MULTILINE) if "```console" in section]


def caserec(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("section", EXAMPLES, ids=lambda section: section.partition("\n")[0])
def test_the_docs_examples_print_what_they_show(section, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", section, re.DOTALL):
        Path(name).write_text(content)
    command, shown = re.search(r"```console\n\$ caserec (.*?)\n(.*?)```", section, re.DOTALL).groups()
    printed = caserec(*shlex.split(command)).output.splitlines()
    assert [line for line in shown.splitlines() if line not in printed] == []


def test_inspect_reports_what_was_dropped_and_why_training_would_stop(write, tmp_path):
    file = write(as_csv([*ROWS, ROWS[0], ("u", "i", "?", 0)]))
    result = caserec("inspect", file, "--dropped", tmp_path / "dropped.csv")
    assert result.exit_code == 0
    assert f"{file} line 7: '?'" in result.output
    assert "too small to split" in result.output
    assert re.findall(r',(\d),"([a-z ]+)"', (tmp_path / "dropped.csv").read_text()) == [
        ("6", "duplicate"),
        ("7", "unreadable click flag"),
    ]


@pytest.mark.parametrize("width", [3, 4])
def test_the_cleaned_rows_are_a_log_with_the_same_fingerprint(write, tmp_path, width):
    rows, out = busy_log(), tmp_path / "clean.parquet"
    first = caserec(
        "inspect", write(as_csv([row[:width] for row in rows], HEADER[:width])), "--json", "--out", out
    )
    table = pq.read_table(out)
    user, item, click, time = min(rows, key=lambda row: row[0])
    expected = [user, item, click, datetime.fromtimestamp(time, UTC) if width == 4 else None]
    assert [table[name][0].as_py() for name in HEADER] == expected
    assert table["timestamp"].type == pa.timestamp("us", "UTC")
    assert (
        json.loads(caserec("inspect", out, "--json").stdout)["fingerprint"]
        == json.loads(first.stdout)["fingerprint"]
    )


def test_inspect_never_writes_over_a_log(write):
    file = write(as_csv(ROWS))
    result = caserec("inspect", file, "--out", file)
    assert (result.exit_code, file.read_text("utf-8")) == (1, as_csv(ROWS))


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves a stand-in for the makers' archive, and returns its address and checksum."""
    archive, content = tmp_path / "set.tar.gz", as_csv(ROWS).encode()
    with tarfile.open(archive, "w:gz") as members:
        member = tarfile.TarInfo("KuaiRand-Pure/data/log_standard.csv")
        member.size = len(content)
        members.addfile(member, io.BytesIO(content))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield (
            f"http://127.0.0.1:{server.server_port}/set.tar.gz",
            hashlib.md5(archive.read_bytes()).hexdigest(),
        )
        server.shutdown()


def test_download_unpacks_an_archive_with_the_right_checksum(mirror, tmp_path, monkeypatch, read):
    url, md5 = mirror
    monkeypatch.setitem(DATASETS, "kuairand", replace(DATASETS["kuairand"], archive=url, md5=md5))
    result = caserec("download", "kuairand", "--to", tmp_path / "data")
    assert "CC BY-SA 4.0" in result.output
    assert read(tmp_path / "data/log_*.csv").rows == ROWS


@pytest.mark.parametrize(("suffix", "message"), [("", "arrived damaged"), (".gone", "404")])
def test_a_failed_download_leaves_no_file(mirror, tmp_path, suffix, message):
    result = caserec("download", "kuairand", "--url", mirror[0] + suffix, "--to", tmp_path / "data")
    assert (result.exit_code, list((tmp_path / "data").iterdir())) == (1, [])
    assert message in result.output


@pytest.mark.parametrize("name", [name for name, dataset in DATASETS.items() if not dataset.archive])
def test_other_datasets_say_where_to_ask(name):
    assert DATASETS[name].page in caserec("download", name).output
