"""Turns log files into cleaned, split impressions by running sql/. The only importer of DuckDB."""

from caserec.logs.features import read_items, read_users
from caserec.logs.files import source_signature
from caserec.logs.pipeline import ingest

__all__ = ["ingest", "read_items", "read_users", "source_signature"]
