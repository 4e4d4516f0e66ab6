"""The credentials that their own form gives away, under any name and in any text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pytest_richtrace.masking.looks import Part


class Format(NamedTuple):
    marks: tuple[str, ...]  # a text with none of these has no such credential
    pattern: str


_ALNUM = "[A-Za-z0-9]"
_BASE64URL = "[A-Za-z0-9_-]"

FORMATS = {
    "AWS access key": Format(("AKIA", "ASIA"), "A[KS]IA[A-Z0-9]{16}"),
    "GitHub token": Format(("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), f"gh[pousr]_{_ALNUM}{{30,}}"),
    "GitHub fine-grained token": Format(("github_pat_",), r"github_pat_[A-Za-z0-9_]{30,}"),
    "GitLab token": Format(("glpat-",), f"glpat-{_BASE64URL}{{20,}}"),
    "Stripe key": Format(("k_live_", "k_test_"), f"[sr]k_(?:live|test)_{_ALNUM}{{16,}}"),
    "Stripe webhook secret": Format(("whsec_",), f"whsec_{_ALNUM}{{24,}}"),
    "Slack token": Format(("xox", "xapp-"), r"(?:xox[abeprs]|xapp)-\d[A-Za-z0-9-]{15,}"),
    "Slack webhook": Format(
        ("hooks.slack",), rf"(?<=hooks\.slack\.com/services/)T\w+/B\w+/{_ALNUM}{{16,}}"
    ),
    "Google API key": Format(("AIza",), f"AIza{_BASE64URL}{{35}}"),
    "Google OAuth": Format(("ya29.", "GOCSPX-"), rf"(?:ya29\.|GOCSPX-){_BASE64URL}{{24,}}"),
    "OpenAI or Anthropic key": Format(("sk-",), f"sk-(?=[a-z-]*[A-Z0-9]){_BASE64URL}{{32,}}"),
    "Hugging Face token": Format(("hf_",), f"hf_{_ALNUM}{{34,}}"),
    "npm token": Format(("npm_",), f"npm_{_ALNUM}{{36}}"),
    "PyPI token": Format(("pypi-Ag",), f"pypi-Ag{_BASE64URL}{{50,}}"),
    "SendGrid key": Format(("SG.",), rf"SG\.{_BASE64URL}{{20,}}\.{_BASE64URL}{{30,}}"),
    "Telegram bot token": Format((":AA",), rf"(?<=\d{{8}}:)AA{_BASE64URL}{{32,}}"),
    "JSON web token": Format(
        ("eyJ",), rf"eyJ{_BASE64URL}{{8,}}+\.{_BASE64URL}{{8,}}+\.{_BASE64URL}*"
    ),
}
_MARKS = [mark for each in FORMATS.values() for mark in each.marks]
# Its armour stays, and each line of its body is masked, whether the line ends are real or escaped.
_PEM = r"PRIVATE KEY(?: BLOCK)?-----(?!')((?:(?!-----END)[\w\s+/=\\:,.-]){16,20000})"


def find_formats(text: str) -> Iterator[Part]:
    for marks, pattern in FORMATS.values() if any(map(text.__contains__, _MARKS)) else ():
        if any(map(text.__contains__, marks)):
            # After an escape such as `\n` a word starts too.
            starts = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
            yield from (found.span() for found in re.finditer(starts + pattern, text))
    for key in re.finditer(_PEM, text) if "PRIVATE KEY" in text else ():
        if "BEGIN" in text[max(key.start() - 20, 0) : key.start()]:
            lines = re.compile(r"(?:(?<=\s)|(?<=\\[nr]))[A-Za-z0-9+/]{16,}").finditer(
                text, *key.span(1)
            )
            yield from (line.span() for line in lines)
