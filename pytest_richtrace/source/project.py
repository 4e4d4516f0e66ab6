"""Tell whose a file is: the project's, a library's or pytest's."""

import re
from functools import lru_cache
from typing import NamedTuple

from pytest_richtrace.current import current
from pytest_richtrace.fallback import RUNNER
from pytest_richtrace.model import limits
from pytest_richtrace.model.settings import Project
from pytest_richtrace.pristine import real
from pytest_richtrace.source.text import Source, is_file, read_source

_INSTALLED = ("/site-packages/", "/dist-packages/")
# Where each kind of project file gives the distribution's name.
_NAMED_IN = {
    "pyproject.toml": r"""(?ms)^\[(?:project|tool\.poetry)\].*?^\s*name\s*=\s*["']([\w.-]+)""",
    "setup.cfg": r"(?ms)^\[metadata\].*?^name\s*=\s*([\w.-]+)",
    "setup.py": r"""(?s)\bsetup\(.*?\bname\s*=\s*["']([\w.-]+)""",
}


class File(NamedTuple):
    absolute_path: str | None
    origin: str
    package: str | None = None
    proven: Source | None = None  # its text, if its name alone could not be trusted
    is_python: bool = True


def classify(path: str) -> File:
    """Return what an absolute path alone says about a file."""
    return _classify(path, current.settings.project)


@lru_cache(limits.CACHE_ENTRIES)
def _classify(path: str, project: Project) -> File:
    try:
        resolved = real.realpath(path)
    except (OSError, ValueError):
        resolved = path
    # An editable install made of links resolves to a place outside site-packages.
    whole = _slashed(resolved)
    inside = next((whole.rpartition(mark)[2] for mark in _INSTALLED if mark in whole), None)
    is_own = inside is None or _is_installed_project(
        whole.removesuffix(inside), inside, project.root
    )
    standard = _slashed(path).removeprefix(_slashed(real.stdlib))
    if inside is None and path.startswith(real.stdlib) and "-packages/" not in standard:
        inside, is_own = standard, False
    package = inside and inside.partition("/")[0].partition(".")[0]
    if package in RUNNER:
        return File(resolved, "runner", package)
    if rule := _rule_for(inside or whole.removeprefix(_slashed(project.root)), project.rules):
        is_own, package = rule[0] != "-", package or (rule.strip("-/") if rule[0] == "-" else None)
    return File(resolved, "project" if is_own else "library", package)


def _slashed(path: str) -> str:
    return path.replace(real.sep, "/")


def _rule_for(path: str, rules: tuple[str, ...]) -> str | None:
    """Return the longest rule that names the file's module, or a package or folder around it."""
    stem = f"/{path.removesuffix('.py')}/"
    for rule in sorted(rules, key=lambda rule: len(rule.lstrip("-")), reverse=True):
        name = rule.lstrip("-").removesuffix(".py").strip("/")
        if f"/{name}/" in stem or f"/{name.replace('.', '/')}/" in stem:
            return rule
    return None


def _is_installed_project(folder: str, inside: str, root: str) -> bool:
    """Tell whether a file in site-packages is a copy of the root folder's own code."""
    package = inside.partition("/")[0].removesuffix(".py")
    name, recorded = _distribution(root, folder)
    if inside in recorded or _normal(package) == name:
        return True
    return is_file(f"{root}/src/{inside}") or is_file(f"{root}/{inside}")


@lru_cache(8)
def _distribution(root: str, folder: str) -> tuple[str | None, frozenset[str]]:
    """Return the name of the root folder's project, and the files that installing it made."""
    found = (re.search(pattern, _text(f"{root}/{file}")) for file, pattern in _NAMED_IN.items())
    name = next((_normal(each[1]) for each in found if each), None)
    try:
        infos = [each for each in real.listdir(folder) if _normal(each.partition("-")[0]) == name]
    except OSError:
        infos = []
    rows = [row for info in infos for row in _text(f"{folder}{info}/RECORD").split("\n")]
    return name, frozenset(row.partition(",")[0] for row in rows)


def _text(path: str) -> str:
    source = read_source(path)
    return "" if isinstance(source, str) else "\n".join(source.lines)


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()
