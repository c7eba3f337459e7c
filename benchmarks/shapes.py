"""The first workloads again, on tables of other shapes. These have no targets."""

from benchmarks.algebra import cold
from benchmarks.data import EVENTS, generate, level, uniform
from benchmarks.exploring import EVIDENCE, SMALL, drill_down, pair_tables
from benchmarks.harness import Settings


def shapes(settings: Settings) -> None:
    rows = settings.rows(5_000_000)
    wide = EVENTS | {f"x{i}": level(f"x{i}", 3 + i % 20) for i in range(90)}
    padding = "repeat('a long way of saying it ', 8)"
    long = EVENTS | {n: f"{padding} || {EVENTS[n]}" for n in ("channel", "age", "device")}
    huge = EVENTS | {"country": f"'country_' || {level('country', 1_000_000, 4)}"}
    in_order = EVENTS | {"country": f"'country_' || (i * 60 // {rows})"}
    rare = f"'country_' || least(floor(1 / (1e-9 + {uniform('country')})), 300)::INTEGER"
    blank = {n: f"CASE WHEN {uniform(n + '?')} > 0.1 THEN {EVENTS[n]} END" for n in ("age", "plan")}
    parts = "(FORMAT parquet, PARTITION_BY part)"
    many = generate(settings, "parts", rows, EVENTS | {"part": f"i * 1000 // {rows}"}, parts)
    tables = {
        "100 columns": generate(settings, "wide.parquet", rows, wide),
        "rare and missing levels": generate(
            settings, "rare.parquet", rows, EVENTS | blank | {"country": rare}
        ),
        "1,000 files": f"{many}/*/*.parquet",
        "long labels": generate(settings, "long.parquet", rows, long),
        "a million countries": generate(settings, "huge.parquet", rows, huge),
        "sorted by country": generate(settings, "sorted.parquet", rows, in_order),
        "50,000 rows": generate(settings, "events.parquet", 50_000, EVENTS),
    }
    evidence = {name: value for name, value in EVIDENCE.items() if name != "device"}
    for shape, path in tables.items():
        cold(f"One question: {shape}", path, "converted", ["country", "device"], {}, {})
        drill_down(f"Drill-down: {shape}", path, SMALL[:6], evidence, {})
        if shape != "a million countries":
            pair_tables(f"Pair tables: {shape}", path, SMALL, {})


WORKLOADS = {"shapes": shapes}
