"""examples/retail.sql on its own data and on UCI's Online Retail, with each step checked by plain SQL."""

from pathlib import Path

import pytest
from helpers import close, rows, value

EXAMPLE = Path(__file__).parent.parent / "examples" / "retail.sql"


def assert_same(con, found, expected):
    expected = rows(con, f"FROM ({expected}) ORDER BY ALL")
    assert expected
    assert close(rows(con, f"FROM ({found}) ORDER BY ALL"), expected)


@pytest.mark.parametrize("data", ["generated", "online_retail"])
def test_every_step_agrees_with_plain_sql(con, public, data):
    if data == "online_retail":
        con.execute(f"CREATE TABLE invoice_lines AS FROM {public('baskets/online_retail')}")
    con.execute(EXAMPLE.read_text(encoding="utf-8"))
    con.execute("""CREATE TABLE carts AS SELECT basket, list(item) AS items FROM later GROUP BY basket;
        CREATE TABLE popular AS SELECT item FROM sales GROUP BY item ORDER BY count(*) DESC, item LIMIT 50;
        CREATE TABLE common AS SELECT DISTINCT unnest(antecedent) AS key, * FROM checked;
        CREATE TABLE met AS SELECT DISTINCT basket, items, common.* EXCLUDE (key)
        FROM (SELECT *, unnest(items) AS key FROM carts) JOIN common USING (key)
        WHERE list_has_all(items, antecedent)""")
    assert value(con, "SELECT count(*) FROM checked") == value(con, "SELECT count(*) FROM rules")
    assert_same(
        con,
        "SELECT antecedent, consequent, new_confidence FROM checked WHERE new_confidence IS NOT NULL",
        "SELECT antecedent, consequent, avg((consequent[1] IN items)::INTEGER) FROM met GROUP BY ALL",
    )
    assert_same(
        con,
        "SELECT basket, item, confidence FROM suggestions",
        """SELECT basket, item, best[1] FROM (
            SELECT basket, consequent[1] AS item, max((confidence, lift)) AS best FROM met
            WHERE new_lift > 2 AND new_p_value < 0.001 AND item NOT IN items GROUP BY ALL)
        QUALIFY row_number() OVER (PARTITION BY basket ORDER BY best DESC, item) <= 2""",
    )
    assert_same(
        con,
        """SELECT items[1] AS a, items[2] AS b, utility, count FROM earners
        WHERE len(items) = 2 AND a IN (FROM popular) AND b IN (FROM popular)""",
        """WITH lines AS (SELECT basket, item, sum(revenue::DOUBLE) AS revenue
            FROM sales SEMI JOIN popular USING (item) GROUP BY ALL)
        SELECT a.item, b.item, sum(a.revenue + b.revenue) AS utility, count(*) AS n
        FROM lines a JOIN lines b USING (basket) WHERE a.item < b.item GROUP BY ALL
        HAVING n >= 10 AND utility >= 0.004 * (SELECT sum(revenue) FROM sales)""",
    )
    assert_same(
        con,
        """SELECT pattern[1][1] AS a, pattern[2][1] AS b, count FROM journeys
        WHERE len(flatten(pattern)) = 2 AND a IN (FROM popular) AND b IN (FROM popular)""",
        """WITH least AS (SELECT 0.015 * count(DISTINCT customer_id) FROM sales),
        bought AS (SELECT *, invoice_date + INTERVAL 2 MONTH AS deadline FROM sales SEMI JOIN popular USING (item))
        SELECT a.item, b.item, count(DISTINCT customer_id) AS n FROM bought a JOIN bought b USING (customer_id)
        WHERE b.invoice_date > a.invoice_date AND b.invoice_date <= a.deadline GROUP BY ALL HAVING n >= (FROM least)""",
    )
