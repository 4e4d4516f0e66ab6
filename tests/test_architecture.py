"""Imports point one way, and only `pristine` hands out what tests are apt to patch."""

import ast
import graphlib

import pytest
from harness import REPOSITORY

PACKAGE = REPOSITORY / "pytest_richtrace"
# What each part may import besides itself.
MAY_IMPORT = {
    "pristine": set(),
    "model": {"pristine"},
    "capture": {"pristine", "model"},
    "render": {"pristine", "model"},
    "format": {"pristine", "model", "render"},
    "repeats": {"model", "render", "format"},
    "location": {"model", "capture", "render"},
    "backtrace": {"model", "capture", "render", "format", "location"},
    "__init__": {"pristine", "capture", "location", "backtrace"},
    "session": {"pristine", "model", "capture", "render", "format", "repeats", "backtrace"},
    "plugin": {"pristine", "session"},
}
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path
    for path in PACKAGE.rglob("*.py")
}


def imports(name):
    """Yield what a module imports, under `if TYPE_CHECKING` and inside functions too."""
    for node in ast.walk(ast.parse(MODULES[name].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def own_imports(name):
    for imported in imports(name):
        package, _, inner = imported.partition(".")
        if package == "pytest_richtrace" and inner:
            yield inner if inner in MODULES else inner.rpartition(".")[0]


@pytest.mark.parametrize("name", sorted(MODULES))
def test_imports_follow_the_stages(name):
    part = name.partition(".")[0]
    assert {each.partition(".")[0] for each in own_imports(name)} <= MAY_IMPORT[part] | {part}
    outside = {imported.partition(".")[0] for imported in imports(name)}
    if part not in ("session", "plugin"):
        assert not outside & {"pytest", "_pytest", "pluggy"}
    if part not in ("session", "pristine"):
        assert not outside & {"os", "io", "pathlib", "time", "linecache", "shutil"}


def test_there_is_no_import_cycle():

    order = graphlib.TopologicalSorter({name: set(own_imports(name)) for name in MODULES})
    assert set(order.static_order()) >= set(MODULES)
