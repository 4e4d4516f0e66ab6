"""Read a hand-written `__repr__` without running it: what it shows, and whether it only formats."""

import dis
import re
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from pytest_richtrace.model import limits
from pytest_richtrace.safe import MISSING, objects
from pytest_richtrace.source import nested_code, operations, writes_anything
from pytest_richtrace.values.shapes import Shape, is_enum, shape_beneath, shape_of

_FORMATTING_FUNCTIONS = frozenset(
    "abs bool dict enumerate float format hex id int isinstance len list map max min repr round "
    "sorted str sum super tuple type zip".split()
)
_FORMATTING_ATTRIBUTES = frozenset(
    "__class__ __module__ __name__ __qualname__ __repr__ capitalize decode format get hex "
    "isoformat "
    "items join keys ljust lower name replace rjust split startswith strftime strip title "
    "upper value "
    "values zfill".split()
)
_SIGNS_OF_HIDING = r"(?i)[*•]|xxx|hid|mask|redact|secret|censor|sensitive|scrub|obfusc|filtered"
_CONTAINER_METHODS = ("__str__", "__iter__", "__getitem__")
_FUNCTIONS = 12


class ReprFacts(NamedTuple):
    attributes: tuple[str, ...] = ()  # that it names, itself or through the class's other methods
    only_formats: bool = False  # provided that those attributes are stored, plain data
    hides: bool = False  # whether it seems to mask or shorten what it shows


def hides_something(cls: type) -> bool:
    return repr_facts(cls).hides


def repr_facts(cls: type) -> ReprFacts:
    method = objects.class_attribute(cls, "__repr__")
    return _facts_by_method(cls).get(id(method)) or _read(cls, method)


@objects.per_class
def _facts_by_method(cls: type) -> dict[int, ReprFacts]:
    """By the method too, since a test may patch it."""
    return {}


def _read(cls: type, method: Any) -> ReprFacts:
    if type(method) is not FunctionType:
        return ReprFacts()
    functions = [method]
    attributes: dict[str, None] = {}
    only_formats = not (
        objects.definer(cls, "__getattr__")
        or type(objects.class_attribute(cls, "__getattribute__")) is FunctionType
    )
    hides = False
    for function in functions:
        for code in nested_code(function.__code__):
            instructions = list(dis.get_instructions(code))
            names = [
                each.argval
                for each in instructions
                if "ATTR" in each.opname or "METHOD" in each.opname
            ]
            hands_on = _hands_on_receiver(instructions, function.__code__)
            only_formats &= _only_formats(code, instructions, function) and not hands_on
            hides |= _hides(code)
            for name in [*names, *(_CONTAINER_METHODS if hands_on and function is method else ())]:
                methods = _methods(cls, name)
                functions += [
                    each
                    for each in methods
                    if each not in functions and len(functions) < _FUNCTIONS
                ]
                if not methods and name in names:
                    attributes[name] = None
    facts = ReprFacts(tuple(attributes), only_formats and len(functions) < _FUNCTIONS, hides)
    _facts_by_method(cls)[id(method)] = facts
    return facts


def _methods(cls: type, name: str) -> list[Any]:
    found = [objects.namespace(base).get(name) for base in objects.mro(cls)]
    found = [each.fget if type(each) is property else each for each in found]
    return [each for each in found if type(each) is FunctionType]


def _only_formats(code: CodeType, instructions: list[dis.Instruction], function: Any) -> bool:
    used = operations(code)
    loops_forever = "JUMP_BACKWARD" in used and "FOR_ITER" not in used
    names = [each.argval for each in instructions if each.opname == "LOAD_GLOBAL"]
    return (
        not (writes_anything(code) or loops_forever or used & {"IMPORT_NAME", "RAISE_VARARGS"})
        and set(function.__code__.co_freevars) <= {"__class__"}
        and not (function.__defaults__ or function.__kwdefaults__)
        and all(
            name in _FORMATTING_FUNCTIONS and name not in function.__globals__ for name in names
        )
    )


def _hands_on_receiver(instructions: list[dis.Instruction], method: CodeType) -> bool:
    """Tell whether `self` is used for more than its attributes and its type."""
    for before, each, after in zip(instructions, instructions[1:], instructions[2:], strict=False):
        loaded = each.argval if type(each.argval) is tuple else (each.argval,)
        if (
            each.opname.startswith(("LOAD_FAST", "LOAD_DEREF", "STORE_FAST_LOAD"))
            and method.co_varnames[:1]
            and method.co_varnames[0] in loaded
        ):
            is_last = loaded[-1] == method.co_varnames[0]
            for_attribute = is_last and ("ATTR" in after.opname or "METHOD" in after.opname)
            if not (
                for_attribute
                or (before.opname == "LOAD_GLOBAL" and before.argval in ("type", "id"))
            ):
                return True
    return False


def _hides(code: CodeType) -> bool:
    texts = [each for each in code.co_consts if type(each) is str and len(each) < 60]
    slices = operations(code) & {"BINARY_SLICE", "BUILD_SLICE"} or slice in map(
        type, code.co_consts
    )
    return bool(slices or re.search(_SIGNS_OF_HIDING, " ".join([*texts, *code.co_names])))


def may_be_called(value: object, depth: int = 0) -> bool:
    """Tell whether `repr(value)` provably only formats stored, plain data."""
    cls = type(value)
    if id(cls) in objects.SCALARS:
        return True
    shape, held = shape_of(cls), []
    if shape.kind == "hand-written":
        facts, state = repr_facts(cls), objects.stored(value)
        if not facts.only_formats:
            return False
        for name in facts.attributes:
            found = state if name == "__dict__" else objects.attribute(value, name)
            if (
                name in state
                or name not in _FORMATTING_ATTRIBUTES
                or (
                    found is MISSING
                    and objects.definer(cls, name)
                    and name[:2] != "__"
                    and not is_enum(cls)
                )
            ):
                held.append(found)
        shape = shape_beneath(cls) or Shape("text")
    if shape.kind in ("sequence", "mapping"):
        if shape.base.__len__(value) > limits.SEARCH_ITEMS:
            return False
        base: Any = dict if shape.kind == "mapping" else shape.base
        held += [*base.__iter__(value), *(dict.values(value) if base is dict else ())]  # type: ignore[arg-type]
    elif shape.kind == "fields" and shape.fields and not issubclass(cls, tuple):
        held += [objects.attribute(value, name) for name in shape.fields]
    elif shape.kind not in ("text", "number", "standard", "enum"):
        return False
    return depth < 3 and all(
        each is not MISSING and may_be_called(each, depth + 1) for each in held
    )
