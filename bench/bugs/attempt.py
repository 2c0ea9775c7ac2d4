"""Runs `repro` on one case as a user would, and judges the folder that it writes."""

import json
import re
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bugs import contents, truths
from bugs.case import NEWER, Case
from bugs.workspace import INPUTS, REPORT, SAMPLES, Workspace, gist, stored

SPARE_NODES = 2  # How many more than the fewest a right repro may have.
PRINTED_CHECKS = re.compile(r"in ([\d,]+) checks?")


@dataclass
class Result:
    """It is right if it is not absent and has no faults."""

    absent: bool = False
    faults: list[str] = field(default_factory=list)
    nodes: int | None = None
    checks: int | None = None
    seconds: float | None = None


def python_with(release: str | None) -> Path:
    """The interpreter that has this release of onnxruntime. The Makefile puts each inside the environment."""
    if release is None:
        return Path(sys.executable)
    return Path(sys.prefix, f"onnxruntime-{release}", "bin", "python")


def attempt(case: Case, folder: Path, biopsy: Path) -> Result:
    model = stored(case.build, folder)
    workspace = Workspace(folder)
    workspace.clear()
    if case.shows and not case.shows(model):
        return Result(absent=True)

    arguments = ["repro", model.name, "-o", REPORT, "--inputs", SAMPLES if (folder / SAMPLES).exists() else INPUTS]
    if case.runner:
        arguments += ["--runner", case.runner]
    elif case.release:
        arguments += ["--runner", f"onnxruntime:python={python_with(case.release)}"]
    if case.convert:
        arguments += ["--convert", case.convert]
    result = Result()
    start = time.perf_counter()
    repro = workspace.call(biopsy, *arguments)
    result.seconds = time.perf_counter() - start
    if repro.returncode != 0:
        result.faults.append(f"exit status {repro.returncode}: {gist(repro)}")
        return result

    report = json.loads((workspace.report / "report.json").read_text())
    reduced = contents.read(workspace.report / model.name)
    result.nodes = len(reduced.operators)
    result.checks = max(int(count.replace(",", "")) for count in PRINTED_CHECKS.findall(repro.stdout))
    if not report["anonymous"] or reduced.names & contents.read(model).names:
        result.faults.append("not anonymous")
    if case.truth and not truths.has_specified_values(workspace.report, case.truth):
        result.faults.append("the expected values are not those of the specification")
    result.faults += graph_faults(case, reduced.operators)
    result.faults += report_faults(case, report)
    result.faults += script_faults(case, workspace)
    return result


def graph_faults(case: Case, operators: list[str]) -> list[str]:
    faults = []
    missing = Counter(case.culprits.split()) - Counter(operators)
    if missing:
        faults.append(f"lacks {' '.join(missing.elements())}")
    most = case.minimal_nodes + SPARE_NODES
    if len(operators) > most:
        faults.append(f"more than {most} nodes")
    return faults


def report_faults(case: Case, report: dict[str, Any]) -> list[str]:
    if case.symptom is None:
        return []
    faults = []
    failure, cause = report["failure"], report["cause"] or {}
    kind, phases = case.symptom.value
    if failure["kind"] != kind or (phases and failure["phase"] not in phases):
        faults.append(f"the failure is {failure['kind']} in phase {failure['phase'] or 'none'}")
    blamed = cause.get("optimizers") or []
    if case.optimizers and not (blamed and set(blamed) <= set(case.optimizers.split())):
        faults.append(f"blames {' '.join(blamed) or 'no pass'}")
    converter = cause.get("converter") or "no converter"
    if case.convert and not converter.startswith(case.convert.partition(":")[0]):
        faults.append(f"blames {converter}")
    return faults


def script_faults(case: Case, workspace: Workspace) -> list[str]:
    faults = []
    script = f"{REPORT}/run.py"
    arguments = [case.runner] if case.runner and ".py:" in case.runner else []
    status = workspace.call(case.python or python_with(case.release), "-I", script, *arguments).returncode
    if status != 1:
        faults.append(f"run.py exits with {status}")
    if case.fixed:
        status = workspace.call(python_with(NEWER), "-I", script).returncode
        if status != 0:
            faults.append(f"run.py exits with {status} on onnxruntime {NEWER}")
    return faults
