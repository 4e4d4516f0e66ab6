"""The plainest possible record of an exception, for when our own code has failed."""

from pytest_richtrace.capture.entries import walk
from pytest_richtrace.capture.files import is_runner
from pytest_richtrace.capture.guard import Guard
from pytest_richtrace.capture.messages import type_name
from pytest_richtrace.capture.objects import traceback_of
from pytest_richtrace.capture.search import Search
from pytest_richtrace.capture.secret_names import levels_for
from pytest_richtrace.capture.secrets import Secrets
from pytest_richtrace.model import limits
from pytest_richtrace.model.faults import describe_fault
from pytest_richtrace.model.outline import keep_ends
from pytest_richtrace.model.records import Error, Frame, Gap, Trace
from pytest_richtrace.model.settings import Settings
from pytest_richtrace.model.text import bounded, one_line


def plain_trace(error: BaseException, settings: Settings, fault: BaseException) -> Trace:
    links = [
        link
        for link in reversed(walk(traceback_of(error)))
        if not is_runner(dict.get(link.tb_frame.f_globals, "__name__"))
    ]
    frames: list[Frame | Gap] = []
    for link in links:
        code = link.tb_frame.f_code
        names = map(one_line, (code.co_qualname, code.co_name))
        frames.append(Frame(one_line(code.co_filename), link.tb_lineno, *names))  # type: ignore[arg-type]
    try:
        message = bounded(Guard().call(str, error), limits.MESSAGE)
        if settings.mask:
            secrets = Secrets(levels_for(settings.mask, settings.secret_names))
            search = Search(secrets)
            search.add({"": error})
            for link in links[: limits.FRAMES]:
                search.add(dict(link.tb_frame.f_locals))
                search.add(link.tb_frame.f_globals)
            search.run()
            message = secrets.mask(message)
    except Exception:
        message = "<message withheld: it could not be read or masked>"
    record = Error(type_name(type(error)), message, tuple(keep_ends(frames, limits.FRAMES)))
    return Trace(settings.root, record, fault=describe_fault(fault))
