"""biopsy's own operators agree with other implementations, except where a setting says why those are wrong."""

import dataclasses
import functools
import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sweep import MODULES
from sweep.hearing import AGREES, DIFFERS, hear

# The first has to agree. Where it refuses, one of the others has to.
IMPLEMENTATIONS = {".onnx": ["onnxruntime", "evaluator", "body"], ".tflite": ["reference", "builtin", "xnnpack"]}


@functools.cache
def settings_of(module):
    return [setting for family in importlib.import_module(f"sweep.{module}").FAMILIES.values() for setting in family]


@pytest.mark.parametrize("module", MODULES)
def test_each_setting_is_confirmed_or_its_dispute_is_explained(module):
    first, *others = IMPLEMENTATIONS[settings_of(module)[0].extension]
    heard = hear(settings_of(module), [first])
    assert [f"{setting}: {own}" for setting, own, _ in heard if isinstance(own, str) != setting.is_open] == []
    answered = [
        (setting, verdicts[first]) for setting, _, verdicts in heard if verdicts and first not in setting.faults
    ]
    assert [f"{setting}: {how}" for setting, (word, how) in answered if word == DIFFERS] == []
    # Neither has cells with layout=1 in full. The test below holds those against the usual layout.
    refused = [setting for setting, (word, _) in answered if word != AGREES and not setting.attributes.get("layout")]
    for setting, _, verdicts in hear(refused, others) if refused else []:
        assert any(word == AGREES for word, _ in verdicts.values()), f"{setting}: {verdicts}"


def test_cells_that_take_the_batch_first_give_the_same_numbers():
    cells = [setting for setting in settings_of("standard_layers") if setting.attributes.get("layout")]
    usual = [
        dataclasses.replace(
            cell,
            operands=[x.swapaxes(0, 1) if i in (0, 5, 6) else x for i, x in enumerate(cell.operands)],
            attributes=cell.attributes | {"layout": 0},
        )
        for cell in cells
    ]
    assert len(cells) == 9
    for (_, first, _), (_, second, verdicts) in zip(hear(cells, []), hear(usual, ["onnxruntime"]), strict=True):
        assert verdicts["onnxruntime"][0] == AGREES
        assert all(np.allclose(np.moveaxis(first[name], 0, -2), second[name]) for name in first)


def test_no_operator_is_trusted_without_settings():
    swept = {(setting.extension, setting.op) for module in MODULES for setting in settings_of(module)}
    for extension, driver in {".onnx": "onnx_spec_driver", ".tflite": "tflite_spec_driver"}.items():
        assert [op for op in importlib.import_module(driver).operators() if (extension, op) not in swept] == []


def test_every_operator_of_the_standard_that_onnxruntime_runs_is_written():
    from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def

    run = {kernel.op_name for kernel in get_all_opkernel_def() if kernel.domain in ("", "ai.onnx.ml")}
    missing = run - set(importlib.import_module("onnx_spec_driver").operators())
    assert [op for op in missing if not op.startswith(("Random", "Multinomial", "Memcpy"))] == []


@pytest.mark.slow
@pytest.mark.parametrize("module", [module for module in MODULES if module != "tflite"])
def test_the_newest_onnxruntime_differs_only_where_that_is_known(module):
    command = [Path(sys.prefix, "onnxruntime-1.32.0/bin/python"), "-m", "sweep", module, "newest"]
    printed = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, check=True).stdout
    assert ("    newest differs" in printed, "'newest agrees'" in printed) == (False, True)
