"""Runs `repro` on one case as a user would, and judges the folder that it writes."""

import json
import re
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bugs import contents, truths
from bugs.case import NEWER, Case, Cost
from bugs.workspace import INPUTS, REPORT, SAMPLES, Workspace, gist, stored

SPARE_NODES = 2  # How many more than the fewest a right repro may have.
BUSY_RUNS = 10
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
    if case.cost:
        arguments += [case.cost.flag, str(case.cost.ratio)]
    if case.cost and case.cost.reference:
        arguments += ["--reference", f"onnxruntime:python={python_with(case.cost.reference)}"]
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
    result.faults += cost_faults(case, case.cost, report, workspace) if case.cost else script_faults(case, workspace)
    return result


def graph_faults(case: Case, operators: list[str]) -> list[str]:
    faults = []
    missing = Counter(case.culprits.split()) - Counter(operators)
    if missing:
        faults.append(f"lacks {' '.join(missing.elements())}")
    most = case.minimal_nodes + (0 if case.cost else SPARE_NODES)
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


def cost_faults(case: Case, cost: Cost, report: dict[str, Any], workspace: Workspace) -> list[str]:
    """run.py has to be right every time, while another process keeps a core busy."""
    script = [f"{REPORT}/run.py", *([f"reference.python={python_with(cost.reference)}"] if cost.reference else [])]
    cure = [] if cost.reference else [f"disable={case.optimizers}"]
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            statuses = [workspace.call(python_with(case.release), "-I", *script).returncode for _ in range(BUSY_RUNS)]
            cured = workspace.call(python_with(cost.reference), "-I", *script, *cure).returncode
        finally:
            spinner.kill()
    faults = {
        f"the failure is {report['failure']['kind']}": report["failure"]["kind"] != cost.kind,
        f"blames {report['cause']['keys'] or 'nothing'}": report["cause"]["optimizers"] != case.optimizers.split(),
        f"run.py exits with 1 in {statuses.count(1)} runs of {BUSY_RUNS}": statuses.count(1) < BUSY_RUNS,
        f"run.py exits with {cured} when it is cured": cured != 0,
    }
    return [fault for fault, holds in faults.items() if holds]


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
