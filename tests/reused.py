"""A `con` for modules of many small tests, in which connecting would take most of the time."""

import functools

import pytest

import dbmine
from dbmine.engine import registry

_connection = functools.cache(dbmine.connect)


@pytest.fixture
def con():
    yield _connection().execute("ATTACH ':memory:' AS own; USE own")
    _connection().execute("USE memory; DETACH own; RESET threads")
    for number in list(registry._entries):
        registry.drop(number)
