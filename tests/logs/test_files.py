"""Globs, folders, partitions and S3."""

import pytest

from caserec.errors import CaserecError
from caserec.logs import source_signature
from tests.logs.samples import ROWS, T, as_csv, as_parquet, compressed


def test_globs_and_folders_pass_over_what_writers_leave_behind(write, read, tmp_path):
    write(as_csv(ROWS[:2]), "logs/a.csv")
    write(as_parquet(ROWS[2:]), "logs/deep/b.parquet")
    for name in ("_SUCCESS", ".a.csv.crc", "_temporary/c.csv", "README.md", "d.csv.tmp"):
        write("not a log", f"logs/{name}")
    folder = tmp_path / "in/logs"
    assert read(folder).rows == read(folder / "*", folder / "**/*.parquet").rows == ROWS
    assert read(folder / "*.csv").rows == ROWS[:2]
    with pytest.raises(CaserecError, match=r"No file matches .*\.tsv"):
        read(folder, folder / "*.tsv")


@pytest.mark.parametrize("folder", ["date=2024-03-{}", "dt=202403{}/hour=10", "year=2024/month=3/day={}"])
def test_a_window_of_days_opens_only_its_partitions(write, read, tmp_path, folder):
    write(as_csv(ROWS[:3]), f"{folder.format(15)}/part.csv")
    for day in (14, 16):
        write(b"\0 would stop the run", f"{folder.format(day)}/part.csv")
    assert read(tmp_path / "in", since="2024-03-15", until="2024-03-15").rows == ROWS[:3]


def test_a_window_of_days_applies_to_rows_too(write, read):
    result = read(write(as_csv(ROWS)), since="2024-03-16")
    assert (result.rows, result.dropped) == (ROWS[3:], {"outside the days asked for": 3})


def test_a_linked_folder_is_read(write, read, tmp_path):
    write(as_csv(ROWS[:2]), "logs/a.csv")
    (tmp_path / "in/logs/older").symlink_to(write(as_csv(ROWS[2:]), "archive/b.csv").parent)
    assert read(tmp_path / "in/logs").rows == ROWS


def test_a_partition_is_a_column(write, read, tmp_path):
    for click in (0, 1):
        write(as_csv([("u", "a", T + click)], ("user", "item", "time")), f"clicked={click}/part.csv")
    assert read(tmp_path / "in").column("clicked") == [0, 1]


def test_the_signature_changes_only_with_the_files(write, tmp_path):
    write("a")
    logs = [str(tmp_path / "in")]
    signatures = [source_signature(logs), source_signature(logs)]
    for name in ("log.csv", "more.csv"):
        write("ab", name)
        signatures.append(source_signature(logs))
    assert signatures[0] == signatures[1]
    assert len(set(signatures)) == 3


@pytest.fixture
def bucket(monkeypatch):
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    environment = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    yield boto3.resource("s3", endpoint_url=endpoint).create_bucket(Bucket="logs")
    server.stop()


def test_s3(bucket, read):
    bucket.put_object(Key="feed/date=2024-03-15/a b.csv.gz", Body=compressed(as_csv(ROWS[:3]), "gzip"))
    bucket.put_object(Key="feed/date=2024-03-16/b.parquet", Body=as_parquet(ROWS[3:]))
    bucket.put_object(Key="feed/_SUCCESS", Body=b"")
    assert read("s3://logs/feed/").rows == ROWS
    assert read("s3://logs/feed/*/*.gz").rows == ROWS[:3]
    assert read("s3://logs/feed/date=2024-03-16/b.parquet").rows == ROWS[3:]
    with pytest.raises(CaserecError, match="No file matches s3://logs/other"):
        read("s3://logs/other")
