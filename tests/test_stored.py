"""What each release wrote still opens whole. The files in stored/ are never written again."""

import pickle
from pathlib import Path

import pytest
from pytest import approx

import duckpot as dp

RELEASES = sorted((Path(__file__).parent / "stored").iterdir())
CELLS = {("low", 1): 6, ("low", 2): 1, ("high", 2): 2, (None, 1): 1}
pytestmark = pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)


def test_pots(folder):
    assert dp.read(folder / "pot.csv").to_dict() == CELLS
    for pot in dp.read(folder / "pot.parquet"), pickle.loads((folder / "pot.pickle").read_bytes()):
        assert list(pot.to_dict().items()) == list(CELLS.items())
        assert (pot["size"] + 1).values.tolist() == [8, 1, 3, 2]  # "mid" is declared


def test_models(folder):
    model, net = (dp.load_model(folder / f"{name}.parquet") for name in ("model", "net"))
    assert list(model.pots[0].to_dict().items()) == list(CELLS.items())
    assert net.query("n", {"size": "low"}).values == approx([7 / 9, 2 / 9])
    more = net.update(dp.Pot({"size": ["low"], "n": [2]}))
    assert more.query("n", {"size": "low"}).values == approx([0.7, 0.3])
