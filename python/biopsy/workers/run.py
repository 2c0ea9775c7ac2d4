"""Shows the failure. Exits with 1 for the same failure, 0 for a pass and 2 for anything else.

What counts as the failure is data: the `criterion` in report.json, and expected.npz. The model runs in a child
process, so that a crash or a hang is only a result.
"""

from __future__ import annotations

import faulthandler
import hashlib
import json
import os
import re
import runpy
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import timeit
import traceback
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:  # In a repro folder, these follow below.
    import numpy as np
    from npz_files import load_values, plain_array
    from onnxruntime_driver import load

PASS, SAME, OTHER = 0, 1, 2
NEWS = "\n#news "  # Starts a line by which the child tells how far it got.
DIFFERENCES = ["", "values", "nonfinite", "shape"]  # In rising order of severity.

Facts = dict[str, Any]
Finding = tuple[int, str]

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def in_utf8(path: str) -> str:
    """Runtimes refuse a path that is not UTF-8, so such a file or folder gets another name."""
    if path.encode(errors="replace").decode() == path or not os.path.exists(path):
        return path
    return f"/proc/{os.getpid()}/fd/{os.open(path, os.O_PATH)}"


FOLDER = in_utf8(os.path.dirname(os.path.abspath(__file__)))


def give_up(*error: Any) -> NoReturn:
    """Python's own status for an exception is 1, which would read as the failure."""
    traceback.print_exception(*error)
    os._exit(OTHER)


def finish(status: int, text: str) -> NoReturn:
    print(["PASS:", "FAILURE REPRODUCED:", "SOMETHING ELSE:"][status], text)
    sys.exit(status)


def words_in(text: str) -> set[str]:
    without_paths = re.sub(r"\S*/\S*", " ", text.replace(FOLDER + os.sep, ""))
    return set(re.findall(r"\b[A-Za-z]\w*", without_paths, re.ASCII))


def says_the_same(text: str, criterion: Facts) -> bool:
    words = words_in(text)
    return set(criterion["words"]) <= words and len(words) <= criterion.get("most_words", len(words))


def layout_of(value: Any) -> Any:
    """Equal for two values that hold their arrays in the same way."""
    if isinstance(value, list):
        return [layout_of(item) for item in value]
    return "none" if value is None else "map" if isinstance(value, dict) else "tensor"


def arrays_in(value: Any) -> list[np.ndarray]:
    if isinstance(value, dict):
        return [np.array(list(value)), np.array(list(value.values()), np.float32)]
    if isinstance(value, list):
        return [array for item in value for array in arrays_in(item)]
    return [] if value is None else [np.asarray(value)]


def with_type(array: np.ndarray) -> tuple[np.ndarray, str]:
    """The array as biopsy would be handed it, and biopsy's name for its element type."""
    array, special = plain_array(array)
    return array, special or ("string" if array.dtype.kind in "US" else array.dtype.name)


def as_numbers(array: np.ndarray, type_name: str, table: list[Any] | None) -> np.ndarray:
    """In one row. A type that NumPy lacks arrives as bits, and the table says what each pattern means."""
    array = array.ravel()
    if type_name == "bfloat16":
        return (array.astype("u4") << 16).view("f4")
    if table:
        return np.take(np.array(table, float), array.astype(int), mode="wrap")
    return array.view(array.real.dtype) if array.dtype.kind == "c" else array


def as_texts(array: np.ndarray) -> np.ndarray:
    return np.array([item if isinstance(item, bytes) else item.encode() for item in array.flat], bytes)


def difference(got: np.ndarray, wanted: np.ndarray, rule: Facts) -> str:
    """One of DIFFERENCES."""
    got, type_name = with_type(got)
    if got.shape != wanted.shape or type_name != rule["type"]:
        return "shape"
    allowed = np.full(wanted.size * (2 if wanted.dtype.kind == "c" else 1), float(rule["atol"]))
    for index, amount in rule["looser"]:
        allowed[index] = float(amount)
    if type_name == "string":
        return "values" if ((as_texts(got) != as_texts(wanted)) & (allowed == 0)).any() else ""
    got, wanted = (as_numbers(array, type_name, rule.get("numbers")) for array in (got, wanted))
    with np.errstate(all="ignore"):
        counts = np.isfinite(allowed) & (got != wanted) & ~(np.isnan(got) & np.isnan(wanted))
        if (counts & ~(np.isfinite(got) & np.isfinite(wanted))).any():
            return "nonfinite"
        # Floats would lose the low bits of large integers.
        exact_type = object if wanted.dtype.kind in "iu" else float
        error = np.abs(got[counts].astype(exact_type) - wanted[counts].astype(exact_type))
        is_wrong = error > allowed[counts] + rule["rtol"] * np.abs(wanted[counts].astype(float))
    is_spared = is_wrong.sum() <= rule["spare"] and not (error[is_wrong] > 1).any()
    return "" if is_spared else "values"


def judge_non_finite(outputs: Facts, criterion: Facts) -> Finding | None:
    """A NaN in any output comes before an infinity."""
    finding = None
    for name, value in outputs.items():
        for array, type_name in map(with_type, arrays_in(value)):
            numbers = as_numbers(array, type_name, criterion.get("numbers", {}).get(type_name))
            if numbers.dtype.kind != "f":
                continue
            if np.isnan(numbers).any():
                return SAME if criterion["nan"] else OTHER, f"output {name} holds NaN: {value}"
            if np.isinf(numbers).any() and not criterion["nan"]:
                finding = finding or (SAME, f"output {name} holds infinity: {value}")
    return finding


def judge_outputs(outputs: Facts, criterion: Facts) -> Finding:
    worst, text = "", ""
    file = os.path.join(FOLDER, "expected.npz")
    expected = load_values(file) if any(criterion["outputs"].values()) or os.path.exists(file) else {}
    for name, rules in criterion["outputs"].items():
        got, wanted = outputs.get(name), expected.get(name)
        is_alike = layout_of(got) == layout_of(wanted)
        found = list(map(difference, arrays_in(got), arrays_in(wanted), rules)) if is_alike else ["shape"]
        if any(found):
            worst = max(worst, *found, key=DIFFERENCES.index)
            text += f"output {name} is wrong\nexpected {wanted!r}\ngot      {got!r}\n"
    if worst:
        return SAME if worst == criterion.get("difference") else OTHER, text
    finding = judge_non_finite(outputs, criterion) if criterion["kind"] == "nonfinite" else None
    return finding or (PASS, "the model runs as it should")


def be_child(criterion: Facts, side: Facts) -> NoReturn:
    def tell(**news: Any) -> None:
        print(NEWS + json.dumps(news), flush=True)

    if side["file"]:
        sys.path.insert(0, os.path.dirname(os.path.abspath(side["file"])))
    load_model = runpy.run_path(side["file"], run_name="biopsy_runner")["load"] if side["file"] else load
    *earlier, inputs = (
        load_values(os.path.join(FOLDER, name)) for name in [*criterion.get("earlier", []), "inputs.npz"]
    )
    build_seconds = criterion.get("build_seconds", 0)
    faulthandler.dump_traceback_later(criterion["timeout"] + build_seconds, exit=True)
    try:
        tell(phase="load")
        model = load_model(side["model"], **side["keys"])
        if build_seconds and criterion["kind"] == "hang":
            faulthandler.dump_traceback_later(criterion["timeout"], exit=True)
        tell(phase="earlier run")
        for earlier_inputs in earlier:
            model(earlier_inputs)
        tell(phase="run")
        outputs = model(inputs)
        if criterion["kind"] == "slow":
            tell(seconds=sorted(timeit.repeat(lambda: model(inputs), number=1, repeat=15))[7])
    except Exception as error:
        tell(error=f"{type(error).__name__}: {error}")
    else:
        faulthandler.cancel_dump_traceback_later()
        tell(phase="done")
        tell(finding=judge_outputs(outputs, criterion))
    os._exit(0)


def copy_for_engine(model: str, side: Facts, scratch: str) -> str:
    """Devices keep compiled engines under a model's file name, so another repro's could stand in for this one's."""
    stem, extension = os.path.splitext(os.path.basename(model))
    if sum(name.startswith(stem) for name in os.listdir(FOLDER)) > 1:  # It has data files beside it.
        return model
    with open(model, "rb") as file:
        digest = hashlib.sha256(file.read() + json.dumps(side).encode()).hexdigest()
    return shutil.copyfile(model, os.path.join(scratch, f"{stem}_{digest[:16]}{extension}"))


def run_child(side: Facts, criterion: Facts) -> Facts:
    model = os.path.join(FOLDER, criterion["model"])
    with tempfile.TemporaryDirectory() as scratch:
        loaded = copy_for_engine(model, side, scratch) if criterion.get("may_keep_engines") else model
        task = json.dumps(side | {"model": loaded})
        command = [side["python"], os.path.join(FOLDER, os.path.basename(__file__)), "--child", task]
        child = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    log, *parts = child.stdout.decode(errors="replace").split(NEWS)
    news: Facts = {"phase": "setup", "status": child.returncode}
    for part in parts:
        line, _, rest = part.partition("\n")
        news.update(json.loads(line))
        log += rest
    print(log, end="")
    texts = {key: text for key, text in (news | {"log": log}).items() if key in ("error", "log")}
    return news | {key: text.replace(loaded, model) for key, text in texts.items()}


def judge_ending(news: Facts, criterion: Facts) -> Finding:
    if "finding" in news:
        status, text = news["finding"]
        return status, text
    if "error" in news:
        kind, text, matches = "error", news["error"], says_the_same(news["error"], criterion)
    elif "Timeout (" in news["log"]:
        kind, text, matches = "hang", f"no result after {criterion['timeout']} seconds", True
    else:
        kind, text = "crash", f"the process ends with status {news['status']}"
        ends_alike = news["status"] == (-criterion["signal"] or criterion["exit_status"])
        matches = ends_alike and says_the_same(news["log"], criterion)
    return SAME if matches and (kind, news["phase"]) == (criterion["kind"], criterion["phase"]) else OTHER, text


def try_runner(sides: list[Facts], criterion: Facts) -> Finding:
    first = run_child(sides[0], criterion)
    if criterion["kind"] != "slow" or "finding" not in first:
        return judge_ending(first, criterion)
    second = run_child(sides[1], criterion)
    if "finding" not in second:
        return OTHER, "the reference fails: " + judge_ending(second, criterion)[1]
    slow, fast = first["seconds"], second["seconds"]
    is_slow = slow >= criterion["ratio"] * fast and slow - fast >= criterion["least_seconds"]
    return SAME if is_slow else PASS, f"it takes {slow / fast:.2f} times as long as the reference"


def read_sides(arguments: list[str], criterion: Facts) -> list[Facts]:
    """The runner, and the reference if that is timed too."""
    words: list[str] = []
    for argument in arguments:  # RUNNER.py:KEY=VALUE,... means the same as separate words.
        file, has_keys, keys = argument.partition(".py:")
        words += [file + ".py", *re.split(",(?=[^,]*=)", keys)] if has_keys else [argument]
    files = [word for word in words if "=" not in word or os.path.isfile(word)]
    for file in files:
        if not os.path.isfile(file):
            finish(OTHER, f"there is no runner {file}")
    sides = [dict(side) for side in criterion["sides"]]
    if len(words) < len(criterion["arguments"]) or len(files) < sum(side["custom"] for side in sides):
        show_usage(criterion)
    for word in words:
        if word not in files:
            key, _, value = word.partition("=")
            side = sides[-1 if key.startswith("reference.") else 0]
            key = key.removeprefix("reference.")
            side["keys"] = side["keys"] | {key: value if key == "python" else in_utf8(value)}
    for side in sides:
        side["file"] = files.pop(0) if side["custom"] else ""
        if side.get("included"):
            side["file"] = os.path.join(FOLDER, side["included"])
        side["python"] = side["keys"].pop("python", sys.executable)
    return sides


def try_command(arguments: list[str], criterion: Facts) -> Finding:
    command = arguments[0] if len(arguments) == 1 else shlex.join(arguments)
    for name, file in ("{model}", criterion["model"]), ("{inputs}", "inputs.npz"):
        command = command.replace(f'"{name}"', name).replace(f"'{name}'", name)
        command = command.replace(name, shlex.quote(os.path.join(FOLDER, file)))
    child = subprocess.Popen(
        command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
    )
    try:
        output = child.communicate(timeout=criterion["timeout"])[0].decode(errors="replace")
    except subprocess.TimeoutExpired:
        return SAME if criterion["kind"] == "hang" else OTHER, "the command hangs"
    finally:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
    print(output, end="")
    status = child.returncode if child.returncode >= 0 else 128 - child.returncode
    has_line = any(says_the_same(line, criterion) for line in output.split("\n"))
    text = f"the command exits with status {status}"
    if status in criterion["statuses"] and has_line:
        return SAME, text
    return OTHER if status else PASS, text


def show_usage(criterion: Facts) -> NoReturn:
    finish(OTHER, "usage: python run.py " + " ".join(criterion["arguments"]))


def main() -> NoReturn:
    with open(os.path.join(FOLDER, "report.json"), encoding="utf-8") as file:
        criterion = json.load(file)["criterion"]
    arguments = sys.argv[1:]
    if "TMPDIR" in os.environ:
        os.environ["TMPDIR"] = in_utf8(os.environ["TMPDIR"])
    if arguments[:1] == ["--child"]:
        be_child(criterion, json.loads(arguments[1]))
    if arguments[:1] in (["-h"], ["--help"]) or (criterion["arguments"] and not arguments):
        show_usage(criterion)
    sides = read_sides(arguments, criterion) if criterion["sides"] else []
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(OTHER))  # So that the child is killed too.
    for _ in range(criterion["tries"]):  # More than one for a flaky failure.
        status, text = try_runner(sides, criterion) if sides else try_command(arguments, criterion)
        if status == SAME:
            break
    finish(status, text)


sys.excepthook = give_up

# What the runner needs goes here.

if __name__ == "__main__":
    main()
