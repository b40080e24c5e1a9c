import json
import math
import time

import duckdb
import numpy as np
import pyarrow as pa
import pytest


def rows(con, sql, parameters=None):
    return con.execute(sql, parameters).fetchall()


def value(con, sql):
    return rows(con, sql)[0][0]


def refused(pattern):
    return pytest.raises(duckdb.Error, match=pattern)


def close(left, right, tolerance=1e-9):
    """Equality through nested rows, with floats compared to a tolerance."""
    if isinstance(left, float) and isinstance(right, float):
        return math.isclose(left, right, rel_tol=tolerance, abs_tol=tolerance) or (left != left and right != right)
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and all(close(a, b, tolerance) for a, b in zip(left, right, strict=True))
    if isinstance(left, dict) and isinstance(right, dict):
        if "checksum" in left:
            return close(learned(left), learned(right), tolerance)
        return close(list(left.items()), list(right.items()), tolerance)
    return left == right


def arrays_of(model):
    """A stored model's arrays by name, read as docs/model-format.md says."""
    arrays, offset = {}, 0
    for name, kind, *shape in json.loads(model["header"])["arrays"]:
        arrays[name] = np.ndarray(shape, {"d": "<f8", "i": "<i4"}[kind], model["arrays"], offset).copy()
        offset += arrays[name].nbytes
    return arrays


def learned(model):
    """What a model knows, without its columns' names."""
    levels = [feature[-1] for feature in json.loads(model["header"])["features"]]
    return levels, model.get("classes"), {name: array.tolist() for name, array in arrays_of(model).items()}


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def store(con, name="data", /, **columns):
    con.execute(f"DROP TABLE IF EXISTS {name}")
    con.from_arrow(pa.table(columns)).create(name)


def store_points(con, points, **others):
    store(con, **{f"x{column:03}": values for column, values in enumerate(points.T)}, **others)


def facts(con, model="model"):
    return dict(rows(con, f"FROM model_info({model})"))


def metrics(con, source, options=""):
    return dict(rows(con, f"FROM evaluate(model, {source} {options and ',' + options})"))
