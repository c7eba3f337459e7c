"""The shared cases through the oracle."""

import pytest

from cases import CASES, Case, agree, run_oracle


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_oracle(case: Case) -> None:
    assert agree(run_oracle(case.expression), case.expected)
