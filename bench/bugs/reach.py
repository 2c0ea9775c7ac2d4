"""Runs `biopsy repro` on each ONNX and TFLite model of a corpus, and prints how much of it has a witness."""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from bugs import contents
from support import corpus


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bugs.reach", description=__doc__)
    parser.add_argument("biopsy", type=Path, help="the executable")
    biopsy = parser.parse_args().biopsy
    for extension in "onnx", "tflite":
        nodes, types, lacking = 0, Counter[str](), Counter[str]()
        for model in corpus.models(extension):
            with tempfile.TemporaryDirectory() as scratch:
                command = [biopsy, "repro", model.path, "-o", Path(scratch, "out"), "--json", *model.input_flags()]
                ran = subprocess.run(command, capture_output=True, text=True)
            report: Any = (
                json.loads(ran.stdout) if ran.returncode < 2 else {"outcome": "error", "statement": ran.stderr}
            )
            if report["outcome"] != "does_not_fail" or report["hint"]:
                print(f"{model.path.name}: {report['outcome']}: {report['statement'][-200:]}", flush=True)
            if report["outcome"] == "does_not_fail":
                own = {entry["op"].rpartition(".")[2]: entry["count"] for entry in report["coverage"]["unwitnessed"]}
                nodes += report["coverage"]["nodes_witnessed"] + sum(own.values())
                types.update(contents.read(model.path).operators)
                lacking.update(own)
        never = [op for op, count in lacking.items() if count >= types[op]]
        print(f"{extension}: {nodes - lacking.total()} of {nodes} nodes and {len(types) - len(never)} of {len(types)}")
        print(f"  operator types have a witness. Without one: {dict(lacking)}. Never with one: {never}")


if __name__ == "__main__":
    main()
