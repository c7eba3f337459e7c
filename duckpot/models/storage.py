"""A model as one Parquet file. docs/formats.md describes the layout."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from duckpot.engines.files import PathLike, replacing
from duckpot.engines.frames import sql_type_of
from duckpot.errors import InputError
from duckpot.models import cells
from duckpot.models.cells import Cells, Domain
from duckpot.models.fitting import Fitted
from duckpot.models.model import Model
from duckpot.models.network import BayesNet
from duckpot.models.textfile import as_path
from duckpot.pot import Pot, engine_for
from duckpot.variables import PVAL, Var

FORMAT_VERSION = 1
_KEY = b"duckpot.model"


def save(model: Model, path: PathLike) -> None:
    """Write the levels of every variable, and then the cells of every table."""
    import pyarrow.parquet as pq

    if isinstance(model, BayesNet):
        tables = [table.cells for table in model._tables.values()]
        header: dict[str, Any] = {"kind": "bayes_net", "absent": model.absent}
        if model._fitted:
            tables += model._fitted.counts.values()
            header["priors"] = model._fitted.priors
    else:
        runner = engine_for(model.pots)
        tables = cells.encode(cells.in_memory(runner, [pot._node for pot in model.pots]))
        header = {"kind": "model"}
    by_name = cells.domains_of(tables)
    domains = [by_name[name] for name in model.vars]
    types = list(dict.fromkeys(domain.array.type for domain in domains))
    header["version"] = FORMAT_VERSION
    header["variables"] = [
        {
            "name": domain.var.name,
            "column": f"label_{types.index(domain.array.type)}",
            "levels": len(domain),
            "declared": len(domain.var.levels or ()),
        }
        for domain in domains
    ]
    header["tables"] = [
        {"variables": table.names, "rows": len(table.pvals), "column": _column(table)}
        for table in tables
    ]
    parts = [
        pa.table({"variable": pa.repeat(each["name"], len(domain)), each["column"]: domain.array})
        for each, domain in zip(header["variables"], domains, strict=True)
    ]
    for i, table in enumerate(tables):
        width, rows = table.codes.shape
        offsets = pa.array(np.arange(rows + 1) * width, pa.int64())
        cell = pa.LargeListArray.from_arrays(offsets, pa.array(table.codes.T.ravel(), pa.int32()))
        parts.append(
            pa.table({"table": np.full(rows, i), "cell": cell, _column(table): table.pvals})
        )
    data = pa.concat_tables(parts, promote_options="default")
    data = data.replace_schema_metadata({_KEY: json.dumps(header)})
    with replacing(as_path(path)) as partial, open(partial, "wb") as file:
        pq.write_table(data, file, compression="zstd", write_page_checksum=True)


def _column(table: Cells) -> str:
    return "log_pval" if table.log else "count" if table.pvals.dtype.kind == "i" else PVAL


def load_model(path: PathLike) -> Model:
    """The `Model` or `BayesNet` that `save` wrote, with its types and its order of levels."""
    import pyarrow.parquet as pq

    name = as_path(path)
    try:
        with open(name, "rb") as file:
            data = pq.ParquetFile(file, page_checksum_verification=True).read(use_threads=False)
    except (OSError, pa.ArrowException, ValueError) as error:
        cause = str(getattr(error, "strerror", None) or error).strip().partition("\n")[0]
        raise InputError(f"Cannot read {name} as a saved model: {cause}") from None
    if _KEY not in (data.schema.metadata or {}):
        raise InputError(f"{name} is not a saved model. To read it as a table, use dp.read().")
    try:
        header = json.loads(data.schema.metadata[_KEY])
        if (version := header["version"]) == FORMAT_VERSION:
            return _model(header, data)
    except (ValueError, LookupError, TypeError, AttributeError, pa.ArrowException) as error:
        raise InputError(f"The saved model {name} is damaged: {error}") from None
    raise InputError(
        f"{name} has format version {version}, and this duckpot reads version {FORMAT_VERSION}. "
        "Upgrade duckpot."
    )


def _model(header: Mapping[str, Any], data: pa.Table) -> Model:
    domains, start = {}, 0
    for each in header["variables"]:
        name, labels = each["name"], data[each["column"]].slice(start, each["levels"])
        declared = tuple(labels.slice(0, each["declared"]).to_pylist()) or None
        var = Var(name, sql_type_of(labels.type, name), declared, not labels.null_count)
        domains[name] = Domain(var, labels.combine_chunks())
        start += each["levels"]
    tables = []
    for each in header["tables"]:
        own = [domains[name] for name in each["variables"]]
        tables.append(_cells(own, data.slice(start, each["rows"]), each["column"]))
        start += each["rows"]
    if start != data.num_rows:
        raise ValueError(f"it has {data.num_rows} rows, not {start}.")
    if header["kind"] == "bayes_net":
        cpts, counts = (
            {table.names[-1]: table for table in part}
            for part in (tables[: len(domains)], tables[len(domains) :])
        )
        net = BayesNet._of(cpts, header["absent"])
        if counts:
            net._fitted = Fitted(counts, {name: float(header["priors"][name]) for name in cpts})
        return net
    model = Model([Pot._of(table.node()) for table in tables])
    model._vars = {name: domain.var for name, domain in domains.items()}
    return model


def _cells(domains: Sequence[Domain], rows: pa.Table, column: str) -> Cells:
    codes = rows["cell"].combine_chunks().flatten().to_numpy().reshape(len(rows), len(domains)).T
    table = Cells(tuple(domains), codes, rows[column].to_numpy(), column == "log_pval")
    known = all(((c >= 0) & (c < len(d))).all() for d, c in zip(domains, codes, strict=True))
    valid = table.log or ((table.pvals >= 0) & np.isfinite(table.pvals)).all()
    if not (known and valid) or len(np.unique(cells.row_keys(domains, codes))) < len(rows):
        raise ValueError(f"the table on {table.names} has cells that cannot be.")
    return table
