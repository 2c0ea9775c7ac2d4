"""Runs the fuzzers under ASan and UBSan.

Usage: run.py BUILD SECONDS [READER...]

With 0 seconds, each only reads its seeds. What a run learns is kept in BUILD/corpus, and what it finds in
BUILD/findings; `BUILD/fuzz --reader=READER FILE` shows a finding again.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seeds import write_seeds

# A reader that needs more than this for a small file has trusted a size that the file only claims.
LIMITS = ["-max_len=32768", "-malloc_limit_mb=256", "-rss_limit_mb=2048", "-timeout=20"]


def fuzz(build, seconds, reader):
    """Returns whether the reader held."""
    corpus, findings = build / "corpus" / reader, build / "findings"
    for folder in (corpus, findings):
        folder.mkdir(parents=True, exist_ok=True)
    effort = [f"-max_total_time={seconds}", corpus] if seconds else ["-runs=0"]
    command = [build / "fuzz", f"--reader={reader}", *LIMITS, f"-artifact_prefix={findings}/{reader}-", *effort]
    result = subprocess.run([*command, build / "seeds" / reader], capture_output=True, text=True, errors="replace")
    if result.returncode == 0:
        lines = [f"{reader}: {re.findall(r'#.*DONE.*', result.stderr)[-1]}"]
    else:
        report = [line for line in result.stderr.splitlines() if not re.match(r"#\d+\t|\tNEW_FUNC|INFO:", line)]
        lines = [f"{reader} FAILS:", *report]
    print("\n".join([*lines, ""]), end="", flush=True)  # In one write, since two readers may end together.
    return result.returncode == 0


def main(build, seconds, readers):
    write_seeds(build / "seeds")
    readers = readers or subprocess.check_output([build / "fuzz"], text=True).split()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        held = list(pool.map(lambda reader: fuzz(build, seconds, reader), readers))
    sys.exit(0 if all(held) else 1)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]), sys.argv[3:])
