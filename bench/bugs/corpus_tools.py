"""Runs `biopsy repro` on each ONNX model of a corpus with each built-in tool, and prints a row for each tool.

A folder counts as confirmed if its model runs in plain onnxruntime, and its run.py fails with the tool alone.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from bugs import contents
from support import corpus

# By the flag's value: the flag, and the environment.
TOOLS = {
    **dict.fromkeys(["onnxsim", "onnxslim", "onnxoptimizer", "onnxscript", "opset:to=21"], ("--convert", "onnx")),
    **dict.fromkeys(["float16", "quantize:mode=dynamic", "quantize:mode=static"], ("--convert", "onnx")),
    "onnx2tf": ("--convert", "onnx2tf"),
    **dict.fromkeys(["ncnn", "mnn"], ("--runner", "edge")),
    **{name: ("--runner", name) for name in ("tract", "tvm")},
}
LOAD = """import sys, onnxruntime as ort
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
ort.InferenceSession(sys.argv[1], options)"""


def attempt(options: argparse.Namespace, tool: str, model: Any) -> str:
    flag, environment = TOOLS[tool]
    python = Path(sys.prefix, f"tools-{environment}/bin/python")
    folder = options.folder / tool.replace(":", "_") / model.path.stem
    folder.parent.mkdir(parents=True, exist_ok=True)
    spec = f"{tool}{',' if ':' in tool else ':'}python={python}"
    command = [options.biopsy, "repro", model.path, "-o", folder, flag, spec, *model.input_flags()]
    command += ["--json", "--quiet", "--force", "--jobs", "1", "--max-time", str(options.seconds)]
    ran = subprocess.run(command, capture_output=True, text=True)
    report: Any = json.loads(ran.stdout) if ran.returncode < 2 else {"outcome": "error", "statement": ran.stderr}
    outcome, summary = report["outcome"], report["statement"]
    if outcome == "written":
        statuses = [
            subprocess.run(words, capture_output=True).returncode
            for words in ([sys.executable, "-c", LOAD, folder / "model.onnx"], [python, "-I", folder / "run.py"])
        ]
        outcome = "confirmed" if statuses == [0, 1] else f"NOT CONFIRMED {statuses}"
        failure, operators = report["failure"], contents.read(folder / "model.onnx").operators
        summary = f"{failure['kind']} {failure['phase']} {dict(Counter(operators))} {failure['message']}"
    if outcome != "does_not_fail":
        print(f"{tool} {model.path.stem}: {outcome}: {' '.join(summary.split())[:300]}", flush=True)
    return str(outcome)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bugs.corpus_tools", description=__doc__)
    parser.add_argument("biopsy", type=Path, help="the executable")
    parser.add_argument("tools", nargs="*", metavar="TOOL", help=f"only these of {', '.join(TOOLS)}")
    parser.add_argument("--models", nargs="+", metavar="STEM", help="only these")
    parser.add_argument("--seconds", type=float, default=15, help="the budget of each search")
    parser.add_argument("--folder", type=Path, default=Path("build/corpus-tools"), help="gets the repro folders")
    options = parser.parse_args()
    models = [model for model in corpus.models("onnx") if not options.models or model.path.stem in options.models]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        pending = {tool: pool.map(partial(attempt, options, tool), models) for tool in options.tools or TOOLS}
        rows = {tool: Counter(outcomes) for tool, outcomes in pending.items()}
    columns = sorted(set().union(*rows.values()))
    print(f"\n| Tool | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for tool, counts in rows.items():
        print(f"| `{tool}` | {' | '.join(str(counts[column]) for column in columns)} |")


if __name__ == "__main__":
    main()
