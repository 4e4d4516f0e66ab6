"""Name code as Ruby names it."""

from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR, CO_OPTIMIZED
from types import BuiltinFunctionType, CodeType, MethodDescriptorType, ModuleType
from typing import Any, NamedTuple

from pytest_richtrace.safe import objects

_BLOCKS = ("<lambda>", "<genexpr>", "<listcomp>", "<setcomp>", "<dictcomp>")


class Names(NamedTuple):
    label: str
    base_label: str
    kind: str
    class_name: str | None = None


def name_code(code: CodeType, module: str | None) -> Names:
    """`module` is None for text given to `exec`."""
    top_level = "<main>" if module in (None, "__main__") else f"<module:{module}>"
    if code.co_name == "<module>":
        return Names(top_level, top_level, "module")
    if not code.co_flags & CO_OPTIMIZED and "__qualname__" not in code.co_names:
        # Cython and template engines make up frames, with any name and none of a function's flags.
        label = code.co_name.removeprefix(f"{module}.")
        return Names(label, label.rpartition(".")[2], "function")
    if not code.co_flags & CO_OPTIMIZED:
        return Names(f"<class:{code.co_name}>", f"<class:{code.co_name}>", "class")

    parts = code.co_qualname.split(".")
    depth = 0
    in_function = False
    while parts and (parts[-1] in _BLOCKS or parts[-1] == "<locals>"):
        in_function = parts[-1] == "<locals>"
        depth += parts.pop() != "<locals>"
    label = ".".join(parts).replace("<locals>.", "")
    if depth:
        if in_function:
            base = parts[-1]
        else:
            label = base = f"<class:{parts[-1]}>" if parts else top_level
        levels = f"({depth} levels) " if depth > 1 else ""
        return Names(f"block {levels}in {label}", base, "block")

    class_name = parts[-2] if len(parts) > 1 and parts[-2] != "<locals>" else None
    if code.co_flags & CO_COROUTINE:
        kind = "coroutine"
    elif code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR):
        kind = "generator"
    else:
        kind = "method" if class_name else "function"
    return Names(label, code.co_name, kind, class_name)


def name_native(callee: Any) -> Names | None:
    """Return the label and base label of a function or class written in C."""
    cls = type(callee)
    owner: Any
    if cls is type and objects.is_native(callee):
        name, owner = objects.name_of(callee), None
    elif cls is MethodDescriptorType:
        name, owner = callee.__name__, callee.__objclass__
    elif cls is BuiltinFunctionType:
        name, owner = callee.__name__, callee.__self__
        if owner is None or issubclass(type(owner), ModuleType):
            owner = None
        elif not issubclass(type(owner), type):
            owner = type(owner)
    elif issubclass(cls, BuiltinFunctionType):  # a bound method that knows its defining class
        name, owner = callee.__name__, type(callee.__self__)
    else:
        return None
    return Names(name if owner is None else f"{objects.name_of(owner)}.{name}", name, "native")
