"""What code and its text say."""

from pytest_richtrace.source import files
from pytest_richtrace.source.bindings import Bindings
from pytest_richtrace.source.effects import may_change_objects
from pytest_richtrace.source.excerpts import split_line
from pytest_richtrace.source.instructions import operations, writes_anything
from pytest_richtrace.source.labels import Names, name_code, name_native
from pytest_richtrace.source.project import classify
from pytest_richtrace.source.reads import Read, Scope, as_read, is_local, parameter_names
from pytest_richtrace.source.sites import Owner, Site, owner_of, site_of, site_of_link
from pytest_richtrace.source.slices import Slice
from pytest_richtrace.source.statements import Statement
from pytest_richtrace.source.text import Source, nested_code, parse, read_source

__all__ = [
    "Bindings",
    "Names",
    "Owner",
    "Read",
    "Scope",
    "Site",
    "Slice",
    "Source",
    "Statement",
    "as_read",
    "classify",
    "files",
    "is_local",
    "may_change_objects",
    "name_code",
    "name_native",
    "nested_code",
    "operations",
    "owner_of",
    "parameter_names",
    "parse",
    "read_source",
    "site_of",
    "site_of_link",
    "split_line",
    "writes_anything",
]
