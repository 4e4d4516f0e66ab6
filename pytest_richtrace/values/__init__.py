"""Put values into words."""

from pytest_richtrace.values.describe import Describer
from pytest_richtrace.values.hints import key_hint, name_hint
from pytest_richtrace.values.variables import Shown, receiver_class, variables_of

__all__ = ["Describer", "Shown", "key_hint", "name_hint", "receiver_class", "variables_of"]
