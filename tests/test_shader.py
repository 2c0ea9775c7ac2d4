"""The shader commands. The grammar has its own tests in unit/shader_test.cpp."""

import json
import stat

import pytest

from support.cli import biopsy

SOURCE = "vec4 v = $weights[gid.x,0]$ * $gain.x$;\n$output_data_0[gid.x] = v$; int n = $weights_w$ + $workload_x$;\n"
LISTS = ["--parameters", "gain,unused", "--objects", "weights"]


@pytest.fixture
def template(tmp_path):
    path = tmp_path / "shader.glsl"
    path.write_text(SOURCE)
    return path


def save_json(path, **shader):
    path.write_text(json.dumps(shader))
    return path


@pytest.mark.parametrize(
    ("flags", "gain", "weights"),
    [
        (["--prefix", "p_"], "p_gain", "p_weights"),
        (["--suffix", "2"], "gain2", "weights2"),
        (["--to", "gain=weights,weights=gain"], "weights", "gain"),
    ],
)
def test_text_comes_back_as_text(template, flags, gain, weights):
    result = biopsy("shader", "rename", template, *LISTS, *flags)
    assert result.stdout == SOURCE.replace("gain", "@").replace("weights", weights).replace("@", gain)
    assert result.stderr == ""


def test_json_comes_back_as_json_that_can_be_read_again(tmp_path):
    shader = save_json(tmp_path / "a", source="{ $k$ $sh$ }", parameters=["k"], shared=["sh"])
    biopsy("shader", "rename", shader, "--suffix", "1", "-o", tmp_path / "b")
    result = json.loads(biopsy("shader", "rename", tmp_path / "b", "--suffix", "2").stdout)
    assert result == {"version": 1, "source": "{ $k12$ $sh$ }", "parameters": ["k12"], "objects": [], "shared": ["sh"]}


def test_files_saved_on_windows_work(template, tmp_path):
    template.write_text("{\n" + SOURCE, "utf-8-sig", newline="\r\n")
    biopsy("shader", "rename", template, *LISTS, "--to", "gain=g", "-o", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == ("{\n" + SOURCE).replace("gain", "g").replace("\n", "\r\n").encode()
    template.write_text(json.dumps({"source": "$k$", "parameters": ["k"]}, indent=1), "utf-8-sig", newline="\r\n")
    assert json.loads(biopsy("shader", "rename", template, "--to", "k=g").stdout)["source"] == "$g$"
    template.write_text(SOURCE, "utf-16")
    assert "Save it as UTF-8" in biopsy("shader", "rename", template, "--suffix", "1", status=2).stderr


def test_scrambling_removes_comments_and_can_be_undone(template, tmp_path):
    template.write_text("// secret $gain$\nint/* secret\n*/X__0;" + SOURCE)
    result = biopsy("shader", "rename", template, *LISTS, "--scramble")
    assert not any(word in result.stdout for word in ["secret", "gain", "weights"])
    assert "still visible" in result.stderr
    names = tmp_path / "shader.glsl.private.json"
    assert stat.S_IMODE(names.stat().st_mode) == 0o600
    assert biopsy("unscramble", "--map", names, input=result.stdout).stdout == "\nint \nX__0;" + SOURCE
    assert "already exists" in biopsy("shader", "rename", template, *LISTS, "--scramble", status=2).stderr


def test_an_undeclared_name_is_kept_and_pointed_out(template):
    result = biopsy("shader", "rename", template, "--objects", "weights", "--suffix", "1")
    assert "$gain.x$" in result.stdout
    assert result.stderr == "warning: line 1, column 31: 'gain' is not declared, so it keeps its name\n"


def test_an_error_gives_its_position_and_writes_nothing(template, tmp_path):
    template.write_text(SOURCE + "if ($weights[0] == 0$) {}")
    result = biopsy("shader", "rename", template, *LISTS, "--scramble", "-o", tmp_path / "out", status=2)
    assert f"{template}: line 3, column 5: " in result.stderr
    assert result.stdout == ""
    assert list(tmp_path.iterdir()) == [template]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "choose one way"),
        (["--suffix", "1", "--scramble"], "choose one way"),
        (["--to", "gain"], "old=new"),
        (["--to", "gian=g"], "no declared parameter or object"),
        (["--to", "gain=a,gain=b"], "twice"),
        (["--to", "gain=unused"], "would collide"),
        (["--prefix", "1"], "not an identifier"),
    ],
)
def test_wrong_usage_is_explained(template, flags, message):
    assert message in biopsy("shader", "rename", template, *LISTS, *flags, status=2).stderr


@pytest.mark.parametrize(
    ("shader", "message"),
    [
        ({"objects": []}, "no 'source'"),
        ({"source": "", "params": []}, "'params'"),
        ({"source": "", "shared": "a"}, "list"),
    ],
)
def test_wrong_json_is_explained(tmp_path, shader, message):
    path = save_json(tmp_path / "shader.json", **shader)
    assert message in biopsy("shader", "rename", path, "--suffix", "1", status=2).stderr


@pytest.mark.parametrize(("text", "message"), [("", "is empty"), ('// A note\n{"source": ""}', "not valid JSON")])
def test_a_broken_file_does_not_pass_for_a_template(template, text, message):
    template.write_text(text)
    assert message in biopsy("shader", "rename", template, "--suffix", "1", status=2).stderr


def test_merge_gives_the_delegates_names_and_says_what_it_drops(tmp_path):
    target = save_json(tmp_path / "a", source="$a$", parameters=["a", "b"], objects=["w"])
    incoming = save_json(tmp_path / "b", source="$w[i]$ $a$", parameters=["a", "c"], objects=["w"], shared=["sh"])
    result = biopsy("shader", "merge", target, incoming)
    merged = json.loads(result.stdout)
    assert (merged["parameters"], merged["objects"], merged["shared"]) == (["a", "b", "a3", "c"], ["w", "w4"], [])
    assert "$w4[i]$ $a3$" in merged["source"]
    assert "drops the incoming shared variables: sh" in result.stderr
    save_json(target, source="$a")
    assert f"{target}: line 1, column 1" in biopsy("shader", "merge", target, incoming, status=2).stderr
