from samples import Sample
from samples.models import PEOPLE

SAMPLES = {
    **dict.fromkeys(["gaussian_anomaly", "cluster_anomaly"], Sample(PEOPLE, {"features": "age"})),
    "change_points": Sample(
        "SELECT range % 3 AS store, range // 2 AS day, day // 40 % 2 * 9 + hash(range) % 9 / 4 AS sold FROM range(300)",
        {"time": "day", "value": "sold"},
    ),
}
