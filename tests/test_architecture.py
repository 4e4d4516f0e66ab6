"""Imports point one way, and only `pristine` hands out what tests are apt to patch."""

import ast
import graphlib
from collections import Counter

import pytest
from harness import REPOSITORY

PACKAGE = REPOSITORY / "pytest_richtrace"
PARTS = """
    pristine once printable fallback model current pending safe source stack masking values frames capture related calls
    render format repeats location backtrace __init__ internals reporting session plugin
""".split()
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
            module = inner.rpartition(".")[0]
            if (
                name.partition(".")[0] != module
                and f"{module}.__init__" in MODULES
                and module != "model"
            ):
                yield f"{module}.__init__"
            else:
                yield inner if inner in MODULES else module


@pytest.mark.parametrize("name", sorted(MODULES))
def test_imports_point_up_the_list(name):
    part = name.partition(".")[0]
    for other in own_imports(name):
        folder, _, inner = other.partition(".")
        assert PARTS.index(folder) <= PARTS.index(part), other
        assert folder in (part, "model") or inner in ("", "__init__"), f"{other}: use its folder"
    outside = {imported.partition(".")[0] for imported in imports(name)}
    assert "_pytest" not in outside or name == "internals"
    if part not in ("internals", "reporting", "session", "plugin"):
        assert not outside & {"pytest", "pluggy"}
    if part not in ("session", "pristine"):
        assert not outside & {"os", "io", "pathlib", "time", "shutil"}


def test_no_folder_outgrows_a_dozen_modules():
    sizes = Counter(name.partition(".")[0] for name in MODULES if not name.endswith("__init__"))
    assert max(sizes.values()) <= 13, sizes


def test_there_is_no_import_cycle():

    order = graphlib.TopologicalSorter({name: set(own_imports(name)) for name in MODULES})
    assert set(order.static_order()) >= set(MODULES)
