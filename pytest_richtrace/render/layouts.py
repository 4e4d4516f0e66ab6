"""How each style prints frames."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pytest_richtrace.model.records import Frame, Step
from pytest_richtrace.model.settings import RUBY, VERBOSE
from pytest_richtrace.render import ruby, verbose
from pytest_richtrace.render.view import View


class Layout(NamedTuple):
    frame_lines: Callable[[Sequence[Step], str, View, bool], list[str]]
    beneath: Callable[[Frame, View], list[str]]
    indent: str
    spacing: tuple[str, ...]  # what stands between the exceptions of a chain or a group


LAYOUTS = {
    RUBY.name: Layout(ruby.frame_lines, ruby.beneath, ruby.INDENT, ()),
    VERBOSE.name: Layout(verbose.frame_lines, verbose.beneath, verbose.INDENT, ("",)),
}
