"""`to_json`, `from_json`, pickling and `--trace-json`."""

import json
import pickle
import random
import re
from pathlib import Path

import pytest
from harness import REPOSITORY, WINDOWS, both_styles, caught, on_posix

from pytest_richtrace import Backtrace, caller_locations
from pytest_richtrace.model import records

DATA = Path(__file__).with_name("data")


class Lazy:
    def __repr__(self):
        return "<lazy rows>"


def tangled(rows, password):
    try:
        rows.missing(password)
    except AttributeError as cause:
        cause.add_note("a note with é")
        raise ExceptionGroup("group", [caught(json.loads, "{"), KeyError(password)]) from cause


@both_styles
@pytest.mark.parametrize("kind", ["exception", "stack"])
def test_a_loaded_backtrace_renders_as_its_original(style, kind):
    error = caught(tangled, Lazy(), "-".join(["made", "up", "41"]))
    original = Backtrace.from_exception(error) if kind == "exception" else caller_locations(0, 1)
    frozen = original.freeze()
    for loaded in (Backtrace.from_json(frozen.to_json()), pickle.loads(pickle.dumps(frozen))):
        assert loaded == original
        assert loaded.format(style) == frozen.format(style)
        assert loaded.to_json() == frozen.to_json()
    if kind == "exception":
        assert frozen.format(style) == original.format(style)
    assert "made-up-41" not in frozen.to_json()


def leaves(data):
    if isinstance(data, dict | list):
        for key, part in data.items() if isinstance(data, dict) else enumerate(data):
            yield from (((key, *path), leaf) for path, leaf in leaves(part))
    else:
        yield (), data


@both_styles
@pytest.mark.parametrize("version", [1, 2])
def test_released_versions_print_whole(style, version):
    lines = (DATA / f"version{version}.jsonl").read_text(encoding="utf-8").splitlines()
    text = "\n\n".join(Backtrace.from_json(line).format(style) for line in lines)
    expected = (DATA / f"version{version}.{style}.txt").read_text(encoding="utf-8")
    assert f"{text}\n" == expected


@pytest.mark.parametrize("version", [1, 2])
def test_released_versions_lose_no_field(version):
    for line in (DATA / f"version{version}.jsonl").read_text(encoding="utf-8").splitlines():
        stored, loaded = json.loads(line), json.loads(Backtrace.from_json(line).to_json())
        for key in ("version", "test", "phase", "text"):
            stored.pop(key, None)
        if version == 1:
            threads = [(thread, thread.pop("exception")) for thread in stored["threads"]]
            stored["threads"] = [thread for thread, error in threads if not error]
            stored["related"] = [
                {"source": each["names"][0], "exception": error} for each, error in threads if error
            ]
        assert dict(leaves(stored)).items() <= dict(leaves(loaded)).items()


def test_every_field_is_documented():
    page = (REPOSITORY / "docs" / "json.md").read_text(encoding="utf-8")
    kinds = [kind for kind in vars(records).values() if hasattr(kind, "_fields")]
    assert len(kinds) > 5
    for kind in kinds:
        section = page.split(f"## {kind.__name__}\n")[1].split("\n## ")[0]
        assert set(kind._fields) <= set(re.findall(r"`(\w+)`", section)), kind


def nested(depth):
    error = {"type": "E"}
    for _ in range(depth):
        error = {"type": "E", "members": [error]}
    return json.dumps({"version": 1, "root": "", "exception": error})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "malformed"),
        ("{", "malformed"),
        (b"\xff", "malformed"),
        ("[]", "'version'"),
        ('{"version": "1"}', "'version'"),
        ('{"version": 3}', "version 3, newer"),
        ('{"version": 1}', "root is missing"),
        ('{"version": 1, "root": "", "frames": [{"path": 3}]}', "frames.path must be str"),
        ("[" * 1_000_000, "too deeply|malformed"),
        (nested(100), "too deeply"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_input_gets_a_clear_error(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        Backtrace.from_json(text)


def test_damaged_records_are_refused_or_rendered_harmlessly():
    chance = random.Random(5)
    lines = (DATA / "version1.jsonl").read_text(encoding="utf-8").splitlines()
    outcomes = set()
    for _ in range(600):
        data = node = json.loads(chance.choice(lines))
        while True:
            key = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (isinstance(node[key], dict | list) and node[key] and chance.random() < 0.9):
                break
            node = node[key]
        node[key] = chance.choice([None, -5, 0, 10**15, "", "\x1b[2J\ud800", [], {}, True, [[]]])
        try:
            loaded = Backtrace.from_json(json.dumps(data))
        except ValueError:
            outcomes.add("refused")
        else:
            outcomes.add("loaded")
            assert b"\x1b" not in (loaded.format("ruby") + loaded.format("verbose")).encode()
    assert outcomes == {"refused", "loaded"}


MIXED = """
    import os, pytest
    @pytest.fixture
    def broken():
        raise OSError("no disk")
    def test_call():
        password = "-".join(["made", "up", "41"])
        count = 0
        len(password) / count
    def test_setup(broken): pass
    def test_missing_fixture(nothing): pass
    def test_passes(): pass
    @pytest.mark.xfail
    def test_expected(): 1 / 0
"""


@pytest.mark.parametrize("extra", [(), ("-n", "2"), ("--tb=short",), ("--tb=no",)], ids=str)
def test_one_masked_record_per_failure(project, extra):
    project.write("test_bad.py", "import no_such_module")
    project.run("--trace-json=out.jsonl", "--continue-on-collection-errors", *extra, source=MIXED)
    found = {(record["test"], record["phase"]): record for record in project.records()}
    assert len(project.records()) == 4
    assert found["test_bad.py", "collect"]["exception"]["type"] == "ModuleNotFoundError"
    assert found["test_it.py::test_setup", "setup"]["exception"]["message"] == "no disk"
    assert "not found" in found["test_it.py::test_missing_fixture", "setup"]["text"]
    frame = found["test_it.py::test_call", "call"]["exception"]["frames"][0]
    assert frame["span"] == {"line": 8, "column": 4, "end_line": 8, "end_column": 25}
    assert [value["text"] for value in frame["detail"]["values"]] == ["'<secret 1>'", "0"]
    assert "made-up-41" not in project.text("out.jsonl")


@both_styles
def test_a_record_renders_as_the_terminal_did(project, style):
    result = project.run("--trace-json=out.jsonl", f"--trace-style={style}", source=MIXED)
    line = project.text("out.jsonl").splitlines()[0]
    assert Backtrace.from_json(line).format(style) == result.report("test_call")


def test_a_killed_run_keeps_what_it_had(project):
    source = "import os\ndef test_first(): 1 / 0\ndef test_killed(): os.kill(os.getpid(), 9)"
    assert project.run("--trace-json=out.jsonl", source=source).code == (9 if WINDOWS else -9)
    assert [record["test"] for record in project.records()] == ["test_it.py::test_first"]


def test_an_unwritable_path_is_a_usage_error_before_any_test(project):
    result = project.run("--trace-json=no/such/out.jsonl", source="open('ran', 'w').close()")
    assert result.code == 4
    assert "--trace-json" in result.err
    assert not (project.folder / "ran").exists()


@on_posix("it has no /dev/full")
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_said_and_changes_no_outcome(project):
    result = project.run("--trace-json=/dev/full", source=MIXED)
    assert result.code == 1
    assert "/dev/full is incomplete" in result.out
