"""Fetches public datasets from their makers."""

import hashlib
import shutil
import tarfile
import tempfile
import urllib.request
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from typing import IO

from tqdm import tqdm

from caserec.errors import CaserecError, require


@dataclass(frozen=True)
class Dataset:
    page: str
    logs: str  # the files to pass as --logs
    licence: str = ""
    archive: str | None = None  # None where people must accept terms or log in themselves
    md5: str = ""  # as the makers publish it


DATASETS = {
    "kuairand": Dataset(
        page="https://kuairand.com",
        logs="log_*.csv",
        licence='CC BY-SA 4.0. Cite Gao et al., "KuaiRand: An Unbiased Sequential Recommendation '
        'Dataset with Randomly Exposed Videos", CIKM 2022.',
        archive="https://zenodo.org/records/10439422/files/KuaiRand-Pure.tar.gz",
        md5="0820331067a3784d9691136f772b35a7",
    ),
    "tenrec": Dataset("https://github.com/yuangh-x/2022-NIPS-Tenrec", "QK-video.csv"),
    "zhihurec": Dataset("https://github.com/THUIR/ZhihuRec-Dataset", "inter_impression.csv"),
    "mind": Dataset("https://msnews.github.io", "behaviors.tsv"),
    "ebnerd": Dataset("https://recsys.eb.dk", "behaviors.parquet"),
}


def download(url: str, md5: str, folder: Path) -> list[Path]:
    """Unpacks the archive's files side by side into `folder`, once its checksum is right."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as archive:
            found = _fetch(url, archive)
            require(found == md5, f"{url} arrived damaged: its MD5 is {found}, not {md5}. Try again.")
            archive.seek(0)
            return _unpack(archive, folder)
    except (OSError, HTTPException, ValueError) as error:
        raise CaserecError(f"Cannot download {url} into {folder}: {error}") from None


def _fetch(url: str, archive: IO[bytes]) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    with urllib.request.urlopen(url, timeout=60) as response:
        size = int(response.headers.get("Content-Length", 0)) or None
        with tqdm(total=size, unit="B", unit_scale=True, desc=PurePosixPath(url).name) as progress:
            while chunk := response.read(1 << 20):
                digest.update(chunk)
                progress.update(archive.write(chunk))
    return digest.hexdigest()


def _unpack(archive: IO[bytes], folder: Path) -> list[Path]:
    written = []
    with tarfile.open(fileobj=archive) as members:
        for member in members:
            name = PurePosixPath(member.name).name
            if member.isfile() and not name.startswith(".") and (content := members.extractfile(member)):
                partial = folder / f".{name}"  # hidden from ingest until it is whole
                with partial.open("wb") as file:
                    shutil.copyfileobj(content, file)
                written.append(partial.replace(folder / name))
    return written
