import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from networks import ASIA, read_text

import duckpot as dp


@pytest.fixture
def engine():
    with dp.connect() as made:
        made.connection.execute("SET autoinstall_known_extensions = false")
        yield made


@pytest.fixture
def parquet(tmp_path):
    """Write columns to a Parquet file in the test's folder, and give its path."""

    def write(columns, name="data.parquet"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), path)
        return path

    return write


@pytest.fixture(scope="module")
def asia(tmp_path_factory):
    return read_text(tmp_path_factory.mktemp("asia"), ASIA)
