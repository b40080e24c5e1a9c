from pathlib import Path

import pytest

import dbmine

PUBLIC_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture
def con():
    with dbmine.connect() as connection:
        yield connection


@pytest.fixture
def public():
    """The path of a public data set, as a SQL constant."""

    def path(name):
        file = PUBLIC_DATA / f"{name}.parquet"
        if not file.exists():
            pytest.skip("needs the public data sets in ../shared/data")
        return "'" + str(file).replace("'", "''") + "'"

    return path
