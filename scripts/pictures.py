"""Draw the README's pictures from real runs of examples/. It needs Python 3.12 or later."""

import html
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Each with its arguments, and the start of the first line to draw.
PICTURES = {
    "calls": (["--trace-calls", "-rN", "test_fares.py::test_price"], "test_fares.py"),
    "last-screen": ([], "ERROR test_orders.py::test_order[18]"),
}
COLUMNS, CELL, ROW = 110, 8.4, 19
# A terminal's colours by their codes, with its text and its background.
THEMES = {
    "dark": "text cdd9e5 back 22272e 31 f47067 32 57ab5a 33 daaa3f 35 dcbdfb "
    "36 56d4dd 90 768390 94 6cb6ff 96 56d4dd",
    "light": "text 24292f back f6f8fa 31 cf222e 32 116329 33 7d4e00 35 8250df "
    "36 1b7c83 90 6e7781 34 0550ae 94 0550ae",
}
CODE = r"\x1b\[([\d;]*)m"


def printed(arguments, start, theme):
    variables = {
        "COLUMNS": str(COLUMNS),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_THEME_MODE": theme,
    }
    command = [sys.executable, "-m", "pytest", "-p", "richtrace", "-q", "--color=yes", *arguments]
    done = subprocess.run(
        command, cwd=ROOT / "examples", env=os.environ | variables, capture_output=True, text=True
    )
    lines = done.stdout.splitlines()
    first = next(n for n, line in enumerate(lines) if re.sub(CODE, "", line).startswith(start))
    return lines[first:]


def spans(line, colours):
    column, codes = 0, set()
    for sequence, text in re.findall(rf"{CODE}|([^\x1b]+)", line):
        if not text:
            codes = set() if sequence in ("0", "39;49;00") else codes | set(sequence.split(";"))
            continue
        text = (" " * column + text).expandtabs()[column:]
        fill = next((colours[code] for code in codes if code in colours), colours["text"])
        look = ' font-weight="bold"' * ("1" in codes) + ' fill-opacity="0.65"' * ("2" in codes)
        place = f'x="{12 + column * CELL:.1f}"'
        yield f'<tspan {place} fill="#{fill}"{look}>{html.escape(text)}</tspan>'
        column += len(text)


def picture(lines, colours):
    widest = max(len(re.sub(CODE, "", line).expandtabs()) for line in lines)
    size = f'width="{24 + widest * CELL:.0f}" height="{20 + len(lines) * ROW}"'
    rows = (
        f'<text y="{24 + n * ROW}" xml:space="preserve">{"".join(spans(line, colours))}</text>\n'
        for n, line in enumerate(lines)
    )
    font = 'font-family="DejaVu Sans Mono, Menlo, monospace" font-size="14"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>\n'
        f'<rect {size} rx="6" fill="#{colours["back"]}"/>\n{"".join(rows)}</svg>\n'
    )


if __name__ == "__main__":
    for theme, words in THEMES.items():
        colours = dict(re.findall(r"(\w+) (\w{6})\b", words))
        for name, (arguments, start) in PICTURES.items():
            text = picture(printed(arguments, start, theme), colours)
            (ROOT / "docs" / "images" / f"{name}-{theme}.svg").write_text(text)
