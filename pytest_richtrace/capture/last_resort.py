"""The plainest record of an exception, for when capture itself has failed.

Unlike `fallback`, it gives a trace, so JSON and pytest's fields still get the masked message.
"""

from pytest_richtrace.capture.messages import type_name
from pytest_richtrace.fallback import describe_fault, place_of, users_links
from pytest_richtrace.masking import Parts, new_secrets, search
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Error, Frame, Trace
from pytest_richtrace.model.settings import Settings
from pytest_richtrace.model.texts import rewrite
from pytest_richtrace.printable import bounded, printable
from pytest_richtrace.safe import Guard, objects
from pytest_richtrace.stack import keep_ends


def plain_trace(error: BaseException, settings: Settings, fault: BaseException) -> Trace:
    links = users_links(objects.traceback_of(error))
    frames = [Frame(*place_of(link), link.tb_frame.f_code.co_name) for link in links]
    record = Error(
        type_name(type(error)), "<message withheld>", tuple(keep_ends(frames, limits.FRAMES))
    )
    trace = Trace(settings.root, record, fault=describe_fault(fault))
    try:
        secrets = new_secrets(settings)
        roots: Parts = [("", error)]
        for link in links[: limits.FRAMES]:
            roots += [*objects.locals_of(link.tb_frame).items(), ("", link.tb_frame.f_globals)]
        search(roots, secrets)
        message = bounded(Guard().call(str, error), limits.MESSAGE)
        return secrets.finished(trace._replace(exception=record._replace(message=message)))
    except Exception:
        return rewrite(trace, printable)
