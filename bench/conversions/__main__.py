"""Runs `compare --locate` and `mend` on each pair, and prints a table. Exits with 1 for a wrong result."""

import argparse
import logging
import sys
from pathlib import Path
from typing import Any

import numpy as np

from conversions.cases import CASES, MOVED, Case
from conversions.runtimes import first_outputs, sqnr_db, timed_json


def is_fragile(case: Case, segment: dict[str, Any]) -> bool:
    nodes = [node for node in segment["nodes"] if node != case.fused]
    return bool(nodes) and all(node.startswith(case.fragile) for node in nodes)


def attempt(name: str, case: Case, folder: Path, biopsy: Path) -> bool:
    """Prints the pair's row, and returns whether all is right."""
    suffix, converted_bytes, original_bytes, inputs = case.build()
    folder.mkdir(parents=True, exist_ok=True)
    converted, original, mended = (folder / f"{stem}.{suffix}" for stem in ("converted", "original", "mended"))
    converted.write_bytes(converted_bytes)
    original.write_bytes(original_bytes)
    mended.unlink(missing_ok=True)
    arrays: dict[str, Any] = inputs
    np.savez(folder / "inputs.npz", **arrays)

    pair = [converted, original, "--inputs", folder / "inputs.npz"]
    located, _ = timed_json(biopsy, "compare", *pair, "--locate")
    report, seconds = timed_json(biopsy, "mend", *pair, "-o", mended, "--sqnr", case.sqnr_db)
    wanted = first_outputs(original, [inputs])
    before = sqnr_db(first_outputs(converted, [inputs]), wanted)
    after = sqnr_db(first_outputs(mended, [inputs]), wanted) if mended.exists() else float("nan")

    worst = located["worst"][0]
    restored_ops = [op for segment in report["restored"] for op in segment["ops"]]
    checks = {
        "the worst segment is not fragile": is_fragile(case, worst),
        "it misses the target": after >= case.sqnr_db,
        "it restores a sound layer": all(is_fragile(case, segment) for segment in report["restored"]),
        "the Pow is not restored": "overflow" not in name or "Pow" in restored_ops,
    }
    faults = [fault for fault, holds in checks.items() if not holds]
    matching = located["matching"]
    cells = [
        f"`{name}`",
        f"{matching['values'] - matching['unmatched']} of {matching['values']}",
        worst["cause"],
        f"{len(report['restored'])} of {len(located['segments'])}",
        f"{before:.1f}",
        f"{case.sqnr_db:g}",
        f"{after:.1f}",
        f"{seconds:.0f}",
        f"WRONG: {'; '.join(faults)}" if faults else "right",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return not faults


def main() -> int:
    cases = CASES | MOVED
    parser = argparse.ArgumentParser(prog="python -m conversions", description=__doc__)
    parser.add_argument("biopsy", type=Path, help="the executable")
    parser.add_argument("names", nargs="*", metavar="CASE", help="only these")
    parser.add_argument("--folder", type=Path, default=Path("build/conversions"), help="gets each pair's files")
    options = parser.parse_args()
    for name in options.names:
        if name not in cases:
            parser.error(f"there is no case {name}. There are: {' '.join(cases)}")

    logging.disable(logging.WARNING)  # The converters report every node.
    print("| Pair | Matched | Cause | Restored | dB before | Target | dB after | Seconds | Result |")
    print("|---" * 9 + "|", flush=True)
    results = [
        attempt(name, cases[name], options.folder / name, options.biopsy.absolute()) for name in options.names or cases
    ]
    print(f"\n{sum(results)} of {len(results)} right.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
