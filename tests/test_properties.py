"""Seeded random object graphs and exception graphs."""

import collections
import random
import re
import types

import pytest
from harness import both_styles

from pytest_richtrace import Backtrace
from pytest_richtrace.model.records import Gap
from pytest_richtrace.stack import fold_recursion

GRAPHS = """
    import collections, dataclasses, random, types, pytest
    SECRET = "".join(["Zq", "81", "made", "up", "55", "Xk"])
    @dataclasses.dataclass
    class Data:
        first: object
        second: object
    class Worded:
        def __init__(self, inner): self.inner = inner
        def __repr__(self): return f"<{self.inner!r}>"
    class Broken:
        def __repr__(self): raise SystemExit
    def graph(chance):
        made = [SECRET, f"pre {SECRET} post", SECRET.encode(), 0, None, 10**900, "\\x1b\\0\\ud800" * 99, Broken()]
        for _ in range(chance.randrange(1, 25)):
            a, b = chance.choice(made), chance.choice(made)
            made.append(chance.choice([
                lambda: [a, b], lambda: (a, b), lambda: {"k": a, SECRET: b}, lambda: Data(a, b),
                lambda: collections.deque([a]), lambda: types.SimpleNamespace(x=a, y=b),
                lambda: Worded(a), lambda: OSError(a), lambda: iter([a]), lambda: "y" * chance.randrange(200) + SECRET,
            ])())
        for holder in made:
            if type(holder) is list and chance.random() < 0.3:
                holder.append(chance.choice(made))
        return made[::-1]
    def throw(error, value, depth):
        if depth: throw(error, value, depth - 1)
        raise error
    def errors(chance, values):
        made = []
        for _ in range(chance.randrange(1, 40)):
            if made and chance.random() < 0.3:
                error = ExceptionGroup(SECRET, chance.choices(made, k=chance.randrange(2, 4)))
            else:
                error = chance.choice([ValueError, KeyError, OSError, SyntaxError])(chance.choice(values))
            if chance.random() < 0.2: error.__notes__ = chance.choice([values[0], values[:2]])
            try: throw(error, chance.choice(values), chance.randrange(8))
            except Exception: made.append(error)
        for error in made:
            setattr(error, chance.choice(["__cause__", "__context__"]), chance.choice([None, *made]))
        return made[-1]
    @pytest.mark.parametrize("seed", range(40))
    def test_graph(seed):
        chance, password = random.Random(seed), SECRET
        first, second, *rest = values = graph(chance)
        if seed % 10 == 0: return
        if seed % 2: first[second]["missing"] + None
        raise errors(chance, values)
"""


@both_styles
def test_random_graphs(project, style):
    files = "--junitxml=out.xml", "--trace-json=out.jsonl"
    result = project.run(f"--trace-style={style}", "--trace-repeats=show", *files, source=GRAPHS)
    failed = [f"test_graph[{seed}]" for seed in range(40) if seed % 10]
    assert (result.code, result.counts["failed"], result.counts["passed"]) == (1, 36, 4)
    assert list(project.junit()) == failed
    assert max(len(result.report(name).encode()) for name in failed) < 70_000
    assert re.sub("[\n\t]", "", result.out).isprintable()
    everything = result.out + project.text("out.xml") + project.text("out.jsonl")
    assert "<secret 1>" in everything
    assert not re.findall(".{0,80}(?:Zq81m|up55Xk).{0,80}", everything)


@pytest.mark.parametrize("seed", range(3))
def test_folding_recursion_loses_no_level(seed):
    chance = random.Random(seed)
    for _ in range(200):
        keys = []
        for _ in range(chance.randrange(1, 5)):
            keys += chance.choices("abc", k=chance.randrange(1, 5)) * chance.randrange(1, 80)
        unfolded = []
        for step in fold_recursion(keys, keys):
            if isinstance(step, Gap):
                unfolded += unfolded[-step.period :] * (step.omitted // step.period)
            else:
                unfolded.append(step)
        assert unfolded == keys


WRAPPERS = {
    "list": lambda inner: [1, inner],
    "tuple": lambda inner: (inner, None, 2),
    "dict": lambda inner: {7: 0, "next": inner},
    "big dict": lambda inner: dict.fromkeys(range(500), 0) | {"next": inner},
    "big list": lambda inner: [*range(500), inner],
    "ordered": lambda inner: collections.OrderedDict(next=inner),
    "deque": lambda inner: collections.deque([inner]),
    "named tuple": lambda inner: collections.namedtuple("Link", "next")(inner),
    "object": lambda inner: types.SimpleNamespace(next=inner),
    "exception": lambda inner: OSError(inner),
}
HIDING_PLACES = {
    "key": lambda secret: {"password": secret},
    "bytes key": lambda secret: {b"x-api-key": secret.encode()},
    "key of a big dict": lambda secret: {
        f"k{n}" if n != 250 else "secret": secret for n in range(500)
    },
    "field": lambda secret: types.SimpleNamespace(api_key=secret),
    "class attribute": lambda secret: type("Settings", (), {"SECRET_KEY": secret})(),
    "named tuple": lambda secret: collections.namedtuple("Login", "password")(secret),
    "inherited": lambda secret: {"credentials": {"live": [secret]}},
    "header": lambda secret: ("Authorization", secret),
    "option": lambda secret: ["tool", "--password", secret],
    "name and value": lambda secret: {"name": "DB_PASSWORD", "value": secret},
    "url": lambda secret: f"pg://al:{secret}@db/x",
}


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_a_secret_is_found_along_any_path(module, place):
    fail = module("def fail(data, text): raise OSError(text)").fail
    chance = random.Random(place)
    for _ in range(40):
        secret = f"Zq{chance.getrandbits(60):x}"
        path = chance.choices(list(WRAPPERS), k=chance.randrange(3))
        data = HIDING_PLACES[place](secret)
        for name in path:
            data = WRAPPERS[name](data)
        with pytest.raises(OSError) as raised:
            fail(data, f"refused {secret}")
        error = raised.value.with_traceback(raised.tb.tb_next)  # this frame names the secret
        assert "refused <secret 1>" in Backtrace.from_exception(error).format(), path
