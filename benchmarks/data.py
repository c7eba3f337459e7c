"""The generated tables. Values are hashes of the row number, so every run has the same data."""

from pathlib import Path

import duckdb

from benchmarks.harness import Settings


def uniform(salt: str) -> str:
    """SQL for a number in [0, 1) that depends on the row `i` and on `salt`."""
    return f"(hash(hash(i), '{salt}') % 1000000007 / 1000000007)"


def level(salt: str, levels: int, skew: int = 1) -> str:
    """SQL for an integer below `levels`. A larger skew makes the low ones likelier."""
    return f"floor({levels} * power({uniform(salt)}, {skew}))::INTEGER"


EVENTS = {
    "country": f"'country_' || {level('country', 60, 3)}",
    "device": f"['phone', 'tablet', 'desktop', 'tv'][1 + {level('device', 4)}]",
    "channel": f"'channel_' || {level('channel', 8)}",
    "hour": level("hour", 24),
    "dow": level("dow", 7),
    "plan": f"['free', 'pro', 'team'][1 + {level('plan', 3)}]",
    "age": f"['<18', '18-24', '25-34', '35-49', '50-64', '65+'][1 + {level('age', 6)}]",
    "converted": f"({uniform('converted')} < 0.05 + 0.1 * {uniform('device')})::INTEGER",
    "user_id": level("user", 2_000_000),
    "item": level("item", 50_000),
}


def generate(
    settings: Settings, name: str, rows: int, columns: dict[str, str], options: str = ""
) -> Path:
    """A file of these columns, made once. Its name's extension gives the format."""
    path = settings.folder / f"{rows}-{name}"
    if not path.exists():
        partial = settings.folder / f"partial-{name}"
        selected = ", ".join(f'{sql} AS "{column}"' for column, sql in columns.items())
        with duckdb.connect() as con:
            con.execute("SET enable_progress_bar = false")
            con.execute(
                f"COPY (SELECT {selected} FROM range({rows}) t(i)) TO '{partial}' {options}"
            )
        partial.rename(path)
    return path


def events(settings: Settings, extension: str = "parquet", rows: int | None = None) -> Path:
    """Web events: 20M rows in Parquet, or 5M in CSV."""
    usual = rows or (20_000_000 if extension == "parquet" else 5_000_000)
    return generate(settings, f"events.{extension}", settings.rows(usual), EVENTS)
