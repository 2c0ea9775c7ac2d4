"""Each folder of src/ includes only those before it."""

import re

from support.cli import ROOT

ORDER = """
    base graph formats cut inspect anonymize shader data exec pieces oracle search pair reduce find measure explain bundle
    report commands cli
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


def files_with(pattern):
    sources = [path for path in (ROOT / "src").rglob("*.cpp") if re.search(pattern, path.read_text())]
    return {str(path.relative_to(ROOT / "src")) for path in sources if path.parent.name != "base"}


def test_only_the_executor_starts_a_runtime():
    # The drawing starts Graphviz.
    assert files_with(r"\bProcess\b") - {"inspect/drawing.cpp"} == {"exec/executor.cpp"}
    assert files_with(r"\bWorker\b") == {"exec/worker.cpp", "exec/worker_pool.cpp"}
    assert files_with(r"\bWorkerPool\b") == {"exec/executor.cpp", "exec/worker_pool.cpp"}


def test_only_the_judge_gives_a_verdict():
    assert files_with(r"verdict = Verdict::kSame") == {"oracle/judge.cpp"}


def test_only_base_replaces_or_deletes_a_file_outside_scratch_space():
    # These clear away staged output, move cases within scratch space, or remove a folder that is empty.
    in_scratch = {"bundle/shipping.cpp", "commands/reduction.cpp", "bundle/private_folder.cpp"}
    assert files_with(r"\b(fs|filesystem)::(remove|remove_all|rename|copy_file)\(|\b(unlink|renameat2)\(") == in_scratch
