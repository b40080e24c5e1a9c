"""A model is the same whether its rows lay in memory, in the spool or on a cluster."""

import json

import pytest
from helpers import arrays_of, refused, rows
from places import assert_same, in_memory, limited, on_cluster, spooled, write_files

import dbmine

ROWS = 150_000
# Group 0 is large enough to be spread over parts, and the others are not. A third of the rows are one row.
SOURCE = f"""
    SELECT
        range AS id, if(range % 50 = 0, range % 7, 0) AS part, DATE '2024-01-01' + (n % 3)::INTEGER AS label,
        {", ".join(f"hash(n, {x}) % 1000 / 100 + 3 * (n % 3) AS x{x}" for x in range(6))},
        if(n % 11 = 3, NULL, 1e5 + n % 5) AS gappy, NULL::DOUBLE AS empty, [n % 4, n % 9] AS pair,
        if(n % 13 = 5, NULL, 'kind ' || hash(n, 'k') % 4) AS kind, hash(n, 'w') % 4 / 2 AS w,
        if(n % 17 = 1, NULL, x0 - 2 * x1 + hash(n, 'y') % 100 / 10) AS y
    FROM (SELECT range, if(range % 3 = 0, 0, hash(range) % 1000000)::BIGINT AS n FROM range({ROWS}))"""
GROUPED = "group_by := ['part']"
PASSES = [
    "kmeans({}, k := 4)",
    f"kmeans({{}}, k := 3, weight := 'w', nulls := 'skip', {GROUPED})",
    "kmeans({}, features := ['x0', 'x1', 'x2', 'x3', 'x4', 'x5', 'pair'], init := [[0, 0, 0, 0, 0, 0, 0, 0], "
    "[99, 99, 99, 99, 99, 99, 99, 99], [9, 9, 9, 9, 9, 9, 1, 1]])",
    "gaussian_mixture({}, k := 2, covariance := 'diag', exclude := ['kind'])",
    "logistic_regression({}, 'label', class_weight := 'balanced')",
    f"linear_regression({{}}, 'y', weight := 'w', {GROUPED})",
    "cart({}, 'label', max_depth := 2, prune := 'none', features := ['x0', 'kind'], group_by := ['part', 'w'])",
]
SUMS = [
    "ridge_regression({}, 'y', weight := 'w')",
    "lasso_regression({}, 'y', nulls := 'skip')",
    "pca({}, components := 2)",
    "naive_bayes({}, 'label', weight := 'w')",
    f"naive_bayes({{}}, 'label', bins := 5, {GROUPED})",
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("rows"), SOURCE)


def query(call, files):
    return f"FROM {call.format(files)} ORDER BY ALL"


@pytest.mark.parametrize("call", PASSES)
def test_passes_give_the_same_bits_everywhere(call, files, cluster, tmp_path):
    expected = in_memory(query(call, files))
    assert expected
    assert spooled(query(call, files), tmp_path, "16MB" if "cart" in call else "40MB") == expected
    assert on_cluster(query(call, files), cluster) == expected


@pytest.mark.parametrize("call", SUMS)
def test_sums_merge_to_what_one_pass_gives(call, files, cluster):
    found, expected = on_cluster(query(call, files), cluster), in_memory(query(call, files))
    assert_same(found, expected)
    assert_same(*([json.loads(row[-1]["header"])["info"] for row in own] for own in (found, expected)))


def test_rare_levels_and_text_keys_are_treated_alike_on_a_cluster(cluster, tmp_path):
    columns = "'k' || range AS code, 'v' || hash(range) % (1 + range % 500) AS level, range % 7 AS x"
    columns += ", x + hash(level) % 5 + range % 3 AS y, (1 + hash(range, 4) % 4) / 3 AS w"
    files = write_files(tmp_path, f"SELECT {columns} FROM range(20000)")
    call = f"FROM ridge_regression({files}, 'y', weight := 'w')"
    assert_same(on_cluster(call, cluster), in_memory(call))


@pytest.mark.parametrize("call", ["pca({}, nulls := 'skip')", "kmeans({}, k := 2, nulls := 'skip')"])
def test_vectors_of_nulls_are_left_out(cluster, tmp_path, call):
    files = write_files(tmp_path, "SELECT range % 7 AS x, range % 5 AS y, [NULL::DOUBLE, NULL] AS v FROM range(900)")
    query = f"WITH model AS (FROM {call.format(files)}) SELECT value FROM model_info(model) WHERE key = 'left_out'"
    assert in_memory(query) == on_cluster(query, cluster) == [("v (no values)",)]


def test_small_groups_are_sorted_as_they_are_trained_on(cluster, tmp_path):
    columns = "range % 40 AS g, hash(range) % 97 AS x, 'v' || range % 3 AS c, if(g = 7, NULL, x + range % 11) AS y"
    files = write_files(tmp_path, f"SELECT {columns}, range % 9 = 0 AS is_test FROM range(150000)")
    call = f"FROM ridge_regression({files}, 'y', group_by := 'g', on_group_error := 'skip') ORDER BY g"
    with pytest.warns(dbmine.DbmineWarning, match="g = 7"):
        assert in_memory(call) == spooled(call, tmp_path, "12MB") == on_cluster(call, cluster)


def test_rows_wait_in_the_spool_for_a_vectors_length(tmp_path):
    source = "SELECT range % 7 AS x, range % 5 AS y, if(range > 900000, [range % 3], NULL) AS late FROM range(999999)"
    call = f"WITH t AS ({source}) FROM linear_regression(t, 'y')"
    assert_same(spooled(call, tmp_path), in_memory(call))


def test_a_large_group_gets_the_model_that_it_would_alone(files):
    alone = f"WITH own AS (SELECT * EXCLUDE (part) FROM {files} WHERE part = 0) FROM kmeans(own, k := 5)"
    [[expected]], [_, found] = in_memory(alone), in_memory(query(f"kmeans({{}}, k := 5, {GROUPED})", files))[0]
    assert arrays_of(found)["centres"].tolist() == arrays_of(expected)["centres"].tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("kmeans({}, k := 5, features := ['x0', 'kind'], nulls := 'error')", "'kind' has missing values"),
        ("kmeans({}, k := 900, features := ['pair', 'gappy', 'part', 'w'], weight := 'empty')", "weight: column"),
        (f"kmeans({{}}, k := 37, features := ['pair'], {GROUPED})", "part = 0: k is 37, but .* rows is 36"),
        (f"linear_regression({{}}, 'empty', {GROUPED})", "part = 0: no row is left"),
    ],
)
def test_errors_are_the_same_everywhere(call, message, files, cluster, tmp_path):
    with refused(message), limited(tmp_path, "12MB") as con:
        rows(con, query(call, files))
    with refused(message):
        on_cluster(query(call, files), cluster)


def test_a_text_key_that_outgrows_the_memory_is_left_out_of_a_stream(tmp_path):
    columns = "repeat(md5((range // {})::VARCHAR), 4) AS code, range % 7 AS x, range % 9 AS y"
    call = f"WITH t AS (SELECT {columns} FROM range(200000)) FROM ridge_regression(t, 'y')"
    with limited(tmp_path, "12MB") as con:
        assert_same(rows(con, call.format(1)), in_memory(call.format(1)))
        with refused("the distinct values of column 'code' would take more memory than memory_limit"):
            rows(con, call.format(2))
