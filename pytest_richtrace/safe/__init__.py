"""Read and call users' objects without harm."""

from pytest_richtrace.safe import objects
from pytest_richtrace.safe.guard import Guard, Refusal
from pytest_richtrace.safe.objects import (
    MISSING,
    class_attribute,
    module_of,
    name_of,
    package_of,
    plain_text,
)

__all__ = [
    "MISSING",
    "Guard",
    "Refusal",
    "class_attribute",
    "module_of",
    "name_of",
    "objects",
    "package_of",
    "plain_text",
]
