"""Turns log files into cleaned, split impressions by running sql/. The only importer of DuckDB."""

from caserec.logs.files import source_signature
from caserec.logs.items import read_items
from caserec.logs.pipeline import ingest
from caserec.logs.users import read_users

__all__ = ["ingest", "read_items", "read_users", "source_signature"]
