"""Decide, from a name and the look of its value, whether something is a secret."""

import re
from functools import lru_cache

from pytest_richtrace.model import limits

# How strongly a name suggests a secret.
NO, KEY, TOKEN, ITEM, SURE = range(5)  # ITEM: in a list that has a secret's name

# A name with none of these in it is not a secret, which is quick to test on many names at once.
_STEMS = ("pass", "pw", "secret", "key", "token", "auth", "cred", "cookie", "jwt", "bearer")

_SURE_ANYWHERE = frozenset(
    "password passwords passwd passphrase passcode secret secrets authorization credential "
    "credentials apikey apikeys".split()
)
_SURE_AT_END = frozenset("pass pwd pw creds".split())
_SURE_ENDINGS = ("password", "passwd", "secret", "apikey", "secretkey", "privatekey", "accesskey")
_BEFORE_KEY = frozenset(
    "api access private signing encryption auth license master session hmac ssh app".split()
)
_BEFORE_TOKEN = frozenset(
    "api access auth refresh bearer session csrf xsrf oauth jwt id security private bot github "
    "gitlab slack vault personal".split()
)
_ORDINARY_KEYS = frozenset(
    "cache primary foreign sort public pub idempotency partition object s3 row dict lookup "
    "group routing redis storage file".split()
)
_ORDINARY_PASSES = frozenset(
    "first second last next single render compiler should will all".split()
)
# A name that ends in one of these says something about a secret, or stands beside one.
_ABOUT = frozenset(
    "count length len min max size file filename path dir folder url uri endpoint name names "
    "field fields id ids type kind policy prompt error errors message label pattern regex "
    "required valid ok enabled expiry expires ttl timeout at index user username login email "
    "host port region scope scopes method scheme attempts arn version algorithm status state "
    "mode "
    "backend provider engine store manager prefix format strength level score hint help page "
    "view form link route widget".split()
)
_COMMON = frozenset(
    "password passwd secret secrets changeme default example testing postgres localhost "
    "required missing invalid unknown hidden masked redacted string bearer api key token access "
    "auth authorization credentials".split()
)
_SENTENCE_OR_ROUTE = r"[A-Z][a-z]*( [\w',-]+){2,20}\.|(/[a-z_-]+)+/"
_NUMBER = r"[\d._]+([eE][-+]?\d+)?|0[xX][\dA-Fa-f_]{1,16}"
_WORDLIKE = r".{0,3}|(?:[a-z]{1,19}|[A-Z]{1,19}|[a-z]{0,12}(?:[A-Z][a-z]{2,12})+)\d?"


class Levels(dict[str, int]):
    """The secrecy of each name, worked out once. Unless `enabled`, nothing is secret."""

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__  # type: ignore[assignment]

    def __init__(self, enabled: bool, extra_names: tuple[str, ...]) -> None:
        self.enabled, self._extra_names = enabled, extra_names
        extra = [re.escape(word) for name in self._extra_names for word in _words(name)[:1]]
        # Finds, in lower-case text, each word from its stem on.
        self.stems = re.compile(rf"(?:{'|'.join([*_STEMS, *extra])})[\w-]*")

    def __missing__(self, name: str) -> int:
        if not self.enabled or len(name) > 100:
            return NO
        if len(self) >= limits.CACHE_ENTRIES:
            self.clear()
        has_stem = self.stems.search(name.lower())
        level = self[name] = _secrecy(name, self._extra_names) if has_stem else NO
        return level


levels_for = lru_cache(8)(Levels)


def _secrecy(name: str, extra_names: tuple[str, ...]) -> int:
    """Return how strongly a variable, field, key or header of this name suggests a secret."""
    words = _words(name)
    joined = f"_{'_'.join(words)}_"
    if any(f"_{'_'.join(_words(extra))}_" in joined for extra in extra_names):
        return SURE
    if not words or words[-1] in _ABOUT or name in ("PWD", "OLDPWD"):
        return NO
    if words[-1] in ("value", "str", "bytes", "header", "b64", "hex") and len(words) > 1:
        words.pop()
    last, previous = words[-1], words[-2] if len(words) > 1 else ""
    if not _SURE_ANYWHERE.isdisjoint(words) or last.endswith(_SURE_ENDINGS):
        return SURE
    if last in _SURE_AT_END:
        return NO if previous in _ORDINARY_PASSES else ITEM if words == ["pass"] else SURE
    if last in ("key", "keys"):
        if previous in _BEFORE_KEY:
            return SURE
        return KEY if previous and previous not in _ORDINARY_KEYS and last == "key" else NO
    if last in ("token", "tokens") and previous in _BEFORE_TOKEN:
        return SURE
    if last.endswith("token") or last in ("auth", "cookie", "cookies", "jwt", "bearer"):
        return TOKEN
    return NO


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|s3|[A-Z]?[^\W\dA-Z_]+", name)]


def inherited(level: int, name: str) -> int:
    """Return the secrecy that an entry or a field gets from the name of what holds it.

    That may be a schema, a column or a form's errors, all full of harmless text.
    """
    words = _words(name[:100])
    if not words:
        return min(level, ITEM)
    if words[-1] in _ABOUT:
        return NO
    return level if words[-1] in ("value", "data", "raw", "text") else min(level, TOKEN)


def is_secret(level: int, text: str) -> bool:
    if level == NO or not text.strip():
        return False
    if level == SURE:
        return not re.fullmatch(_SENTENCE_OR_ROUTE, text[:300])
    if level == ITEM:
        return " " not in text
    if len(text) < (16 if level == KEY else 8) or re.fullmatch(_NUMBER, text[:200]):
        return False
    if not re.fullmatch(r"[\w.+/=~:;%|!@#$*-]+", text[:200].replace("; ", ";"), re.ASCII):
        return False
    # A credential has a part that is neither a word nor a small number.
    return not all(re.fullmatch(_WORDLIKE, part) for part in re.split(r"[\W_]+", text[:200]))


def is_distinctive(secret: str) -> bool:
    """Tell whether finding this text somewhere else means that the secret is there."""
    return (
        len(secret) >= limits.SECRET_LENGTH
        and not (re.fullmatch(r"[A-Za-z_-]+", secret) and _COMMON.issuperset(_words(secret)))
        and len(set(secret)) > 2
    )
