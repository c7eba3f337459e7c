"""Explore a file of five million web events without loading it."""

import itertools
import tempfile
from pathlib import Path

import duckpot as dp

# Invented events, in which phones convert less often and long visits more often.
EVENTS = """
SELECT 'country_' || hash(i, 'country') % 40 AS country,
       ['phone', 'tablet', 'desktop'][1 + (hash(i, 'device') % 3)::INTEGER] AS device,
       ['ads', 'mail', 'search', 'social'][1 + (hash(i, 'channel') % 4)::INTEGER] AS channel,
       hash(hash(i), 'seconds') % 600 AS seconds,
       hash(hash(i), 'user') % 500000 AS user_id,
       hash(hash(i), 'sale') % 10000 < seconds + IF(device = 'phone', 200, 500) AS converted
FROM range(5000000) t(i)
"""

with tempfile.TemporaryDirectory() as folder, dp.connect(memory_limit="500MB") as engine:
    path = Path(folder, "events.parquet")
    engine.connection.sql(EVENTS).to_parquet(str(path))
    events = engine.read(path)

    print("Conversion by device")
    print(events.prob("converted", given="device")[{"converted": True}])

    print("\nBy length of visit, on phones")
    visits = events.bin("seconds", [0, 60, 300, 600])
    print(visits.prob("converted", "seconds", where={"device": "phone"})[{"converted": True}])

    before = engine.scans
    pairs = list(itertools.combinations(["country", "device", "channel", "converted"], 2))
    tables = dp.collect(events[pair] for pair in pairs)
    print(f"\n{len(tables)} pair tables took {engine.scans - before} more scan(s)")

    events.prob("channel", given="user_id").to_parquet(Path(folder, "habits.parquet"))
    print(f"P(channel | user) has {engine.read(Path(folder, 'habits.parquet')).n:,} cells on disk")
