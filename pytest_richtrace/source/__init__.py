"""What code and its text say."""

from pytest_richtrace.source import files
from pytest_richtrace.source.excerpts import split_line
from pytest_richtrace.source.labels import Names, name_code, name_native
from pytest_richtrace.source.reads import Read, Scope, as_read, is_local
from pytest_richtrace.source.sites import Site, site_of, site_of_link
from pytest_richtrace.source.statements import Statement
from pytest_richtrace.source.text import parse, read_source

__all__ = [
    "Names",
    "Read",
    "Scope",
    "Site",
    "Statement",
    "as_read",
    "files",
    "is_local",
    "name_code",
    "name_native",
    "parse",
    "read_source",
    "site_of",
    "site_of_link",
    "split_line",
]
