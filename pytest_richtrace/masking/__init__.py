"""What a secret is, finding it, and hiding it."""

from pytest_richtrace.masking.aliases import assigned_secrets, fetched_names
from pytest_richtrace.masking.contents import Parts, kind_of, own_parts, secret_entries
from pytest_richtrace.masking.environment import is_environment_copy
from pytest_richtrace.masking.looks import is_common, is_distinctive
from pytest_richtrace.masking.names import LIKELY, NO, SURE, Levels, levels_for
from pytest_richtrace.masking.patterns import find_in_source
from pytest_richtrace.masking.search import new_secrets, search
from pytest_richtrace.masking.secrets import COLOUR_CODE, SCANNED, Secrets, without_colour

__all__ = [
    "COLOUR_CODE",
    "LIKELY",
    "NO",
    "SCANNED",
    "SURE",
    "Levels",
    "Parts",
    "Secrets",
    "assigned_secrets",
    "fetched_names",
    "find_in_source",
    "is_common",
    "is_distinctive",
    "is_environment_copy",
    "kind_of",
    "levels_for",
    "new_secrets",
    "own_parts",
    "search",
    "secret_entries",
    "without_colour",
]
