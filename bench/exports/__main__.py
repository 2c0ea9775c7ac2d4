"""Plants one seeded fault in a converted model, strips its names, and has `compare --locate` find it.

Prints a row for each seed, and then for each pair. Exits with 1 for a wrong result.
"""

import argparse
import logging
import os
import random
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from conversions.runtimes import first_outputs, sqnr_db, timed_json
from exports.lite_faults import LiteFile
from exports.onnx_faults import OnnxFile
from exports.pairs import NAMES, Pair, made, peer_verdict

MOST_NODES = 12


class Fault(NamedTuple):
    kind: str
    op: str
    node: int
    named: Path
    stripped: Path
    edges: list[tuple[list[str], list[str]]]


def opened(path: Path) -> OnnxFile | LiteFile:
    return OnnxFile(path) if path.suffix == ".onnx" else LiteFile(path)


def outputs_of(path: Path, pair: Pair) -> list[np.ndarray]:
    """In one row, which for these models is the same in every layout."""
    sample = dict(np.load(pair.inputs))
    if path.suffix == ".tflite":
        sample = {name: np.moveaxis(array, 1, -1) if array.ndim == 4 else array for name, array in sample.items()}
    return [output.ravel() for output in first_outputs(path, [sample])]


def plant(pair: Pair, seed: int) -> Fault:
    """Draws a kind and then a node, until the model still runs and its outputs are plainly worse."""
    rng = random.Random(seed)
    wanted = outputs_of(pair.original if pair.is_quantized else pair.converted, pair)
    most_db = min(sqnr_db(outputs_of(pair.converted, pair), wanted) - 3, 50)
    named, stripped = (pair.converted.with_stem(stem) for stem in ("faulty", "stripped"))
    while True:
        file, places = opened(pair.converted), defaultdict(list)
        for index in range(len(file.nodes)):
            for kind, change in file.changes(index):
                places[kind].append((index, change))
        kind = rng.choice(sorted(places))
        index, change = rng.choice(places[kind])
        change()
        file.save(named)
        try:
            got = outputs_of(named, pair)
        except Exception:  # The runtime refuses it.
            continue
        if got[0].shape == wanted[0].shape and not sqnr_db(got, wanted) > most_db:
            fault = Fault(kind, file.op(index), index, named, stripped, file.edges())
            file.strip_names()
            file.save(stripped)
            return fault


def locate(biopsy: Path, converted: Path, pair: Pair) -> tuple[dict[str, Any], float]:
    python = f",python={os.environ['BIOPSY_TORCH_PYTHON']}"
    reference = ["--reference", f"torch:backend=eager{python}"] if pair.original.suffix == ".pt2" else []
    return timed_json(biopsy, "compare", converted, pair.original, "--inputs", pair.inputs, "--locate", *reference)


def complaint_about(report: dict[str, Any], fault: Fault) -> str:
    """The guilty segment has to be the first wrong one, or where rounding explains its error the most harmful."""
    first = report.get("first_wrong") or next(iter(report.get("worst", [])), None)
    if not first or fault.node not in first["converted_indices"]:
        return f"WRONG: it names {first and first['converted_indices']}"
    size = max(len(first["nodes"]), len(first["converted_nodes"]))
    return f"WRONG: {size} nodes" if size > MOST_NODES else ""


def is_just_behind(fault: Fault, value: str | None) -> bool:
    """Whether the fault leads to the value, by way of no more nodes than a segment may have."""
    changed, behind = set[str](), []
    for index, (operands, results) in enumerate(fault.edges):
        if index == fault.node or changed.intersection(operands):
            changed.update(results)
            behind.append((operands, results))
    needed, between = {value}, 0
    for operands, results in reversed(behind):
        if needed.intersection(results):
            needed.update(operands)
            between += 1
    return 0 < between <= MOST_NODES


def print_summary(rows: dict[str, list[dict[str, Any]]]) -> None:
    print("\n| Pair | Right | Seconds | Beside the peer | Seconds | Peer right | Its check | With converting |")
    print("|---" * 8 + "|")
    for name, all_rows in rows.items():
        both = [row for row in all_rows if "peer" in row]
        cells = [name]
        for part, key in (all_rows, "own"), (both, "own"), (both, "peer"):
            right, *times = zip(*(row[key] for row in part), strict=True) if part else [()]
            cells += [f"{sum(right)} of {len(part)}", *(f"{statistics.median(seconds):.1f}" for seconds in times)]
        print(f"| {' | '.join(cells)} |")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m exports", description=__doc__)
    parser.add_argument("biopsy", type=Path, help="the executable")
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 40], metavar=("FIRST", "COUNT"))
    parser.add_argument("--pairs", nargs="+", choices=NAMES, default=NAMES, help="the seeds take turns on these")
    parser.add_argument("--peers", type=int, default=0, metavar="N", help="also the peers, on the first N seeds")
    parser.add_argument("--folder", type=Path, default=Path("build/exports"), help="gets each pair's files")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    pairs = [made(name, options.folder) for name in options.pairs]
    is_right = True
    for pair in (pair for pair in pairs if not pair.is_quantized):
        report, seconds = locate(options.biopsy, pair.converted, pair)
        is_quiet = report["verdict"] == "agree" and not report["segments"]
        is_right &= is_quiet
        print(f"{pair.name}, unharmed: {'no finding' if is_quiet else 'WRONG'}, {seconds:.1f} s", flush=True)
    rows = defaultdict(list)
    for number in range(options.seeds[1]):
        seed = options.seeds[0] + number
        pair = pairs[seed % len(pairs)]
        fault = plant(pair, seed)
        report, seconds = locate(options.biopsy, fault.stripped, pair)
        complaint = complaint_about(report, fault)
        is_right &= not complaint
        row: dict[str, Any] = {"own": (not complaint, seconds)}
        if number < options.peers:
            verdict = peer_verdict(pair, fault.named)
            row["peer"] = is_just_behind(fault, verdict["value"]), verdict["seconds"], verdict["whole_seconds"]
        rows[pair.name].append(row)
        figures = f"{len(report.get('segments', []))} with an error, {seconds:.1f} s"
        where = f"{seed} {pair.name}: {fault.kind} of {fault.op} {fault.node}"
        print(f"{where}: {complaint or 'right'}; {figures}", *row.get("peer", []), flush=True)
    print_summary(rows)
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
