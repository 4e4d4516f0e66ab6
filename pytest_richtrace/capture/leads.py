"""Where the code at a site may have come by a secret: its variables, globals and source."""

from inspect import CO_OPTIMIZED
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

from pytest_richtrace.capture import holders
from pytest_richtrace.capture.holders import DICT, NAMESPACE, OBJECT, kind_of
from pytest_richtrace.capture.patterns import find_in_source
from pytest_richtrace.capture.secret_names import NO, Levels
from pytest_richtrace.capture.sites import Site
from pytest_richtrace.model import limits
from pytest_richtrace.pristine import Later

if TYPE_CHECKING:
    from pytest_richtrace.capture import aliases
else:
    aliases = Later("pytest_richtrace.capture.aliases")

_LINES = 200
_NOTABLE = 20


class Leads:
    """They hold for these `levels`, while the module has `size` globals and the same `latest`."""

    literals: tuple[str, ...] = ()  # as in `patch.dict(os.environ, {"API_KEY": "..."})`
    variables: tuple[tuple[str, int], ...] = ()  # as in `key = os.environ["API_KEY"]`
    asserted = NO  # the secrecy of an operand, as in `assert load()["password"] == ...`

    def __init__(self, site: Site, module: dict[str, Any], levels: Levels) -> None:
        code = site.owner.code
        self.levels, self.size, self.latest = levels, len(module), next(reversed(module), None)
        self.globals = _globals(code, module, levels)
        # Whether a variable can have a secret's name. Only a function's are known beforehand.
        names = code.co_varnames + code.co_cellvars + code.co_freevars
        self.in_names = not code.co_flags & CO_OPTIMIZED or any(map(levels.__getitem__, names))
        text = _source_so_far(site)
        self.in_source = bool(levels.stems.search(text.lower()))
        if self.in_source:
            self.literals = tuple(found[2] for found in find_in_source(text, levels))
            texts = [constant for constant in code.co_consts if type(constant) is str]
            fetches = self.in_names or any(map(levels.__getitem__, [*code.co_names, *texts]))
            if fetches and (statement := site.statement):
                self.variables = aliases.assigned(statement.function, levels)
                self.asserted = aliases.asserted(statement.node, levels)


def _source_so_far(site: Site) -> str:
    """Return the source from the top of the function to the failing statement."""
    source, lineno, span = site.source, site.lineno, site.span
    if isinstance(source, str) or lineno is None:
        return ""
    first = max(site.owner.code.co_firstlineno, lineno - _LINES)
    return "\n".join(
        [line[:2000] for line in source.lines[first - 1 : span.end_line if span else lineno]]
    )


def _globals(code: CodeType, module: dict[str, Any], levels: Levels) -> list[str]:
    """Return the globals that the code reads, and the module's notable ones."""
    # A class or a module matters only to code that names a secret attribute.
    most = NAMESPACE if any(map(levels.__getitem__, code.co_names)) else OBJECT
    read = [
        name
        for name in code.co_names
        if name in module
        and name[0] != "@"
        and type(module[name]) is not FunctionType
        and kind_of(type(module[name])) <= most
    ]
    return read + holders.of_module(_notable_globals, module, levels)


def _notable_globals(module: dict[str, Any], levels: Levels) -> list[str]:
    data = [
        (name, value)
        for name, value in holders.ends(module.items(), len(module), limits.SEARCH_KEYS)
        if type(value) is not FunctionType  # most are, and this is the quickest test
        and type(name) is str
        and name[:2] != "__"
    ]
    found = [name for name, value in data if kind_of(type(value)) in (DICT, OBJECT)]
    unset = [name for name, value in data if value is None]  # until a later test
    return holders.secret_keys(module, levels) + found[:_NOTABLE] + unset[:_NOTABLE]
