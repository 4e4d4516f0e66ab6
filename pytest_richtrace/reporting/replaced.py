"""Hide what a conftest replaced in one place of a report wherever else the report shows it."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from pytest_richtrace.masking import Secrets, is_distinctive, levels_for
from pytest_richtrace.model.records import Trace
from pytest_richtrace.reporting.edits import Change

_WORD = r"[^\s'\"(),=:\[\]{}<>]+"
_FEW = 3  # more words than this were rewritten, not redacted


def hide_replaced(trace: Trace, changes: list[Change]) -> Trace:
    words = {
        word for before, after in changes if before != after for word in _replaced(before, after)
    }
    if trace.exception:
        words.discard(trace.exception.type)
    secrets = Secrets(levels_for(False, ()), "hidden")
    secrets.hide_words(words)
    return secrets.finished(trace) if words else trace


def _replaced(before: str, after: str) -> Iterator[str]:
    if before.startswith(after.rstrip(". …")):
        return  # it was only shortened
    old, new = re.findall(_WORD, before), re.findall(_WORD, after)
    for action, start, end, at, to in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        words = old[start:end]
        if action == "replace" and len(words) == to - at:
            words = list(map(_changed_part, words, new[at:to]))
        elif action == "equal" or (action == "delete" and len(words) > _FEW):
            continue
        elif len(words) > _FEW:
            words = [word for word in words if is_distinctive(word) and not word.isalpha()]
        yield from (word for word in words if len(word) > 3 and word not in after)


def _changed_part(old: str, new: str) -> str:
    """Return `4471` for `user/4471/cart` and `user/***/cart`."""
    kept = set(re.findall(r"\w+", new))
    gone = [found for found in re.finditer(r"\w+", old) if found[0] not in kept]
    return old[gone[0].start() : gone[-1].end()] if gone else ""
