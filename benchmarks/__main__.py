"""python -m benchmarks [PATTERN]: run the rows whose name matches, and print them as a Markdown page."""

import gc
import importlib
import importlib.metadata
import os
import platform
import re
import statistics
import subprocess
import sys
import traceback

# These pin an old OpenBLAS kernel on some machines, which would slow the peers.
_PINNED = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_SECTIONS = {
    "Itemsets, rules and PageRank": ["patterns", "graphs"],
    "Sequences, utility and rules in use": ["sequences", "utility", "rulebooks"],
    "Naive Bayes and clusters": ["bayes", "clusters"],
    "Trees": ["trees"],
    "Linear models": ["linear"],
    "Support vectors, neighbours and anomalies": ["svm", "neighbours", "anomalies"],
    "Resampling and validation": ["validation"],
}
_LIBRARIES = "duckdb numba numpy pyarrow scipy scikit-learn scikit-learn-intelex faiss-cpu lightgbm rusket pyfim"
_COLUMNS = ["Function", "Data", "dbmine", "Of which transfer", "Fastest peer", "Its time", "Ratio"]
failures = []


def cells(one, outcome):
    from benchmarks.report import judged

    ours, transfer, theirs = (
        f"{time:.3f} s" for time in (outcome.ours, outcome.transfer, outcome.peers[outcome.rival])
    )
    ratio = judged(f"{outcome.ratio:.2f}x", outcome.ratio >= one.target)
    return one.job, one.data, ours, transfer, outcome.rival, theirs, ratio


def each(cases, measure):
    """A run is long, so one failure does not end it."""
    for case in cases:
        try:
            yield measure(case)
        except Exception:
            failures.append(traceback.format_exc())
            print(failures[-1], file=sys.stderr)


def print_races(title, races):
    from benchmarks import race, report

    results = []

    def row(one):
        outcome = race.run(one)
        results.append((outcome.ratio, outcome.ratio < one.target))
        return cells(one, outcome)

    print(f"## {title}\n")
    report.table(_COLUMNS, each(races, row), words=[0, 1, 4])
    if results:
        ratios, misses = zip(*results, strict=True)
        print(f"Geometric mean: {statistics.geometric_mean(ratios):.1f}x. Misses: {sum(misses)} of {len(ratios)}.\n")


def main(pattern=""):
    from benchmarks import large_models, limits, race, report, spooling, unseen

    if not race.PUBLIC_DATA.exists():
        print("The public data sets are not in ../shared/data, so only generated data is raced.", file=sys.stderr)
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in _LIBRARIES.split())
    print("# Benchmark results\n\nOne run of `python -m benchmarks`. [Benchmarks](benchmarks.md) gives the method.\n")
    print(f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}, {versions}.\n")

    families, sections, scoring = [], {}, []
    for title, names in _SECTIONS.items():
        families += (own := [importlib.import_module(f"benchmarks.{name}") for name in names])
        for one in (one for family in own for one in family.races()):
            (scoring if one.scores else sections.setdefault(title, [])).append(one)
    # Each timing starts with a collection, which need not visit all the peers' modules.
    gc.freeze()
    for title, races in (sections | {"Scoring": scoring, "Shapes not tuned on": list(unseen.races())}).items():
        if races := [one for one in races if one.available and re.search(pattern, f"{one.job} {one.data} {title}")]:
            print_races(title, races)

    subjects = [subject for family in families for subject in family.SUBJECTS]
    if subjects := [subject for subject in subjects if re.search(pattern, f"limits {subject.name}")]:
        print(f"## Start-up, groups, growth and memory\n\n{limits.importing()}\n")
        report.table(limits.COLUMNS, each(subjects, limits.row), words=[0])

    cases = [case for module in [large_models, *families] for case in getattr(module, "LARGE", ())]
    if cases := [case for case in cases if re.search(pattern, f"spooling {case.call} {case.data}")]:
        print("## Larger than memory\n")
        report.table(spooling.COLUMNS, each(cases, spooling.row), words=[0, 1])
    sys.exit(f"{len(failures)} rows failed, and are left out." if failures else 0)


if __name__ == "__main__":
    if any(name in os.environ for name in _PINNED):
        environment = {name: value for name, value in os.environ.items() if name not in _PINNED}
        sys.exit(subprocess.run([sys.executable, "-m", "benchmarks", *sys.argv[1:]], env=environment).returncode)
    main(*sys.argv[1:2])
