"""The rule for files, as a property of every command that writes.

biopsy replaces or deletes a file only if it wrote that file and the file is unchanged, or the user named exactly that
file with --force. It never writes over an input.
"""

import dataclasses
import os
import random
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from support import glow_models
from support.cli import biopsy
from support.converted import dynamic, mlp, sample, write_pair
from support.onnx_models import normal, parse, save

SEED = 0
OUTPUT_FLAGS = {"-o", "--html", "--csv", "--draw", "--map", "--junit", "--output_model", "--output_deferred_weights"}
INPUT_FLAGS = {"--inputs", "--expected", "--baseline", "--data", "--input_model", "--input_deferred_weights"}


@dataclasses.dataclass
class Command:
    """Inputs lie in `in/`, and outputs go to `out/`. With each of the `variants`, the output has another content."""

    line: str
    variants: tuple[str, str]
    inputs: list[str]

    def words(self, variant):
        return shlex.split(f"{self.line} {self.variants[variant]}")

    def outputs(self):
        """The places of the output paths among the words."""
        words = self.words(0)
        return [at + 1 for at, word in enumerate(words) if word in OUTPUT_FLAGS and words[at + 1].startswith("out/")]


MODEL = ["in/model.onnx", "in/weights.bin"]
SAMPLES = ["in/samples/0.npz", "in/samples/1.npz", "in/linked.npz"]
RUNNER = ["in/runner.py", "in/helper.py", "in/gain.txt"]
ON_RUNNER = "--inputs in/samples --runner in/runner.py:gain=in/gain.txt"
SEEDS = ("--seed 1", "--seed 2")
GLOW = ["in/model.zip", "in/model.deferred.zip"]


def rejecting(op):
    """Like a compiler, it leaves products beside the model. It fails in another way for a Neg without the culprit."""
    return (
        "--fail-regex unsupported --check 'cd $(dirname {model}); mkdir -p built/empty; echo $$ > gain.txt; "
        "ln -sf gain.txt latest; "
        f"if grep -q {op} {{model}}; then echo unsupported; exit 1; fi; ! grep -q Neg {{model}}'"
    )


CHECKS = (rejecting("MatMul"), rejecting("Abs"))
COMMANDS = {
    "inspect": Command("inspect in/model.onnx --draw out/graph.dot", ("--nodes", "--to a"), MODEL),
    "extract": Command(
        f"extract in/model.onnx -o out/part.onnx --record {ON_RUNNER}", ("--to a", "--to b"), MODEL + SAMPLES + RUNNER
    ),
    "explode": Command(
        f"explode in/model.onnx -o out/pieces --record {ON_RUNNER}", ("", "--weights random"), MODEL + SAMPLES + RUNNER
    ),
    "scramble": Command("scramble in/model.onnx -o out/s.onnx --data in/linked.npz", SEEDS, [*MODEL, "in/linked.npz"]),
    "scramble --map": Command("scramble in/model.onnx -o out/s.onnx --map out/map.json", ("", "--method pad"), MODEL),
    "unscramble": Command(
        "unscramble in/model.onnx --map in/s.onnx.private.json -o out/named.onnx",
        ("", ""),
        [*MODEL, "in/s.onnx.private.json"],
    ),
    "glow-scramble": Command(
        "glow-scramble --input_model in/model.zip --input_deferred_weights in/model.deferred.zip --output_model "
        "out/m.zip --output_deferred_weights out/d.zip --map out/map.json --inputs_pattern out/sample_{}",
        ("--method 0", "--method 1"),
        [*GLOW, "out/sample_0"],
    ),
    "shader rename": Command(
        "shader rename in/a.glsl --scramble -o out/a.glsl --map out/map.json",
        ("--parameters gain", "--parameters other,gain"),
        ["in/a.glsl"],
    ),
    "shader merge": Command("shader merge in/a.glsl in/b.glsl -o out/a.glsl", ("", ""), ["in/a.glsl", "in/b.glsl"]),
    "run": Command(
        "run in/model.onnx -o out/y.npz --inputs in/samples",
        ("--runner in/runner.py", ""),
        MODEL + SAMPLES + RUNNER[:2],
    ),
    "compare": Command(
        f"compare in/model.onnx --html out/c.html --csv out/c.csv {ON_RUNNER}", SEEDS, MODEL + SAMPLES + RUNNER
    ),
    "bench": Command(
        f"bench in/model.onnx --seconds 0.01 --html out/b.html --csv out/b.csv {ON_RUNNER}",
        SEEDS,
        MODEL + SAMPLES + RUNNER,
    ),
    "mend": Command(
        "mend in/pair/converted.onnx in/pair/original.onnx --inputs in/pair/samples -o out/m.onnx",
        ("--sqnr 10", "--sqnr 26"),
        ["in/pair/converted.onnx", "in/pair/original.onnx", "in/pair/samples/test_data_set_0/input_0.pb"],
    ),
    "reduce": Command("reduce in/model.onnx -o out/r --inputs in/samples", CHECKS, MODEL + SAMPLES),
    "repro": Command("repro in/model.onnx -o out/r --inputs in/samples", CHECKS, MODEL + SAMPLES),
    "repro --all": Command(
        "repro in/model.onnx -o out/r --all",
        ("--check '! grep -q MatMul {model}'", "--check '! grep -q Abs {model}'"),
        MODEL,
    ),
}

# These add to their folder and never replace it. Their own tests see to it that nothing in there is lost.
ADDING = {
    "check": Command(
        "check in/model.onnx -o out/k --junit out/j.xml --runner in/runner.py:gain=in/gain.txt", SEEDS, MODEL + RUNNER
    ),
    "capture": Command("capture -o out/c true", ("", ""), []),
}
RUNNER_SOURCE = """
import helper

def load(path, gain=None):
    session = helper.onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: {name: value * helper.GAIN for name, value in zip(names, session.run(names, inputs))}
"""


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    root = tmp_path_factory.mktemp("prepared")
    given = root / "in"
    for folder in given / "samples", given / "pair", root / "out", root / "mine":
        folder.mkdir(parents=True)
    text = "g (float[2,32] x) => (float[2,32] y) { a = MatMul(x, w)  b = Neg(a)  y = Abs(b) }"
    onnx.save(parse(text, w=normal(32, 32)), given / "model.onnx", save_as_external_data=True, location="weights.bin")
    for seed, name in enumerate(SAMPLES):
        np.savez(root / name, x=normal(2, 32, seed=seed))
    (given / "samples" / "2.npz").symlink_to("../linked.npz")
    (given / "runner.py").write_text(RUNNER_SOURCE)
    (given / "helper.py").write_text("import onnxruntime\nGAIN = 1 + 2**-22\n")
    (given / "gain.txt").write_text("1")
    biopsy("scramble", given / "model.onnx", "-o", given / "s.onnx")
    write_pair(given / "pair", dynamic(mlp()), mlp(), sample())
    glow_models.save_recommender(given)
    glow_models.save_sample(root / "out" / "sample_0", glow_models.X.tensor())
    (given / "a.glsl").write_text("value_0 *= $gain$;")
    (given / "b.glsl").write_text("value_0 += 1.0;")
    return root


@pytest.fixture
def work(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "work", symlinks=True))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def state(folder="."):
    """The content of each file, and where each link leads."""
    paths = [Path(above, name) for above, folders, files in os.walk(folder) for name in folders + files]
    return {
        str(path): os.readlink(path).encode() if path.is_symlink() else path.read_bytes()
        for path in sorted(paths)
        if path.is_symlink() or path.is_file()
    }


# What a user may do to a file. Each returns the path of what is theirs afterwards.


def append(path, note):
    path.write_bytes(path.read_bytes() + b"\n" + note)
    return path


def change_one_byte_unseen(path, note):
    """Neither the size nor the time gives it away."""
    before = path.stat()
    content = bytearray(path.read_bytes())
    content[sum(note) % len(content)] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    return path


def add_field_or_space(path, note):
    """A JSON file stays valid."""
    field = b'{"note":"%s",' % note if sum(note) % 2 else b"{ "
    content = path.read_bytes()
    path.write_bytes(field + content[1:] if content.startswith(b"{") else content + b" ")
    return path


def write_own(path, note):
    path.unlink()
    path.write_bytes(note)
    return path


def link_to_own(path, note):
    own = Path("mine", note.decode()).absolute()
    own.write_bytes(note)
    path.unlink()
    path.symlink_to(own)
    return path


def link_to_nothing(path, note):
    path.unlink()
    path.symlink_to(note.decode())
    return path


def keep_a_copy(path, note):
    return Path(shutil.copy2(path, path.with_name(note.decode() + path.name)))


EDITS = [append, change_one_byte_unseen, add_field_or_space]
ACTS = [*EDITS, write_own, link_to_own, link_to_nothing, keep_a_copy]


def meddle(paths, acts, rng):
    """Returns the user's files with their content."""
    theirs = [rng.choice(acts)(Path(path), b"note%d" % rng.getrandbits(40)) for path in paths]
    now = state()
    return {str(path): now[str(path)] for path in theirs}


def assert_kept(theirs, result):
    """Each is in its place, or it was moved and a warning says where to."""
    now = state()
    for path, content in theirs.items():
        if now.get(path) == content:
            continue
        shelters = re.findall(r"(?:now in|moved to|is now) (\S+)$", result.stderr, re.MULTILINE)
        places = [place for place in now if now[place] == content and place.startswith(tuple(shelters))]
        assert places, f"{path} is lost\n{result.stderr}"


@pytest.mark.usefixtures("work")
@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_replaces_its_own_files_and_no_others(name):
    command, rng = COMMANDS[name], random.Random(f"{SEED} {name}")
    given = state()
    named = {command.words(0)[at] for at in command.outputs()} - {"out/map.json"}
    biopsy(*command.words(0))
    first = state().keys() - given.keys()
    biopsy(*command.words(1), "--force")
    written = sorted(state().keys() - given.keys())
    litter = [path for path in written if ".saved." in path or ".biopsy-" in path]
    assert first and not litter

    # Edits of every file come first, so that no seed passes one over.
    for variant, acts, share in (0, EDITS, 1), (1, ACTS, 0.6):
        present = state()
        paths = [path for path in written if path in present and not re.search(r"\.1\.json$", path)]
        theirs = meddle([path for path in paths if rng.random() < share], acts, rng)
        result = biopsy(*command.words(variant), "--force")
        assert_kept({path: content for path, content in theirs.items() if path not in named}, result)
        now = state()
        assert now.items() >= given.items()
        assert all(now[path] == Path(path).name.encode() for path in map(str, Path("mine").iterdir()))

    before = state()
    assert "--force" in biopsy(*command.words(0), status=2).stderr
    assert state() == before


# Other names for a file. Each returns a path.


def itself(path):
    return path


def by_symbolic_link(path):
    Path("mine/alias.dot").symlink_to(Path(path).absolute())
    return "mine/alias.dot"


def by_hard_link(path):
    os.link(path, "mine/alias.dot")
    return "mine/alias.dot"


def by_linked_folder(path):
    Path("mine/alias.dot").symlink_to(Path(path).absolute().parent)
    return f"mine/alias.dot/{Path(path).name}"


def by_its_folder(path):
    return f"./{Path(path).parent}/"


@pytest.mark.usefixtures("work")
@pytest.mark.parametrize("name", COMMANDS | ADDING)
def test_no_output_goes_over_an_input(name):
    command, rng = (COMMANDS | ADDING)[name], random.Random(f"{SEED} {name}")
    given = state()
    for at in command.outputs():
        for path in command.inputs:
            for alias in itself, rng.choice([by_symbolic_link, by_hard_link, by_linked_folder, by_its_folder]):
                words = command.words(0)
                words[at] = alias(path)
                assert "would destroy the input" in biopsy(*words, "--force", status=2).stderr, words
                Path("mine/alias.dot").unlink(missing_ok=True)
                assert state() == given


@pytest.mark.usefixtures("work")
def test_blame_keeps_every_edit_to_the_files_that_it_adds_to():
    rng = random.Random(SEED)
    text = "g (float[8,8] x) => (float[8,8] y) { same = Transpose<perm = [0, 1]>(x)  y = Gemm(same, w) }"
    biopsy("repro", save(parse(text, w=normal(8, 8)), "in/gemm.onnx"), "-o", "out/r")
    written = state()
    biopsy("blame", "out/r")
    assert state().keys() == written.keys()

    theirs = meddle(["out/r/report.json", "out/r.private/provenance.json"], [add_field_or_space], rng)
    Path("out/r/REPORT.md").write_text("All my own.")
    assert_kept(theirs, biopsy("blame", "out/r"))
    assert re.search("GemmTransposeFusion.*All my own", Path("out/r/REPORT.md").read_text(), re.DOTALL)


def leaf_commands(*words):
    text = biopsy(*words, "--help").stdout
    names = re.findall(r"^  ([a-z-]+) ", text.partition("SUBCOMMANDS:")[2], re.MULTILINE)
    if not names:
        yield " ".join(words), text
    for name in names:
        yield from leaf_commands(*words, name)


def test_every_command_and_every_output_flag_is_held_to_the_rule():
    for name, text in leaf_commands():
        tried = [one for key, one in (COMMANDS | ADDING).items() if key.partition(" --")[0] == name]
        used = {word for one in tried for word in one.words(0)}
        assert bool(used) == ("--force" in text) == (name not in ("audit", "blame")), name
        takes_a_path = re.findall(r"^ +(?:(-\w), +)?(--[\w-]+) (?:FILE|DIR|PATH)", text, re.MULTILINE)
        flags = {short or long for short, long in takes_a_path} - INPUT_FLAGS
        assert name == "audit" or flags <= used & OUTPUT_FLAGS, name
