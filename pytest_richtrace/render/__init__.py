"""Turn records into text and JSON. This stage reads only the model."""

from pytest_richtrace.render import json_format
from pytest_richtrace.render.calls import call_lines
from pytest_richtrace.render.json_format import from_json, to_json
from pytest_richtrace.render.layouts import LAYOUTS
from pytest_richtrace.render.outline import outline
from pytest_richtrace.render.pieces import MAY_HAVE_CHANGED, gap_text, place, shown_path
from pytest_richtrace.render.view import (
    ACCENT,
    BOLD,
    ERROR,
    FAINT,
    Theme,
    View,
    highlighter,
    view_of,
)

__all__ = [
    "ACCENT",
    "BOLD",
    "ERROR",
    "FAINT",
    "LAYOUTS",
    "MAY_HAVE_CHANGED",
    "Theme",
    "View",
    "call_lines",
    "from_json",
    "gap_text",
    "highlighter",
    "json_format",
    "outline",
    "place",
    "shown_path",
    "to_json",
    "view_of",
]
