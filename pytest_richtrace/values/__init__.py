"""Put values into words."""

from pytest_richtrace.values.describe import Describer
from pytest_richtrace.values.differences import first_difference
from pytest_richtrace.values.hints import key_hint, name_hint
from pytest_richtrace.values.libraries import Speech, speech_of
from pytest_richtrace.values.reprs import hides_something
from pytest_richtrace.values.shapes import is_enum, is_from_a_library
from pytest_richtrace.values.variables import Shown, receiver_class, variables_of

__all__ = [
    "Describer",
    "Shown",
    "Speech",
    "first_difference",
    "hides_something",
    "is_enum",
    "is_from_a_library",
    "key_hint",
    "name_hint",
    "receiver_class",
    "speech_of",
    "variables_of",
]
