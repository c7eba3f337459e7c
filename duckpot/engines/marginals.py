"""Plain sums of tables that are already in memory, computed without a statement."""

from __future__ import annotations

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import pyarrow as pa

from duckpot import coded
from duckpot.compiler import Order
from duckpot.nodes import Node, Source
from duckpot.tables import Memory
from duckpot.variables import PVAL

_MOST_ROWS = 2**22  # the database reads a longer table quicker than it is coded


class Marginals:
    """Each column is coded once, however many sums read it, and forgotten with its table."""

    def __init__(self) -> None:
        self._coded: WeakKeyDictionary[Memory, tuple[coded.Coded, dict[str, pa.Array]]]
        self._coded = WeakKeyDictionary()

    def of(self, root: Node, names: Sequence[str], order: Order) -> pa.Table | None:
        """The cells of `root` sorted by `names`, or None if that is work for the database."""
        if not isinstance(root, Source) or root.conditions:
            return None
        table = root.table
        if not isinstance(table, Memory) or table.data.num_rows > _MOST_ROWS:
            return None
        if not coded.is_codable(table, names) or list(order) != [(name, False) for name in names]:
            return None
        known, labels = self._coded.get(table) or coded.encode(table, ())
        if lacking := [name for name in names if name not in labels]:
            more, more_labels = coded.encode(table, lacking)
            known = more._replace(
                codes={**known.codes, **more.codes}, sizes={**known.sizes, **more.sizes}
            )
            labels = labels | more_labels
        self._coded[table] = known, labels
        data = coded.decode(known.sum_to(names), labels, names)
        return data.set_column(len(names), PVAL, data[PVAL].cast("int64")) if root.exact else data
