"""Generate the failing projects that the benchmark runs. Each is a dict of file names to text."""


def _tests(count, body, head="", marks="", *, distinct=False):
    """One parametrized test or, if `distinct`, a function each: no two then share a call site."""
    body = "".join(f"    {line}\n" for line in body.splitlines())
    head = f"import pytest\n{head}"
    if distinct:
        tests = (f"\n\n{marks}def test_{n}():\n    n = {n}\n{body}" for n in range(count))
        return head + "".join(tests)
    return f"{head}\n\n{marks}@pytest.mark.parametrize('n', range({count}))\ndef test_n(n):\n{body}"


def _layers(frames, lines, prefix="layer"):
    """A call chain with one function in each of `frames` files of `lines` lines."""
    files = {}
    for level in range(frames):
        last = level == frames - 1
        filler = "".join(f"def unused_{n}(x):\n    return x + {n}\n\n\n" for n in range(lines // 4))
        head = "" if last else f"import {prefix}{level + 1}\n"
        call = "order['price'] / count" if last else f"{prefix}{level + 1}.step(order, count)"
        files[f"{prefix}{level}.py"] = (
            f"{head}{filler}def step(order, count):\n"
            f"    label = 'level {level}'\n    return {call}\n"
        )
    return files


def asserts(count=1000, **form):
    return {"test_suite.py": _tests(count, "total = n * 2\nassert total == -1", **form)}


def passing(count=1000):
    return {"test_suite.py": _tests(count, "assert n >= 0")}


def talkative(count=1000):
    body = "for i in range(20): print('row', n, i); logging.warning('row %d of %d', i, n)"
    return {"test_suite.py": _tests(count, body, "import logging\n")}


def deep(count=100, lines=1200, **form):
    tests = _tests(count, "layer0.step({'price': n, 'sku': 'a1'}, 0)", "import layer0\n", **form)
    return {"test_suite.py": tests, **_layers(19, lines)}


def one_big_file(lines, count=300):
    tests = _tests(count, "layer0.step({'price': n}, 0)", "import layer0\n")
    return {"test_suite.py": tests, **_layers(1, lines)}


def many(count):
    tests = _tests(count, "layer0.step({'price': n}, 0)", "import layer0\n")
    return {"test_suite.py": tests, **_layers(5, 200)}


def chains(count=300, **form):
    head = """
def parse(text):
    try:
        return int(text)
    except ValueError as error:
        raise LookupError(f"no number in {text}") from error


def parse_all(texts):
    errors = []
    for text in texts:
        try:
            parse(text)
        except LookupError as error:
            errors.append(error)
    raise ExceptionGroup("bad rows", errors)
"""
    body = "parse(f'row {n}') if n % 2 else parse_all(['a', 'b', str(n) + 'c'])"
    return {"test_suite.py": _tests(count, body, head, **form)}


def libraries(count=300, **form):
    head = "import configparser, json, ipaddress\n"
    body = (
        "[lambda: json.loads('{\"a\": [1, %d,]' % n),\n"
        " lambda: ipaddress.ip_network(f'10.0.0.{n}/8x'),\n"
        " lambda: configparser.ConfigParser().get('section', str(n))][n % 3]()"
    )
    return {"test_suite.py": _tests(count, body, head, **form)}


def huge_locals(count=200, **form):
    head = """
ROWS = [{"id": n, "name": f"row {n}"} for n in range(50_000)]
INDEX = {f"term{n}": n for n in range(100_000)}
TEXT = "lorem ipsum " * 100_000


def rank(rows, index, text, n):
    return len(rows) / (index["term0"] * len(text))
"""
    return {"test_suite.py": _tests(count, "rank(ROWS, INDEX, TEXT, n)", head, **form)}


def recursion(count=100, **form):
    head = "def ping(n):\n    return pong(n + 1)\n\n\ndef pong(n):\n    return ping(n + 1)\n"
    return {"test_suite.py": _tests(count, "ping(n)", head, **form)}


def broken_fixture(count=500, **form):
    conftest = (
        "import layer0, pytest\n\n\n@pytest.fixture(scope='session', autouse=True)\n"
        "def database():\n    return layer0.step({'price': 1}, 0)\n"
    )
    return {
        "conftest.py": conftest,
        "test_suite.py": _tests(count, "pass", **form),
        **_layers(19, 200),
    }


def xfails(count=500, **form):
    tests = _tests(
        count, "layer0.step({'price': n}, 0)", "import layer0\n", "@pytest.mark.xfail\n", **form
    )
    return {"test_suite.py": tests, **_layers(5, 200)}


def all_different(count=300):
    """Every frame of every failure is new, so no cache is warm."""
    code = "".join(
        f"def outer_{n}(order):\n    return inner_{n}(order, {n})\n\n\n"
        f"def inner_{n}(order, count):\n    total = order['price'] * count\n"
        f"    return total / order['rate']\n\n\n"
        for n in range(count)
    )
    body = "getattr(rules, f'outer_{n}')({'price': 2, 'rate': 0})"
    tests = _tests(count, body, "import rules\n", distinct=True)
    return {"test_suite.py": tests, "rules.py": code}


MAIN = {
    "1,000 plain asserts": asserts,
    "100 failures, 20 frames, 1,200-line files": deep,
    "300 chains and groups": chains,
    "300 failures inside libraries": libraries,
    "200 failures with huge locals": huge_locals,
    "100 recursions": recursion,
    "500 tests, one broken session fixture": broken_fixture,
    "500 xfails": xfails,
}
