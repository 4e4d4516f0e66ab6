"""Give a Django template the frame that Jinja gives its own."""

import re
from typing import Any

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Detail, Frame, Value
from pytest_richtrace.safe import objects
from pytest_richtrace.source import classify, files, read_source, split_line
from pytest_richtrace.stack import Entry
from pytest_richtrace.values import Describer


def template_names(text: str) -> list[str]:
    """Return the words in a template's line that may be variables."""
    unquoted = re.sub(r"""(?<!=)(['"])[^'"{]*\1""", "", text[:1000])
    return re.findall(r"(?<![\w.</])[^\W\d]\w*", unquoted)


def is_template_node(entry: Entry) -> bool:
    return (
        entry.site.code_name == "render_annotated"
        and entry.site.owner.module.name == "django.template.base"
    )


def template_frame(entry: Entry, describer: Describer) -> Frame | None:
    scope = objects.locals_of(entry.frame)
    node = objects.stored(scope.get("self"))
    token, path = objects.stored(node.get("token")), objects.stored(node.get("origin")).get("name")
    lineno, contents = token.get("lineno"), objects.as_text(token.get("contents"))
    if type(path) is not str or type(lineno) is not int or not files.is_absolute(path):
        return None
    file, source = classify(path), read_source(path)
    frame = Frame(
        path,
        lineno,
        "template",
        "template",
        file.absolute_path,
        origin=file.origin,
        package=file.package,
    )
    lines = [] if isinstance(source, str) else source.lines[lineno - 1 : lineno]
    if not lines or contents not in lines[0]:
        return frame
    variables: dict[str, Any] = {}
    for table in objects.stored(scope.get("context")).get("dicts", [])[1:]:
        variables |= objects.as_dict(table)
    names = [name for name in dict.fromkeys(template_names(contents)) if name in variables]
    values = tuple(
        Value(name, describer.describe(variables[name], name))
        for name in names[: limits.VALUES_READ]
    )
    start = lines[0].index(contents)
    line = split_line(lineno, lines[0], start, start + len(contents))
    # Django has dropped the variables of the blocks around the node by now.
    return frame._replace(
        detail=Detail(focus=True, source=(line,), values=values, values_unwound=bool(values))
    )
