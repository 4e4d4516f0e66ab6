"""Read a failing expression's values as it raises, before any clean-up can change them."""

from collections import Counter
from collections.abc import Callable
from types import TracebackType

from pytest_richtrace.frames import DetailRecorder, Subject
from pytest_richtrace.masking import Secrets
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Value
from pytest_richtrace.model.settings import RunningTest, Settings
from pytest_richtrace.pristine import unpatched
from pytest_richtrace.safe import Guard, objects
from pytest_richtrace.source import Site, site_of_link
from pytest_richtrace.stack import AtTheRaise, Entry
from pytest_richtrace.values import Describer

_ROUTINE = 40  # raises at one place with no failure, after which its values are not read


class ValuesAtRaise:
    def __init__(self, settings: Settings, secrets: Callable[[], Secrets]) -> None:
        self._settings, self._secrets = settings, secrets
        self.values: dict[tuple[int, int, int], tuple[Value, ...]] = {}  # by a subject's key
        self.since_a_failure: Counter[Site] = Counter()

    def read(
        self,
        entry: Entry,
        beneath: list[TracebackType],
        error: BaseException,
        test: RunningTest | None,
    ) -> None:
        """`entry` is the innermost of the project, and `beneath` are the frames that it called."""
        site = entry.site
        self.since_a_failure[site] += 1
        self.values.pop((id(error), id(entry.frame), site.lasti), None)
        if self.since_a_failure[site] > _ROUTINE or len(self.values) >= limits.CALLS_COUNTED:
            return
        test = test or RunningTest()
        entries = [*(Entry(site_of_link(link), link.tb_frame) for link in beneath[::-1]), entry]
        message = objects.as_text(next(iter(objects.args_of(error)), ""))
        aftermath = AtTheRaise(entries, stored=False)
        kind = test.kinds.get(site.code_id, "")
        subject = Subject(entry, kind, aftermath, "cause", message, id(error))
        describer = Describer(self._secrets(), Guard(may_run_code=False), limits.VALUE)
        with unpatched():
            details = DetailRecorder(describer, test, self._settings.expanded)
            self.values[subject.key] = details.brief(subject).values
