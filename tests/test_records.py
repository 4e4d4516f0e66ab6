"""Whatever fields a record has, masking, escaping and JSON reach them all."""

import typing

import pytest

from pytest_richtrace.masking import new_secrets
from pytest_richtrace.model.records import Trace
from pytest_richtrace.model.settings import Settings
from pytest_richtrace.render import json_format

SECRET = "Qz7k-41f0c9"


def with_text(kind, text, path=(), around=()):
    """Yield each place for a text within a type, with the smallest value that has it there."""
    arguments = typing.get_args(kind)
    if kind is str:
        yield path, text
    elif typing.get_origin(kind) is tuple:
        yield from ((at, (value,)) for at, value in with_text(arguments[0], text, path, around))
    elif arguments:
        for member in arguments:
            yield from with_text(member, text, path, around)
    elif hasattr(kind, "_fields") and around.count(kind) < 2:
        hints = typing.get_type_hints(kind)
        required = {
            name: next(with_text(hint, "x"), (0, 0))[1]
            for name, hint in hints.items()
            if name not in kind._field_defaults
        }
        for name, hint in hints.items():
            for at, value in with_text(
                hint, text, (*path, f"{kind.__name__}.{name}"), (*around, kind)
            ):
                yield at, kind(**required | {name: value})


PLACES = {path[-1]: trace for path, trace in with_text(Trace, f"'{SECRET}' \x1b[2J")}


def test_the_places_cover_the_records():
    assert {"Trace.root", "Error.message", "Line.after", "Gap.packages"} < set(PLACES)


@pytest.mark.parametrize("place", PLACES)
def test_every_text_is_masked_and_escaped(place):
    secrets = new_secrets(Settings())
    secrets.add(SECRET)
    assert SECRET in repr(PLACES[place])
    finished = secrets.finished(PLACES[place])
    assert repr("'<secret 1>' \\x1b[2J") in repr(finished)
    assert json_format.from_json(json_format.to_json(finished)) == finished
