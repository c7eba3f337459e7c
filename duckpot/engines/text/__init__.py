"""CSV and JSON Lines: reading them with types that hold for whole files, and writing CSV."""

from duckpot.engines.text.delimited import CsvReader, open_csv
from duckpot.engines.text.jsonl import open_jsonl
from duckpot.engines.text.options import CsvOptions
from duckpot.engines.text.writing import csv_copy

__all__ = ["CsvOptions", "CsvReader", "csv_copy", "open_csv", "open_jsonl"]
