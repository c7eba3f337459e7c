"""Reading Parquet and database tables, writing results, and the life of an engine."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import duckpot as dp
from duckpot import Pot
from duckpot.engines import progress

ROWS = {"a": ["x", "x", "y"], "b": [1, 2, 1]}
LONG = "SELECT hash(i) % 3 AS a FROM range(20000000000) t(i)"


def many_cells(engine, rows):
    return engine.sql(f"SELECT i // 1000 AS a, i % 1000 AS b FROM range({rows}) t(i)")


def test_globs_folders_and_odd_paths(engine, parquet, tmp_path):
    odd = parquet({"a": ["odd"]}, "k=zzz/it's [1].parquet")
    parquet({"a": ["decoy"]}, "k=zzz/it's 1.parquet")
    assert engine.read(odd).to_dict() == engine.read([odd, odd]).to_dict() == {("odd",): 1}
    (odd.parent / "_SUCCESS").touch()
    assert engine.read(odd.parent).n == engine.read(f"{odd.parent}/*.parquet").n == 2
    assert engine.read(tmp_path).vars == ["a", "k"]


def test_hive_folders(engine, parquet, tmp_path):
    parquet({"a": ["x"]}, "year=2020/zip=01/0.parquet")
    parquet({"a": ["x", "y"]}, "year=2021/zip=1/0.parquet")
    parquet({"a": ["y"]}, "year=2021/zip=__HIVE_DEFAULT_PARTITION__/0.parquet")
    pot = engine.read_parquet(tmp_path)
    assert pot[["year", "zip"]].to_dict() == {(2020, "01"): 1, (2021, "1"): 2, (2021, None): 1}
    assert pot[{"year": 2021}]["a"].to_dict() == {("x",): 1, ("y",): 2}


def test_files_that_differ(engine, parquet):
    first = parquet({"a": [1], "n": [1]}, "1.parquet")
    second = parquet({"n": [0.4], "b": ["x"], "a": [2]}, "2.parquet")
    assert engine.read([first, second], weight="n").to_dict() == {(1, None): 1, (2, "x"): 0.4}


def test_types_convert_without_loss(engine, parquet):
    path = parquet({"a": ["1", "01"], "b": [1.0, 1.4]})
    assert engine.read(path, "a", types={"a": int}).to_dict() == {(1,): 2}
    with pytest.raises(dp.InputError, match="1.4"):
        engine.read(path, types={"b": "integer"}).to_dict()


def test_unreadable_files(engine, parquet, tmp_path):
    with pytest.raises(dp.InputError, match="no file or folder .*nope.parquet"):
        engine.read(tmp_path / "nope.parquet")
    path = parquet({"a": range(5000)})
    pot, data = engine.read(path), path.read_bytes()
    for broken in (data[:-20], b"", data[:4] + b"\xff" * 2000 + data[2004:]):
        path.write_bytes(broken)
        with pytest.raises(dp.InputError, match="data.parquet"):
            pot.to_dict()
    path.unlink()
    with pytest.raises(dp.InputError, match="no file"):
        pot.to_dict()


def test_a_users_connection_is_left_as_it_was(tmp_path):
    with duckdb.connect(tmp_path / "db") as con:
        con.execute('CREATE TABLE "counts_1" AS SELECT i % 2 AS a, i AS b FROM range(200000) t(i)')
    con = duckdb.connect(tmp_path / "db", read_only=True)
    con.execute("SET integer_division = true; CREATE TEMP VIEW v AS FROM counts_1")

    def state():
        objects = "SELECT table_name FROM information_schema.tables ORDER BY 1"
        return con.execute(objects).fetchall(), con.execute("FROM duckdb_settings()").fetchall()

    before = state()
    with dp.connect(con) as engine:
        weights = Pot({"b": range(100), "pval": range(100)})
        assert (engine.table("counts_1") * weights).prob("a").pval_of({"a": 1}) == 2500 / 4950
        assert engine.table("main.v")[None] == engine.sql("FROM v; -- all")[None] == 200_000
        assert state() == before
        held = (engine.table("v") * 2).cache()
        assert held.n == 200_000
        with pytest.raises(dp.InputError, match="no table or view 'w'.*'v'"):
            engine.table("w")
        with pytest.raises(dp.InputError, match="one SELECT"):
            engine.sql("DROP VIEW v")
    assert state() == before
    with pytest.raises(dp.EngineError, match="closed"):
        held.to_dict()


def test_a_users_transaction():
    con = duckdb.connect()
    con.execute("CREATE TABLE t (a INTEGER, n INTEGER); BEGIN; INSERT INTO t VALUES (1, -1)")
    engine = dp.connect(con)
    with pytest.raises(dp.UndefinedError, match="impossible"):
        (engine.table("t") / {"a": 99}).to_dict()
    con.commit()
    assert con.execute("FROM t").fetchall() == [(1, -1)]
    con.begin()
    with pytest.raises(dp.InputError, match="weight 'n'.*transaction is aborted"):
        engine.table("t", weight="n").to_dict()


def test_pots_of_two_engines(engine, parquet):
    here, there = engine.read(parquet(ROWS)), dp.read(parquet(ROWS, "other.parquet"))
    with pytest.raises(dp.EngineError, match="different engines"):
        here * there
    assert (here * there["a"].cache())[None] == 5 and here == there


def test_outputs(engine, parquet, tmp_path):
    pot = engine.read(parquet(ROWS)) / "a"
    rows = [("x", 1, 0.5), ("x", 2, 0.5), ("y", 1, 1.0)]
    assert (
        pot.to_polars().rows() == pl.DataFrame(pot).rows() == pot.to_relation().fetchall() == rows
    )
    assert pa.table(pot).column_names == list(pot.to_pandas()) == ["a", "b", "pval"]
    pot.to_table("t")
    with pytest.raises(dp.InputError, match="replace=True"):
        pot["a"].to_table("t")
    assert engine.table("t") == pot
    for path in (tmp_path / "out.parquet", tmp_path / "out.csv"):
        getattr(pot, f"to_{path.suffix[1:]}")(path)
        assert engine.read(path) == pot


def test_a_tsv_file_has_tabs(tmp_path):
    pot = Pot({"a": ["x, y"], "b": ["p\tq"]})
    pot.to_csv(tmp_path / "out.tsv")
    assert (tmp_path / "out.tsv").read_text().startswith("a\tb\tpval\n")
    assert dp.read(tmp_path / "out.tsv") == pot


def test_batches_come_sorted_and_do_not_block_the_engine(engine):
    reader = many_cells(engine, 400_000).to_batches(50_000)
    first = reader.read_next_batch()
    assert many_cells(engine, 10).n == 10
    table = pa.Table.from_batches([first, *reader])
    assert (table["a"].to_numpy() * 1000 + table["b"].to_numpy()).tolist() == list(range(400_000))


def test_a_failed_write_leaves_the_old_output(engine, tmp_path):
    good = engine.read(ROWS)
    bad = good / engine.read({"a": ["x"]})
    for name in ("out.parquet", "out.csv"):
        method = f"to_{name[4:]}"
        getattr(good, method)(tmp_path / name)
        with pytest.raises(dp.UndefinedError):
            getattr(bad, method)(tmp_path / name)
        assert engine.read(tmp_path / name) == good
    assert sorted(os.listdir(tmp_path)) == ["out.csv", "out.parquet"]
    good.to_table("t")
    with pytest.raises(dp.UndefinedError):
        bad.to_table("t", replace=True)
    assert engine.table("t") == good
    with pytest.raises(dp.InputError, match="Cannot write"):
        good.to_parquet(tmp_path / "no" / "such.parquet")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
def test_a_killed_write_and_a_full_disk_leave_the_old_output(tmp_path):
    target = tmp_path / "out.parquet"
    Pot(ROWS).to_parquet(target)
    whole = target.read_bytes()
    start = f"import duckpot as dp; engine = dp.connect(temp_directory={str(tmp_path)!r}); "
    write = f".to_parquet({str(target)!r})"
    child = subprocess.Popen([sys.executable, "-c", f"{start}engine.sql({LONG!r}){write}"])
    while not list(tmp_path.glob(".*partial*")) and child.poll() is None:
        time.sleep(0.02)
    child.kill()
    assert child.wait() == -signal.SIGKILL
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5)); "
    program = f"{start}{limit}engine.sql('SELECT hash(i) AS a FROM range(300000) t(i)'){write}"
    full = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "TooLargeError: The disk is full" in full.stderr
    assert target.read_bytes() == whole


def test_spilling_and_running_out_of_memory(tmp_path):
    spill = tmp_path / "spill"
    spill.mkdir()
    with dp.connect(memory_limit="80MB", threads=1, temp_directory=spill) as engine:
        (many_cells(engine, 3_000_000) / "a").to_parquet(tmp_path / "out.parquet")
        (private,) = spill.iterdir()
        assert (private / "spill").exists() and private.stat().st_mode & 0o077 == 0
    assert not list(spill.iterdir())
    assert dp.read(tmp_path / "out.parquet")[None].allclose(Pot(3000))
    with (
        dp.connect(memory_limit="2MB") as engine,
        pytest.raises(dp.TooLargeError, match="memory_limit"),
    ):
        many_cells(engine, 3_000_000).to_parquet(tmp_path / "out.parquet")


def test_temp_tables_go_with_their_pots(engine):
    def tables():
        return engine.connection.execute("SELECT count(*) FROM duckdb_tables()").fetchall()[0][0]

    held = (many_cells(engine, 200_000) * 2).cache()
    derived = held["a"]
    del held
    assert tables() == 1 and derived.n == 200
    del derived
    gc.collect()
    assert tables() == 0


def test_threads_share_an_engine(engine, parquet):
    pot = engine.read(parquet({"a": [i % 50 for i in range(5000)], "b": range(5000)}))

    def ask(i):
        return float((pot * Pot({"a": range(80), "pval": [i] * 80}))[{"a": i % 50}][None])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(100))) == [100 * i for i in range(100)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_leaves_the_engine_usable(engine):
    pot = engine.sql(LONG)
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        pot.to_dict()
    assert many_cells(engine, 10).n == 10


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(terminal, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    asked = threading.Event()
    with progress.progress(lambda: asked.set() or "counting"):
        asked.wait(10 if terminal else 0.05)
    out, err = capsys.readouterr()
    assert out == "" and ("counting" in err) == terminal


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(dp.MissingExtraError, match="'polars' extra"):
        Pot(ROWS).to_polars()


def test_connecting_keeps_a_pending_result():
    connection = duckdb.connect().execute("SELECT 42")
    dp.connect(connection)
    assert connection.fetchall() == [(42,)]
