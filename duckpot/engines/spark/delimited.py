"""CSV on Spark: the executors split the lines and group the cells, and the driver settles types."""

from __future__ import annotations

import re
from collections import Counter

from duckpot.engines.database import Database
from duckpot.engines.files import Listing
from duckpot.engines.spark.storage import ClusterListing
from duckpot.engines.text import CsvOptions, copies
from duckpot.engines.text.delimited import CsvReader, Part
from duckpot.errors import InputError

MOST_ON_DRIVER = 10**9  # bytes of files that the driver reads through by itself
_MISREAD = re.compile(r"Spark cannot split|FAILED_READ_FILE|MALFORMED|ARITY_MISMATCH")


class SparkCsvReader(CsvReader):
    """Tries three ways in turn: by lines, by whole files, and on the driver as on one machine."""

    def __init__(
        self,
        parts: list[Part],
        listing: Listing,
        names: list[str],
        blanks: Counter[str],
        options: CsvOptions,
    ) -> None:
        super().__init__(parts, listing, names, blanks, options)
        assert isinstance(listing, ClusterListing)
        self._is_small = listing.size <= MOST_ON_DRIVER

    def _prepare(self, db: Database) -> None:
        options = self.notation.options
        for part in [] if self._prepared else self._parts:
            file = part.file
            if options.skip_footer or part.layout.skip > 1:
                self._to_driver(db, f"{file.name} has rows above its header or below its data.")
            elif not file.native or file.compression != "none" and not file.path.endswith(".gz"):
                self._to_driver(db, f"{file.name} is not UTF-8, either plain or as .gz.")
            elif file.compression != "none" and not (options.totals or self._is_small):
                raise InputError(
                    f"Only reading all of {file.name} would show if it ends with a total. "
                    "Pass skip_footer=0 if every row is data."
                )
        super()._prepare(db)

    def recover(self, db: Database, cause: Exception | None) -> bool:
        if self._parts[0].copy is not None:
            return super().recover(db, cause)
        if cause is not None and not _MISREAD.search(str(cause)):
            return False
        if cause is not None and not self._more:
            self._more = ", parallel=false"
        else:
            self._to_driver(db, str(cause or "Some quoted cells have spaces before them."))
        return True

    def _to_driver(self, db: Database, cause: str) -> None:
        if not self._is_small:
            raise InputError(
                f"{cause} Spark cannot read such CSV, and it is more than the driver reads by "
                f"itself ({MOST_ON_DRIVER / 1e9:g} GB). Correct the files, or read them with "
                "spark.read and pass the DataFrame."
            )
        self._more = ""
        for part in self._parts:
            part.copy = part.copy or copies.decoded(part.file, db.scratch())
