"""The arguments that say where a result goes, and writing it there."""

from __future__ import annotations

import argparse
import csv
import json
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import pyarrow as pa

import duckpot as dp
from duckpot import display
from duckpot.engines.files import replacing
from duckpot.errors import InputError, import_extra
from duckpot.plot import canvas

_BY_EXTENSION = {
    ".csv": "csv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".parquet": "parquet",
    ".txt": "table",
}
_MOST_ALIGNED = 100_000  # rows


def add_output(parser: argparse.ArgumentParser) -> None:
    """The format and the place of the result."""
    parser.add_argument(
        "--format", choices=["table", "csv", "json", "jsonl"], help="table by default"
    )
    parser.add_argument(
        "--output",
        "-o",
        metavar="FILE",
        help="write to a .csv, .json, .jsonl, .parquet or .txt file",
    )


def _format(args: argparse.Namespace) -> str:
    if args.format or not args.output:
        return str(args.format or "table")
    found = _BY_EXTENSION.get(Path(args.output).suffix.lower())
    if found is None:
        raise InputError(
            f"The extension of {args.output} names no format. Use {', '.join(_BY_EXTENSION)}, "
            "or give --format."
        )
    return found


def write(pot: dp.Pot, args: argparse.Namespace, drawn: bool = False) -> None:
    """Write a Pot as `add_output`'s arguments say. One that is `drawn` may be too long to print."""
    chosen = _format(args)
    if chosen == "parquet":
        pot.to_parquet(args.output)
    elif chosen == "csv" and args.output:
        pot.to_csv(args.output)
    elif args.output:
        with replacing(args.output) as path, open(path, "w", encoding="utf-8") as file:
            _write_text(pot, chosen, file)
    else:
        _write_text(pot, chosen, sys.stdout, drawn)


def write_rows(table: pa.Table, args: argparse.Namespace) -> None:
    """The same for a small table that is no Pot. Its text is the names of variables."""
    chosen = _format(args)
    if not args.output:
        _write_rows(table, chosen, sys.stdout)
        return
    with replacing(args.output) as path:
        if chosen == "parquet":
            import pyarrow.parquet as pq

            pq.write_table(table, path)
        else:
            with open(path, "w", encoding="utf-8", newline="") as file:
                _write_rows(table, chosen, file)


def _write_rows(table: pa.Table, chosen: str, file: TextIO) -> None:
    if chosen == "csv":
        from duckpot.engines.text.writing import protected_name

        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(table.column_names)
        for row in table.to_pylist():
            writer.writerow(protected_name(v) if isinstance(v, str) else v for v in row.values())
    elif chosen in ("json", "jsonl"):
        _write_json(table.to_batches(), chosen, file)
    else:
        numbers = [field.name for field in table.schema if pa.types.is_floating(field.type)]
        print(display.aligned(display.cells(table, numbers)), file=file)


def add_plot(parser: argparse.ArgumentParser) -> None:
    """The place of a picture of the result."""
    parser.add_argument("--plot", metavar="FILE", help="also draw it, to a .png, .svg or .pdf file")


def plot(pot: dp.Pot, path: str, title: str) -> None:
    """Draw a Pot into a file, with no window."""
    canvas.picture_format(path)  # before the work, so that a mistake shows at once
    import_extra("matplotlib", "plot").use("agg")
    canvas.save(pot.plot(title=title), path)


def _write_text(pot: dp.Pot, chosen: str, file: TextIO, drawn: bool = False) -> None:
    if chosen == "csv":
        with tempfile.TemporaryDirectory() as folder:
            pot.to_csv(Path(folder, "result.csv"), sort=True)
            with open(Path(folder, "result.csv"), encoding="utf-8", newline="") as written:
                shutil.copyfileobj(written, file)
    elif chosen in ("json", "jsonl"):
        _write_json(pot.to_batches(), chosen, file)
    else:
        table = pot._table(_MOST_ALIGNED + 1)
        if table.num_rows > _MOST_ALIGNED:
            if drawn:
                return
            raise InputError(
                f"The result has more than {_MOST_ALIGNED:,} rows. Use --format csv or --output."
            )
        print(display.aligned(display.cells(table)), file=file)


def _write_json(batches: Iterable[pa.RecordBatch], chosen: str, file: TextIO) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    rows = (encode(row) for batch in batches for row in batch.to_pylist())
    if chosen == "jsonl":
        file.writelines(f"{row}\n" for row in rows)
    elif first := next(rows, None):
        file.write(f"[\n{first}")
        file.writelines(f",\n{row}" for row in rows)
        file.write("\n]\n")
    else:
        file.write("[]\n")
