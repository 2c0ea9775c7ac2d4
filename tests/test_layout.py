"""Each folder of src/ includes only those before it."""

import re

from support.cli import ROOT

ORDER = """
    base graph formats cut inspect anonymize shader data exec pieces oracle search pair reduce find measure explain
    bundle check report commands cli
"""


def test_folders_depend_in_one_direction():
    order = ORDER.split()
    assert {path.name for path in (ROOT / "src").iterdir()} == set(order)
    backward = []
    for path in (ROOT / "src").rglob("*.[hc]*"):
        own = path.relative_to(ROOT / "src").parts[0]
        for folder in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE):
            if folder != "biopsy" and order.index(folder) > order.index(own):
                backward.append(f"{path.relative_to(ROOT)} includes {folder}/")
    assert backward == []


def test_the_manual_lists_the_folders_in_that_order():
    listed = re.findall(r"^\| `src/(\w+)/`", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    assert listed == ORDER.split()
