"""Shows the failure. Exits with 1 for the same failure, 0 for a pass and 2 for anything else.

What counts as the failure is data: the `criterion` in report.json, and expected.npz. The model runs in a child
process, so that a crash or a hang is only a result.
"""

from __future__ import annotations

import contextlib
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
import time
import traceback
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:  # In a repro folder, these follow below.
    import numpy as np
    from adapting import OTHER_READING, adapted, convert_file, feeds, read_ports
    from gauges import memory_gauge, own_bytes, timed_runs
    from npz_files import load_values, plain_array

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


FLOAT_LIMITS = {"float16": 65504.0, "bfloat16": 3.3895e38, "float32": 3.4028234e38, "float64": float("inf")}


def as_float(array: np.ndarray, type_name: str) -> np.ndarray:
    """The nearest numbers of that type, also for those past its range."""
    wide, limit = array.astype(float), FLOAT_LIMITS[type_name]
    wide = np.where(np.isfinite(wide), np.clip(wide, -limit, limit), wide)
    if type_name != "bfloat16":
        return wide.astype(type_name)
    bits = wide.astype("f4").view("u4")
    rounded = np.asarray((bits + 0x7FFF + (bits >> 16 & 1)) >> 16)
    return rounded.astype("u2").view(np.dtype("u2", metadata={"type": type_name}))


def forms_of(got: Any, wanted: Any, rule: Facts, leeway: str) -> list[Any]:
    """What a converter may have made of an output by design: another width, no batch, or other places of channels."""
    if layout_of(got) != "tensor" or layout_of(wanted) != "tensor":
        return [got]
    array, type_name = with_type(np.asarray(got))
    if type_name == "bfloat16" and rule["type"] != type_name:
        got = array = as_numbers(array, type_name, None).reshape(array.shape)
    if array.dtype.kind == "f" and array.dtype.name != rule["type"] and rule["type"] in FLOAT_LIMITS:
        got = as_float(array, rule["type"])
    elif array.dtype.kind == wanted.dtype.kind in "iu" and (type_name, rule["type"]) == (
        array.dtype.name,
        wanted.dtype.name,
    ):
        got = cast if np.array_equal(cast := array.astype(wanted.dtype), array) else got
    got = np.asarray(got)
    shape = (1,) * wanted.ndim + got.shape
    if leeway == "types" or set(shape[: got.ndim]) - {1}:
        return [got]
    got = got.reshape(shape[got.ndim :])
    return [got, np.moveaxis(got, -1, 1), np.moveaxis(got, 1, -1)] if leeway == "layouts" and got.ndim > 2 else [got]


def candidates_for(name: str, outputs: Facts, wanted: Any, criterion: Facts) -> list[Any]:
    if not criterion.get("leeway"):
        return [outputs.get(name)]
    names = {own: own.partition(OTHER_READING)[0] for own in outputs}
    named = [own for own in outputs if names[own] == name]
    renamed = [own for own in outputs if names[own] not in criterion["output_names"]]
    rule: Facts = next(iter(criterion["outputs"][name]), {})
    return [form for own in named or renamed for form in forms_of(outputs[own], wanted, rule, criterion["leeway"])] or [
        None
    ]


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
        wanted = expected.get(name)
        verdicts = []
        for got in candidates_for(name, outputs, wanted, criterion):
            is_alike = layout_of(got) == layout_of(wanted)
            found = map(difference, arrays_in(got), arrays_in(wanted), rules) if is_alike else ["shape"]
            verdicts.append((max(found, key=DIFFERENCES.index, default=""), got))
        least, got = min(verdicts, key=lambda verdict: DIFFERENCES.index(verdict[0]))
        if least:
            worst = max(worst, least, key=DIFFERENCES.index)
            text += f"output {name} is wrong\nexpected {wanted!r}\ngot      {got!r}\n"
    if worst:
        return SAME if worst == criterion.get("difference") else OTHER, text
    finding = judge_non_finite(outputs, criterion) if criterion["kind"] == "nonfinite" else None
    return finding or (PASS, "the model runs as it should")


def tell(**news: Any) -> None:
    print(NEWS + json.dumps(news), flush=True)


def names_in(file: str) -> Facts:
    sys.path.insert(0, os.path.dirname(os.path.abspath(file)))
    return runpy.run_path(file, run_name="biopsy_runner")


def be_converter(criterion: Facts, step: Facts) -> NoReturn:
    def inputs() -> Facts:
        given = load_values(os.path.join(FOLDER, next(iter(criterion.get("earlier", [])), "inputs.npz")))
        return dict(given if step["is_first"] else feeds(read_ports(step["model"])[0], given)[0])

    convert = names_in(step["file"])["convert"]
    faulthandler.dump_traceback_later(criterion["timeout"], exit=True)
    try:
        tell(phase="convert")
        convert_file(convert, step["model"], step["out"], step["keys"], inputs)
    except Exception as error:
        tell(error=f"{type(error).__name__}: {error}")
    else:
        tell(phase="done")
    os._exit(0)


def be_child(criterion: Facts, side: Facts) -> NoReturn:
    names = names_in(side["file"]) if side["file"] else globals()
    is_measured = "ratio" in criterion
    if is_measured and not side["file"] and "prepare" in names:  # What any first model would cost does not count.
        names["prepare"](**side["keys"])
    *earlier, inputs = (
        load_values(os.path.join(FOLDER, name)) for name in [*criterion.get("earlier", []), "inputs.npz"]
    )
    build_seconds = criterion.get("build_seconds", 0)
    faulthandler.dump_traceback_later(criterion["timeout"] + build_seconds, exit=True)
    peak_bytes = memory_gauge() if is_measured else int
    try:
        tell(phase="load")
        start = time.perf_counter()
        model = names["load"](side["model"], **side["keys"])
        load_seconds = time.perf_counter() - start
        if side.get("converters"):
            model = adapted(model, side["model"], criterion["leeway"] == "layouts")
        if build_seconds and criterion["kind"] == "hang":
            faulthandler.dump_traceback_later(criterion["timeout"], exit=True)
        tell(phase="earlier run")
        for earlier_inputs in earlier:
            model(earlier_inputs)
        tell(phase="run")
        if is_measured:
            outputs, seconds = timed_runs(lambda: model(inputs), criterion["runs"])
            tell(slow=min(seconds), slow_load=load_seconds, memory=peak_bytes())
        else:
            outputs = model(inputs)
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


def output_within(child: subprocess.Popen[bytes], most_bytes: float) -> tuple[bytes, bool]:
    """What it prints, and whether it has been stopped for taking more memory."""
    try:
        while not most_bytes or own_bytes(child.pid) <= most_bytes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return child.communicate(timeout=0.02 if most_bytes else None)[0], False
    finally:
        child.kill()
    return child.communicate()[0], True


def start_child(task: Facts, criterion: Facts) -> Facts:
    command = [task["python"], os.path.join(FOLDER, os.path.basename(__file__)), "--child", json.dumps(task)]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    output, is_too_large = output_within(child, criterion.get("most_bytes", 0))
    log, *parts = output.decode(errors="replace").split(NEWS)
    news: Facts = {"phase": "setup", "status": child.returncode, "is_too_large": is_too_large}
    for part in parts:
        line, _, rest = part.partition("\n")
        news.update(json.loads(line))
        log += rest
    print(log, end="")
    return news | {"log": log}


def run_command(command: str, files: dict[str, str], timeout: float) -> tuple[int | None, str]:
    """Its status as a shell gives it, or None if it hangs, and what it has printed."""
    for name, file in files.items():
        command = command.replace(f'"{name}"', name).replace(f"'{name}'", name).replace(name, shlex.quote(file))
    child = subprocess.Popen(
        command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
    )
    try:
        output = child.communicate(timeout=timeout)[0].decode(errors="replace")
    except subprocess.TimeoutExpired:
        return None, ""
    finally:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
    print(output, end="")
    return child.returncode if child.returncode >= 0 else 128 - child.returncode, output


def run_converter(step: Facts, criterion: Facts) -> Facts:
    if not step["command"]:
        news = start_child(step, criterion)
    else:
        files = {"{model}": step["model"], "{out}": step["out"], "{inputs}": os.path.join(FOLDER, "inputs.npz")}
        status, output = run_command(step["command"], files, criterion["timeout"])
        news = {"phase": "convert" if status != 0 else "done", "log": "Timeout (" if status is None else output}
        if status is not None and 128 < status < 160:
            news["status"] = 128 - status
        elif status:
            news["error"] = output.strip().rpartition("\n")[2]
    if news["phase"] == "done" and not os.path.isfile(step["out"]):
        news |= {"phase": "convert", "error": "It has ended without writing a model."}
    return news


def run_child(side: Facts, criterion: Facts) -> Facts:
    model = loaded = os.path.join(FOLDER, criterion["model"])
    with tempfile.TemporaryDirectory() as scratch:
        if side.get("converters"):  # Some write over their input.
            loaded = os.path.join(shutil.copytree(FOLDER, os.path.join(scratch, "0")), criterion["model"])
        elif criterion.get("may_keep_engines"):
            loaded = copy_for_engine(model, side, scratch)
        for number, step in enumerate(side.get("converters", [])):
            out = os.path.join(tempfile.mkdtemp(dir=scratch), "converted" + step["extension"])
            news = run_converter(step | {"model": loaded, "out": out, "is_first": number == 0}, criterion)
            if news["phase"] != "done":
                return news
            loaded = out
        news = start_child(side | {"model": loaded}, criterion)
    return news | {key: text.replace(loaded, model) for key, text in news.items() if key in ("error", "log")}


def judge_ending(news: Facts, criterion: Facts) -> Finding:
    if "finding" in news:
        status, text = news["finding"]
        return status, text
    if "error" in news:
        kind, text, matches = "error", news["error"], says_the_same(news["error"], criterion)
    elif news.get("is_too_large"):
        kind, text, matches = "memory", f"it takes over {criterion['most_bytes'] / 1e9:.2g} GB, and was stopped", True
    elif "Timeout (" in news["log"]:
        kind, text, matches = "hang", f"no result after {criterion['timeout']} seconds", True
    else:
        kind, text = "crash", f"the process ends with status {news['status']}"
        ends_alike = news["status"] == (-criterion["signal"] or criterion["exit_status"])
        matches = ends_alike and says_the_same(news["log"], criterion)
    return SAME if matches and (kind, news["phase"]) == (criterion["kind"], criterion["phase"]) else OTHER, text


def try_costs(sides: list[Facts], criterion: Facts) -> Finding:
    """The two take turns, and most rounds decide, so that a busy moment does not."""
    rounds: dict[bool, list[float]] = {True: [], False: []}
    while max(map(len, rounds.values())) < criterion["deciding_rounds"]:
        figures = []
        for side, lead in zip(sides, ["", "the reference fails: "], strict=True):
            news = run_child(side, criterion)
            if "finding" not in news:
                return OTHER, lead + judge_ending(news, criterion)[1]
            figures.append(news[criterion["kind"]])
        own, wanted = figures
        is_past = own >= criterion["ratio"] * wanted and own - wanted >= criterion["least"]
        rounds[is_past].append(own / max(wanted, 1e-9))
    is_costly = len(rounds[True]) > len(rounds[False])
    ratios = sorted(rounds[is_costly])
    what = {"slow": "as long", "slow_load": "as long to load", "memory": "as much memory"}[criterion["kind"]]
    return SAME if is_costly else PASS, f"it takes {ratios[len(ratios) // 2]:.2f} times {what} as the reference"


def try_runner(sides: list[Facts], criterion: Facts) -> Finding:
    if "ratio" in criterion:
        return try_costs(sides, criterion)
    return judge_ending(run_child(sides[0], criterion), criterion)


def read_sides(arguments: list[str], criterion: Facts) -> list[Facts]:
    """The runner with its converters, and the reference if that is timed too."""
    sides = [dict(side) for side in criterion["sides"]]
    steps = sides[0]["converters"] = [dict(step) for step in criterion.get("converters", [])]
    parts = {f"convert{i + 1}.": step for i, step in enumerate(steps)} | {"runner.": sides[0], "reference.": sides[-1]}
    commands = [argument for argument in arguments if "{out}" in argument]
    files, settings = [], []
    for argument in (argument for argument in arguments if argument not in commands):
        file, has_keys, keys = argument.partition(".py:")  # FILE.py:KEY=VALUE,... gives that file its keys.
        if has_keys or "=" not in argument or os.path.isfile(argument):
            files.append((file + ".py", re.split(",(?=[^,]*=)", keys)) if has_keys else (argument, []))
        else:
            settings.append(argument)
    for file, _ in files:
        if not os.path.isfile(file):
            finish(OTHER, f"there is no runner {file}")
    given = len(commands) + len(settings) + sum(1 + len(keys) for _, keys in files)
    if given < len(criterion["arguments"]) or len(files) < sum(part["custom"] for part in steps + sides):
        show_usage(criterion)

    def apply(setting: str, part: Facts) -> None:
        key, _, value = setting.partition("=")
        prefix = next((prefix for prefix in parts if key.startswith(prefix)), "")
        part, key = parts.get(prefix, part), key.removeprefix(prefix)
        part["keys"] = part["keys"] | {key: value if key == "python" else in_utf8(value)}

    for part in steps + sides:
        part["file"], own_settings = files.pop(0) if part["custom"] else ("", [])
        part["file"] = os.path.join(FOLDER, part["included"]) if part.get("included") else part["file"]
        part["command"] = commands.pop(0) if part.get("command") else ""
        for setting in own_settings:
            apply(setting, part)
    for setting in settings:  # A workaround is for the converter that is at fault.
        apply(setting, parts[criterion.get("guilty", "runner.")])
    for part in steps + sides:
        part["python"] = part["keys"].pop("python", sys.executable)
    return sides


def try_command(arguments: list[str], criterion: Facts) -> Finding:
    command = arguments[0] if len(arguments) == 1 else shlex.join(arguments)
    files = {"{model}": os.path.join(FOLDER, criterion["model"]), "{inputs}": os.path.join(FOLDER, "inputs.npz")}
    status, output = run_command(command, files, criterion["timeout"])
    if status is None:
        return SAME if criterion["kind"] == "hang" else OTHER, "the command hangs"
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
        task = json.loads(arguments[1])
        (be_converter if "out" in task else be_child)(criterion, task)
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
