from pathlib import Path

import pytest

import dbmine
from dbmine.engine import registry

PUBLIC_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture
def con():
    with dbmine.connect() as connection:
        yield connection
    # A loaded model outlives its query, and would be taken for a leak of the next test.
    for number in list(registry._entries):
        registry.drop(number)


@pytest.fixture
def public():
    """The path of a public data set, as a SQL constant."""

    def path(name):
        file = PUBLIC_DATA / f"{name}.parquet"
        if not file.exists():
            pytest.skip("needs the public data sets in ../shared/data")
        return "'" + str(file).replace("'", "''") + "'"

    return path
