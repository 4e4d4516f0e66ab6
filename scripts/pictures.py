"""Draw the README's pictures from real runs of examples/."""

import html
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PICTURES = {"ruby": [], "verbose": ["--trace-style=verbose", "test_cart.py"]}
COLUMNS, CELL, ROW = 112, 8.4, 19
COLOURS = {"31": "#f47067", "32": "#57ab5a", "33": "#daaa3f", "36": "#56d4dd", "90": "#768390"}
COLOURS |= {"92": "#6bc46d", "94": "#6cb6ff", "96": "#56d4dd", "35": "#dcbdfb"}


def reports(arguments):
    """Return the coloured lines between pytest's progress and its summary."""
    environment = os.environ | {"COLUMNS": str(COLUMNS), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "richtrace", "-q", "-rN", "--color=yes"]
    done = subprocess.run(
        command + arguments, cwd=ROOT / "examples", env=environment, capture_output=True, text=True
    )
    return done.stdout.splitlines()[1:-1]


def spans(line):
    column, codes = 0, set()
    for sequence, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", line):
        if not text:
            codes = set() if sequence in ("0", "39;49;00") else codes | set(sequence.split(";"))
            continue
        text = (" " * column + text).expandtabs()[column:]
        fill = next((COLOURS[code] for code in codes if code in COLOURS), "#cdd9e5")
        look = ' font-weight="bold"' * ("1" in codes) + ' opacity="0.6"' * ("2" in codes)
        yield f'<tspan x="{12 + column * CELL:.1f}" fill="{fill}"{look}>{html.escape(text)}</tspan>'
        column += len(text)


def picture(lines):
    widest = max(len(re.sub(r"\x1b\[[\d;]*m", "", line).expandtabs()) for line in lines)
    size = f'width="{24 + widest * CELL:.0f}" height="{20 + len(lines) * ROW}"'
    rows = (
        f'<text y="{24 + number * ROW}" xml:space="preserve">{"".join(spans(line))}</text>\n'
        for number, line in enumerate(lines)
    )
    font = 'font-family="DejaVu Sans Mono, Menlo, monospace" font-size="14"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>\n'
        f'<rect {size} rx="6" fill="#22272e"/>\n{"".join(rows)}</svg>\n'
    )


if __name__ == "__main__":
    for name, arguments in PICTURES.items():
        (ROOT / "docs" / "images" / f"{name}.svg").write_text(picture(reports(arguments)))
