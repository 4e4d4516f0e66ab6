"""Decide which frames of a stack are shown and which become a counted gap."""

import sys
from collections.abc import Sequence

from pytest_richtrace.model.records import Frame, Gap, Step, level_count


def outline(steps: Sequence[Step], *, libraries: bool, limit: int | None) -> list[Step]:
    """Return the steps to print. The first frame always stays."""
    foreign = [step for step in steps[1:] if type(step) is Gap or step.origin != "project"]
    shown = _fold_libraries(steps) if foreign and not libraries else list(steps)
    if limit is not None:
        frames = [index for index, step in enumerate(shown) if isinstance(step, Frame)]
        if len(frames) > limit + 1:
            end = frames[limit] + 1
            shown[end:] = [Gap(level_count(shown[end:]), "limit")]
    return shown


def _fold_libraries(steps: Sequence[Step]) -> list[Step]:
    shown: list[Step] = []
    run: list[Step] = []
    raised = False
    for step in steps:
        if isinstance(step, Gap):
            foldable = step.reason == "recursion" and step.period <= len(run)
        else:
            foldable = raised and step.origin != "project" and not step.marks
            raised = raised or step.kind != "native"
        if foldable:
            run.append(step)
        else:
            if run:
                shown += _folded(run)
                run = []
            shown.append(step)
    return shown + _folded(run)


def _folded(run: list[Step]) -> list[Step]:
    packages = {step.package: None for step in run if isinstance(step, Frame) and step.package}
    if not packages:
        return run
    # The standard library runs between a library's frames without being what the reader used.
    named = [
        name for name in packages if name not in sys.stdlib_module_names and name[:7] != "pytest_"
    ] or packages
    return [Gap(level_count(run), "library", packages=tuple(named))]
