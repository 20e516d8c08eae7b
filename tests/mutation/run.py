"""Mutation testing: do the tests notice small changes to the code? docs/testing.md gives the method."""

import argparse
import random
import sys
import tomllib
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from itertools import accumulate
from math import inf
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from mutants import mutants
from trials import first_failure, prepare, survey

TARGET = 0.9
TESTS = Path(__file__).resolve().parents[1]
PACKAGE = {name: Path(find_spec(f"mdpcheck.{name}").origin).parent for name in ("models", "proofs", "checkers")}


class Area(NamedTuple):
    sources: str
    tests: str  # The files tests/*/test_NAME.py.
    besides: str = ""  # Files that `sources` matches, but which belong to another area.
    slow: float = 1.5  # A test that takes more CPU seconds, interpreted and traced, is not used.
    budget: float = 4  # A mutant that passes this many seconds' worth of tests has survived.


TRAJECTORIES = "models/trajectories.py"
BALLS = "models/arithmetic/ball*.py"
AREAS = {
    "kernel": Area(
        "proofs/kernel.py proofs/terms.py proofs/smt.py", "consistency kernel traps translation", budget=inf
    ),
    "engine": Area(
        "models/*.py models/arithmetic/*.py models/solvers/*.py",
        "accuracy arithmetic average balls compiled* ctrl_c engine* errors files_json files_sparse finishing "
        "generators linear long_problems mdp measures public_names rational regularisers steps writing",
        besides=f"{TRAJECTORIES} {BALLS}",
    ),
    "agents": Area(
        f"models/agents/*.py {TRAJECTORIES}",
        "agent_steps expected_updates public_names tlearning_agent training* trajectories",
    ),
    "comparison": Area(
        "checkers/claims/comparisons.py checkers/claims/judging.py checkers/auditing/measuring/grading.py",
        "audit_grading comparisons enclosures hidden_failures judging search",
    ),
    "tracer": Area(
        "checkers/tracing/*.py", "batching hypotheses objectives_in_claims proof_reasons proving statements traced_*"
    ),
    "balls": Area(
        f"{BALLS} checkers/claims/enclosures.py checkers/claims/exact/irrational.py",
        "ball_functions balls enclosures exact_run",
    ),
}


def source_files(patterns):
    places = (pattern.split("/", 1) for pattern in patterns.split())
    return {path for layer, pattern in places for path in PACKAGE[layer].glob(pattern)}


def all_mutants(area):
    files = sorted(source_files(area.sources) - source_files(area.besides))
    return [mutant for path in files for mutant in mutants(path)]


def usable_tests(area):
    files = sorted(str(path) for pattern in area.tests.split() for path in TESTS.glob(f"*/test_{pattern}.py"))
    return [test for file in files for test in survey(file, PACKAGE.values(), area.slow)]


def chosen_tests(mutant, tests, budget):
    """The quickest tests that run its line or, if none does, as when it runs on import, any line of its file."""
    path = str(mutant.path.resolve())  # As coverage names it.
    near = [test for test in tests if test.lines.get(path)]
    reaching = [test for test in near if not test.lines[path].isdisjoint(mutant.lines)] or near or tests
    cases, cost = Counter(), {}
    for test in sorted(reaching, key=lambda test: test.seconds):  # Each further case of one test counts as slower.
        cases[function := test.name.partition("[")[0]] += 1
        cost[test[:2]] = test.seconds * cases[function]
    ranked = sorted(reaching, key=lambda test: cost[test[:2]])
    return [test for test, spent in zip(ranked, accumulate(test.seconds for test in ranked)) if spent <= budget]


def try_each(batch, tests, budget):
    """What kills each mutant, or None. Tests that have killed in the same function, or file, go first."""
    kills, fates = defaultdict(Counter), {}
    for mutant in batch:
        places = kills[mutant.path, mutant.lines], kills[mutant.name.partition(":")[0]], kills[mutant.path]
        chosen = chosen_tests(mutant, tests, budget)
        chosen.sort(key=lambda test: [-place[test[:2]] for place in places])
        fates[mutant] = first_failure(mutant, chosen)
        for place in places:
            place[fates[mutant]] += 1
    return fates


def fates_of(batch, tests, budget, jobs):
    parts = [batch[len(batch) * k // jobs : len(batch) * (k + 1) // jobs] for k in range(jobs)]
    with ProcessPoolExecutor(jobs, get_context("fork")) as pool:
        fates = {k: v for part in pool.map(try_each, parts, [tests] * jobs, [budget] * jobs) for k, v in part.items()}
    killers = set(fates.values())
    unchanged = batch[0]._replace(start=0, stop=0, text="")
    if failure := first_failure(unchanged, [test for test in tests if test[:2] in killers]):
        sys.exit(f"the control run, with no mutant, fails: {failure}")
    return fates


def is_sound(mutant):
    """Whether it is listed as unable to make the kernel prove something false."""
    groups = tomllib.loads((TESTS / "mutation/sound.toml").read_text(encoding="utf-8"))["group"]
    return any(mutant.name in group["mutants"] for group in groups)


def report(name, fates, population):
    """Print the survivors and the rate, and return whether the area passes."""
    survivors = [mutant for mutant, fate in fates.items() if fate is None]
    listed = [mutant for mutant in survivors if name == "kernel" and is_sound(mutant)]
    for mutant in survivors:
        if mutant not in listed:
            print(f"  survived, line {mutant.lines[0]} of {mutant.name}")
    killed, ways = len(fates) - len(survivors), Counter(fates.values())
    print(
        f"{name}: killed {killed}/{len(fates)} = {killed / len(fates):.1%}",
        f"({ways['import']} on import, {ways['SIGPROF'] + ways['SIGALRM']} by timeout),",
        "every mutant" if len(fates) == population else f"a sample of {population} mutants",
        flush=True,
    )
    if name == "kernel":
        print(f"kernel: {len(listed)} of {len(survivors)} survivors are listed in sound.toml")
    return killed >= TARGET * len(fates) and (name != "kernel" or listed == survivors)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"{', '.join(AREAS)}; all by default")
    parser.add_argument("--sample", type=int, default=300, help="mutants an area; the kernel is always done in full")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    if set(options.areas) - set(AREAS) or min(options.sample, options.jobs) < 1:
        parser.error(f"choose areas from {', '.join(AREAS)}, and a positive sample and number of jobs")
    prepare()
    passed = []
    for name in options.areas or AREAS:
        area = AREAS[name]
        population = all_mutants(area)
        size = len(population) if name == "kernel" else min(options.sample, len(population))
        batch = sorted(random.Random(options.seed).sample(population, size), key=lambda m: (m.path, m.start))
        passed.append(report(name, fates_of(batch, usable_tests(area), area.budget, options.jobs), len(population)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
