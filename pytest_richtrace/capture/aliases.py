"""Find in a function's source the secrets that its variables' names do not give away."""

import re
from typing import NamedTuple

from pytest_richtrace.capture.patterns import find_in_source, has_stem
from pytest_richtrace.capture.secret_names import levels_for
from pytest_richtrace.capture.sites import Site

_LINES = 200
# `x["name"]`, `x.get("name")`, `getenv("name")`, `x.name` and `get_name()`
_NAMED = r"""(?:\[|get(?:env)?\()['"]([\w-]+)['"][^()\[\]]*[\])]|\.(\w+)\b(?!\()|\bget_(\w+)\(\)"""


class Aliases(NamedTuple):
    literals: tuple[str, ...] = ()  # as in `patch.dict(os.environ, {"API_KEY": "..."})`
    variables: tuple[tuple[str, int], ...] = ()  # as in `key = os.environ["API_KEY"]`
    asserted: int = 0  # the secrecy of an operand, as in `assert load()["password"] == ...`


NONE = Aliases()


def aliases_at(site: Site, extra_names: tuple[str, ...]) -> Aliases:
    """Return what the source says, from the top of the function to the failing statement."""
    _, _, lineno, span = site.instruction
    if isinstance(site.source, str) or lineno is None:
        return NONE
    first = max(site.owner.code.co_firstlineno, lineno - _LINES)
    lines = [
        line[:2000] for line in site.source.lines[first - 1 : span.end_line if span else lineno]
    ]
    text = "\n".join(lines)
    if not has_stem(text.lower(), extra_names):
        return NONE
    levels = levels_for(extra_names)

    def secrecy(names: tuple[str, ...]) -> int:
        return max(levels[name] for name in names)

    assignments = re.findall(rf"(?m)^\s*(\w+)(?:: [\w| ]+)? = .*(?:{_NAMED})\s*(?:#.*)?$", text)
    operands = (
        re.findall(_NAMED, "\n".join(lines[lineno - first :])) if site.is_explained_assert else []
    )
    return Aliases(
        tuple(secret for _, _, secret in find_in_source(text, extra_names)),
        tuple((name, level) for name, *names in assignments if (level := secrecy(tuple(names)))),
        max(map(secrecy, operands), default=0),
    )
