from samples import Sample

SAMPLES = {
    "pagerank": Sample(
        rows="""SELECT range % 3 AS store, (hash(range) % 8)::BIGINT AS src, (hash(-range) % 10)::BIGINT AS dst
            FROM range(60)""",
        columns={"src": "src", "dst": "dst"},
        ids=("src", "dst"),
        output_ids="[node]",
    ),
}
