"""Say that our own code has failed. Every run loads this, since the fault may be in importing."""

from traceback import walk_tb
from types import TracebackType

_BARE_FRAMES = 20


def describe_fault(fault: BaseException) -> str:
    """Return one line on our own failure. Its message is left out, as it is not masked."""
    *_, (frame, lineno) = walk_tb(fault.__traceback__)
    place = f"{frame.f_code.co_name}:{lineno}"
    reason = f": {fault.strerror}" if type(fault) is OSError and fault.errno else ""
    name = f"{type(fault).__name__}{reason}"
    return f"richtrace itself failed ({name} in {place}), so this report is plain"


def bare_report(cls: type, start: TracebackType | None, fault: BaseException) -> str:
    """Return an exception's type and places, for when nothing could be loaded to mask the rest."""
    places = [
        f"from {frame.f_code.co_filename}:{lineno}:in '{frame.f_code.co_qualname}'"
        for frame, lineno in reversed([*walk_tb(start)][-_BARE_FRAMES:])
        if not str(frame.f_globals.get("__name__")).startswith(("_pytest.", "pluggy."))
    ]
    lines = [f"<message withheld> ({cls.__name__})", *places]
    printable = [line if line.isprintable() else ascii(line) for line in lines]
    return "\n\t".join(printable) + f"\n{describe_fault(fault)}"
