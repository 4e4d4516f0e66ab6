"""How text is to look: colour, and what the output can encode."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple
from unicodedata import category, east_asian_width
from urllib.parse import quote

from pytest_richtrace.model.settings import Settings
from pytest_richtrace.pristine import PlainImports, real

# Red and magenta are the colours that read on both light and dark backgrounds.
BOLD, FAINT, ACCENT, ERROR = "1", "2", "35", "1;31"

Theme = tuple[str | None, str]  # the name of a Pygments style, and "dark" or "light"


class View(NamedTuple):
    style: str = "ruby"
    limit: int | None = None
    libraries: bool = False
    colour: bool = False
    theme: Theme | None = None  # None: no syntax highlighting
    links: bool = False  # whether the terminal may be sent hyperlinks
    encoding: str | None = None  # None: anything goes

    def paint(self, text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self.colour and text else text

    def link(self, text: str, path: str) -> str:
        if not (self.colour and self.links):
            return text
        address = quote(path.replace(real.sep, "/").lstrip("/"), "/:", errors="replace")
        return f"\x1b]8;;file:///{address}\x1b\\{text}\x1b]8;;\x1b\\"

    def fit(self, text: str) -> str:
        """Return the text with what the output cannot encode escaped."""
        if self.encoding is None or text.isascii():
            return text
        return text.encode(self.encoding, "backslashreplace").decode(self.encoding)

    def highlight(self, lines: list[str]) -> list[str]:
        if not (self.colour and self.theme):
            return lines
        return highlighter(self.theme)("\n".join(lines)).split("\n")[: len(lines)]

    def paint_diff(self, line: str) -> str:
        """Colour a line of an assertion's explanation as pytest does."""
        if not (self.colour and self.theme) or line[:4] not in ("  - ", "  + "):
            return line
        bright = 60 if self.theme[1] == "dark" else 0
        return "  " + self.paint(line[2:], str(bright + (31 if line[2] == "-" else 32)))


def view_of(settings: Settings, theme: Theme | None = None) -> View:
    libraries = settings.expanded or settings.full_trace
    return View(settings.style.name, settings.limit, libraries, theme=theme)


@lru_cache(4)
def highlighter(theme: Theme) -> Callable[[str], str]:
    """Return a function that colours Python source. Raises ValueError for an unknown theme."""
    name, mode = theme
    with PlainImports():
        from pygments import highlight
        from pygments.formatters.terminal import TerminalFormatter
        from pygments.formatters.terminal256 import Terminal256Formatter
        from pygments.lexers.python import PythonLexer

        # The 16-colour formatter suits any background, but ignores themes.
        formatter = Terminal256Formatter(style=name) if name else TerminalFormatter(bg=mode)
    lexer = PythonLexer(stripnl=False)
    return lambda source: str(highlight(source, lexer, formatter))


def width(text: str) -> int:
    """Return how many terminal cells the text takes."""
    return len(text) if text.isascii() else sum(map(_cells, text))


def _cells(character: str) -> int:
    if category(character) in ("Mn", "Me", "Cf") or "\u1160" <= character <= "\u11ff":
        return 0
    return 2 if east_asian_width(character) in "WF" else 1
