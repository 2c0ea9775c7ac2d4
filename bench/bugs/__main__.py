"""Runs `biopsy repro` on each buried bug, and prints a table. Exits with 1 for a wrong result or too many checks."""

import argparse
import statistics
import sys
from pathlib import Path

from bugs import (
    assorted,
    converters,
    costs,
    kernels,
    litert,
    optimizer,
    other_runtimes,
    pytorch,
    quantization,
    uncommon,
)
from bugs.attempt import Result, attempt

CASES = (
    optimizer.CASES
    | quantization.CASES
    | kernels.CASES
    | uncommon.CASES
    | litert.CASES
    | assorted.CASES
    | other_runtimes.CASES
    | pytorch.CASES
    | converters.CASES
    | costs.CASES
)
MEDIAN_CHECKS = 60
LARGEST_CHECKS = 300


def row(name: str, result: Result) -> str:
    if result.absent:
        verdict = "absent on this processor"
    elif result.faults:
        verdict = f"WRONG: {'; '.join(result.faults)}"
    else:
        verdict = "right"
    figures = ["" if figure is None else f"{figure:.0f}" for figure in (result.nodes, result.checks, result.seconds)]
    return f"| `{name}` | {' | '.join(figures)} | {verdict} |"


def summarize(results: list[Result], whole: bool) -> bool:
    """Prints the totals, and returns whether they meet the aims. The median's aim holds only for the whole set."""
    shown = [result for result in results if not result.absent]
    right = [result for result in shown if not result.faults]
    print(f"\n{len(right)} of {len(shown)} right, {len(results) - len(shown)} absent.")
    met = len(right) == len(shown)

    checks = [result.checks for result in shown if result.checks is not None]
    if checks:
        median = statistics.median(checks)
        print(f"Checks: median {median:g} (aim {MEDIAN_CHECKS}), largest {max(checks)} (aim {LARGEST_CHECKS}).")
        if max(checks) > LARGEST_CHECKS or (whole and median > MEDIAN_CHECKS):
            met = False
    return met


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bugs", description=__doc__)
    parser.add_argument("biopsy", type=Path, help="the executable")
    parser.add_argument("names", nargs="*", metavar="CASE", help="only these")
    parser.add_argument("--folder", type=Path, default=Path("build/bugs"), help="gets each case's files and log.txt")
    options = parser.parse_args()
    for name in options.names:
        if name not in CASES:
            parser.error(f"there is no case {name}. There are: {' '.join(CASES)}")

    print("| Case | Nodes | Checks | Seconds | Result |\n|---|---|---|---|---|", flush=True)
    results = []
    for name in options.names or CASES:
        result = attempt(CASES[name], options.folder / name, options.biopsy.absolute())
        print(row(name, result), flush=True)
        results.append(result)
    return 0 if summarize(results, whole=not options.names) else 1


if __name__ == "__main__":
    sys.exit(main())
