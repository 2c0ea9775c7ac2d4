"""Prints what the sweep finds. Usage: python -m sweep MODULE[.FAMILY[.OP]] IMPLEMENTATION... [--all] [--save DIR]

It shows where the witness abstains, where an implementation differs unless the setting knows why, and what none
confirms. --all adds the known faults, and --save writes each setting that differs as a model with its inputs.
"""

import argparse
import importlib
from collections import Counter
from pathlib import Path

from npz_files import save_values

from sweep.hearing import AGREES, DIFFERS, hear

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("what")
parser.add_argument("names", nargs="+")
parser.add_argument("--all", action="store_true")
parser.add_argument("--save", type=Path)
options = parser.parse_args()
module, wanted, op = [*options.what.split("."), "", ""][:3]

counts = Counter()
for family, settings in importlib.import_module(f"sweep.{module}").FAMILIES.items():
    settings = [setting for setting in settings if wanted in ("", family) and op in ("", setting.op)]
    for number, (setting, own, verdicts) in enumerate(hear(settings, options.names) if settings else []):
        counts["settings"] += 1
        counts.update(f"{name} {word}" for name, (word, _) in verdicts.items())
        if isinstance(own, str) != setting.is_open:
            print(f"{setting}\n    the witness: {own if isinstance(own, str) else 'answers'}")
        differing = [name for name, (word, _) in verdicts.items() if word == DIFFERS]
        is_new = any(options.all or name not in setting.faults for name in differing)
        is_unheard = all(word != AGREES and name not in setting.faults for name, (word, _) in verdicts.items())
        if is_new or (verdicts and not differing and is_unheard):
            print(setting, *(f"    {name} {word} {how}" for name, (word, how) in verdicts.items()), sep="\n")
        if differing and options.save:
            folder = options.save / f"{setting.op}_{family}_{number}"
            folder.mkdir(parents=True)
            content, inputs = setting.built()
            (folder / f"model{setting.extension}").write_bytes(content)
            save_values(folder / "inputs.npz", inputs)
print(dict(sorted(counts.items())))
