"""Secrets are masked by default, everywhere, without blinding the reader."""

import re

import pytest
from harness import caught

from pytest_richtrace import Backtrace

# Each case gets `made`, a secret that stands in no source line.
LEAKS = {
    "local": "password = made; raise OSError(made)",
    "argument": "(lambda api_key: fail(made))(made)",
    "camel_case": "clientSecret = made; fail(made)",
    "dict_key": "config = {'db': {'PASSWORD': made}}; fail(made)",
    "big_dict": "config = dict.fromkeys(map(str, range(900)), 1) | {'secret': made}; fail(made)",
    "field": "account = types.SimpleNamespace(_password=made); fail(made)",
    "class_attribute": "config = type('Config', (), {'SECRET_KEY': made})(); fail(made)",
    "global": "globals()['SERVICE_API_KEY'] = made; fail(made)",
    "environment": "monkeypatch.setenv('SHOP_TOKEN', made); fail(made)",
    "environment_url": "monkeypatch.setenv('DB', f'pg://al:{made}@db/x'); fail(made)",
    "environment_listed": "monkeypatch.setenv('PLAIN', made); del made; assert 'X' in os.environ",
    "token": "token = made; fail(made)",
    "bytes": "secret = made.encode(); fail(secret)",
    "list": "api_keys = [made]; fail(made)",
    "header_pair": "headers = [(b'authorization', made.encode())]; fail(made)",
    "url": "fail(f'cannot reach pg://al:{made}@db/x')",
    "url_elsewhere": "url = f'pg://al:{made}@db/x'; fail(made)",
    "quoted_in_url": "password = made + '/@'; fail(urllib.parse.quote(password, safe=''))",
    "bearer": "fail(f'sent Bearer {made}')",
    "pair_in_text": "fail(f'host=db password={made} port=1')",
    "escaped": "password = made + '\\\\\\n\\'\"é'; fail(repr(password))",
    "note": "password = made; error = OSError(); error.add_note(made); raise error",
    "cause": "password = made; raise OSError from KeyError(made)",
    "member": "password = made; raise ExceptionGroup('g', [OSError(made)])",
    "hidden_frame": "hidden(made)",
    "mark": "password = made\n    with trace_mark(made): 1 / 0",
    "repr": "password = made; value = Worded(made); raise OSError(value)",
    "alone": "password = made; pytest.fail(made, pytrace=False)",
    "cut_value": "password = made; text = 'x' * 108 + made; text + 1",
    "assert_equal": "password = made; assert password == 'other'",
    "assert_shortened": "password = made; assert [made, 1] == [2]",
    "assert_dict": "assert {'password': made, 'n': 1} == {'password': made, 'n': 2}; password = 1",
    "assert_skipping": "password = made; assert 'x' * 50 + made + 'a' == 'x' * 50 + made + 'b'",
    "assert_trailing": "password = made; assert 'a' + made + 'x' * 50 == 'b' + made + 'x' * 50",
    "assert_lines": "private_key = made + '\\n' + made[::-1]; assert private_key == 'a\\nb'",
    "unittest": "password = made; unittest.TestCase().assertEqual('x' * 70 + made, 'y' * 70 + made)",
    "patched_environment": "with mock.patch.dict(os.environ, API_KEY=made):\n"
    "        key = os.environ['API_KEY']\n        fail(key)",
    "named_operand": "assert types.MappingProxyType(dict(zip(['pass' 'word'], [made]))).copy()['password'] == ''",
    "named_property": "assert type('A', (), {'password': property(lambda _: made)})().password == ''",
    "fetched": "user, value = 'al', load(made)[\n'password'].strip(); fail(value)",
    "unittest_operand": "unittest.TestCase().assertEqual(load(made)['password'], 'a')",
    "named_value": "env = [{'name': 'DB_PASSWORD', 'value': made}]; fail(made)",
    "query_key": "fail(f'403 for https://maps.invalid/api?key={made}')",
    "query_string": "url = f'https://api.invalid/v1/items?api_key={made}'; assert url == 'x'",
    "json_text": 'body = \'{"note": "%s", "password": "%s"}\' % (\'x\' * 300, made); assert \'ok\' in body',
    "command": "raise subprocess.CalledProcessError(1, ['tool', '--password', made])",
    "yaml": "assert f'user: al\\npassword: {made}\\n' == 'user: bo'",
    "escaped_line": "fail(repr(f'user: al\\npwd = {made}\\n'))",
    "after_dotted_capital": "fail(f'İzmir İli password={made}')",
    "url_token": "fail(f'cannot clone https://{made}@host/a.git')",
    "url_with_slash": "fail(f'pg://al:a/{made}@db/x')",
    "environment_copied": "monkeypatch.setenv('AAA', made); del made\n"
    "    env = {'AAA': 0} | dict(os.environ); env + 1",
    "error_argument": "raise OSError('password', made)",
    "beside_numbers": "rows = [[[n] * 60 for n in range(60)] for _ in 'ab']\n"
    "    users = [{'login': {'password': made}}] * 30; fail(made)",
    "beside_rows": "a, b = ([dict.fromkeys(range(n, n + 60)) for n in range(60)] for _ in 'ab')\n"
    "    app = {'settings': {'db': {'password': made}}}; fail(made)",
    "extra_name": "pin_code = made; fail(made)",
}
HEAD = """
import os, subprocess, types, unittest, urllib.parse, pytest
from unittest import mock
from pytest_richtrace import trace_mark
def load(text): return {'password': text}
def fail(text): raise OSError(text)
def hidden(password): __tracebackhide__ = True; raise OSError(password)
class Worded:
    def __init__(self, text): self.text = text
    def __repr__(self): return f"<{self.text}>"
def make(number): return "".join(map(chr, [81, 122, 55, 107])) + f"{7919 ** 6 * (number + 1):x}"
"""


def run_leaks(project, *arguments):
    tests = [
        f"def test_{name}(monkeypatch):\n    made = make({number})\n    {body}\n"
        for number, (name, body) in enumerate(LEAKS.items())
    ]
    project.write("test_it.py", (HEAD + "".join(tests)).encode())
    files = "--junitxml=out.xml", "--trace-json=out.jsonl", "-o", "trace_secret_names=pin_code"
    result = project.run(*arguments, *files)
    assert len(project.records()) == len(LEAKS)
    return result.out + project.text("out.xml") + project.text("out.jsonl")


def lines_with_secret(name, text):
    secret = f"Qz7k{7919**6 * (list(LEAKS).index(name) + 1):x}"
    pieces = [secret[start : start + 8] for start in range(len(secret) - 7)]
    return [line[:300] for line in text.splitlines() if any(piece in line for piece in pieces)]


@pytest.fixture(scope="module", params=["", "-l", "-l -vv", "--color=yes -n 2"])
def outputs(new_project, request):
    return run_leaks(new_project(), *request.param.split())


@pytest.fixture(scope="module")
def unmasked(new_project):
    """Not in the verbose style, which would show `made` whatever the case does."""
    return run_leaks(new_project(), "--trace-secrets=show", "-vv")


@pytest.mark.parametrize("name", LEAKS)
def test_no_part_of_a_secret_is_printed(outputs, name):
    assert not lines_with_secret(name, outputs)


@pytest.mark.parametrize("name", LEAKS)
def test_each_case_shows_its_secret_without_masking(unmasked, name):
    assert lines_with_secret(name, unmasked)


@pytest.mark.parametrize(
    "assignment",
    [
        "token = 'IDENTIFIER'",
        "token = '+'",
        "token = '3.14159265358979e10'",
        "password_strength = 'medium'",
        "reset_password = '/accounts/reset/'",
        "usage = 'usage: x [--password PASSWORD] [--api-key API_KEY]'",
        "tally = {'pass': '12 tests'}",
        "token = 'identifier_1'",
        "next_token = 'STRING_LITERAL_TOKEN'",
        "metric_key = 'http.requests.p99.latency'",
        "errors = {'password': ['This field is required.']}",
        "schema = {'password': {'format': 'binary', 'title': 'Password'}}",
        "key = 'customer_1234_name'",
        "cache_key = 'a1b2c3d4e5f6a7b8c9'",
        "max_tokens = 5",
        "tokens = ['alpha1beta']",
        "password = None",
        "password = ''",
        "has_password = True",
        "password_min_length = 12345",
        "password_file = '/run/keys/db'",
        "PWD = '/home/shop'",
        "passed = 'everything'",
        "author = 'someone42'",
        "choice = {'label': 'Forgot password', 'value': 'reset_link'}",
    ],
)
def test_harmless_values_are_shown(formatted, assignment):
    name, text = assignment.split(" = ")
    report = formatted(f"def run():\n    {assignment}\n    1 / 0", "verbose")
    assert re.search(rf"{name}: \w+ = {re.escape(text)}$", report)
    assert "<secret" not in report


@pytest.mark.parametrize("value", ["abc", "password", "postgres", "api_token"])
def test_a_short_or_common_value_is_masked_by_name_but_not_hunted(formatted, value):
    source = (
        f"def run():\n    password = {value[::-1]!r}[::-1]\n    raise OSError('bad ' + password)"
    )
    report = formatted(source)
    assert f"bad {value} (OSError)" in report
    assert "password = '<secret 1>'" in report


def test_the_reason_beside_a_secrets_name_is_shown(formatted):
    report = formatted("def run():\n    raise ValueError('password', 'too short')")
    assert "('password', 'too short') (ValueError)" in report


@pytest.mark.parametrize(
    ("head", "change"),
    [
        ("CURRENT = None", "globals()['CURRENT'] = {'password': made}"),
        ("class Held: PASSWORD = None", "Held.PASSWORD = made"),
        ("class Held: pass", "Held.API_KEY = made"),
        ("class Base: pass\nclass Held(Base): pass", "Base.API_KEY = made"),
        ("class Held: LATEST = 1", "del Held.LATEST; Held.API_KEY = made"),
        ("LATEST = 1", "del globals()['LATEST']; globals()['API_KEY'] = made"),
        (
            "BIG = dict.fromkeys(map(str, range(200)))",
            "keys = list(BIG); keys[100] = 'secret'; BIG.clear(); BIG.update(dict.fromkeys(keys))\n"
            "    BIG['secret'] = made",
        ),
    ],
)
def test_an_earlier_failure_does_not_hide_a_secret_that_came_later(module, head, change):
    subject = module(
        "def fail(text):\n    held = Held()\n    raise OSError(text)\n"
        f"def change(made):\n    {change}\nclass Held: pass\n{head}"
    )

    def report():
        error = caught(subject.fail, "Qz7k" + "41f0c9"[::-1])
        return Backtrace.from_exception(error.with_traceback(error.__traceback__.tb_next)).format()

    assert "Qz7k" in report()
    subject.change("Qz7k9c0f14")
    assert "Qz7k" not in report()


@pytest.mark.parametrize(
    "body",
    [
        "vendor.connect()",
        "try: vendor.connect()\n    except OSError as e: kept = e\n    raise kept",
    ],
)
def test_a_secret_is_found_where_a_library_wrote_the_message(project, body):
    vendor = """
        def fail(text): raise OSError(text)
        def check(text): fail(text)
        class Connection:
            def __init__(self): self.password = "Qz7k" + str(7919**3)
            def send(self): check("refused " + self.password)
        def connect(): Connection().send()
    """
    project.write("site-packages/vendor.py", vendor)
    project.write("test_it.py", f"import vendor\ndef test_it():\n    {body}".encode())
    assert "refused <secret 1>" in project.run("-o", "pythonpath=site-packages").report("test_it")


def test_a_secret_stays_one_when_a_test_takes_it_out_of_the_environment(project):
    source = """
        import os
        def connect(given=os.environ["SHOP_TOKEN"]): raise OSError("denied " + given)
        def test_it(monkeypatch):
            monkeypatch.setenv("SHOP_TOKEN", "dummy")
            connect()
    """
    result = project.run(source=source, env={"SHOP_TOKEN": "Qz7k41f0c9"})
    assert "denied <secret 1>" in result.report("test_it")


def test_distinct_secrets_get_distinct_masks(project):
    source = """
        def test_it():
            password, old_password = ("-".join(["made", "up", n]) for n in "12")
            assert [password, password] == [password, old_password]
    """
    report = project.run("-vv", source=source).report("test_it")
    assert "['<secret 1>', '<secret 1>'] == ['<secret 1>', '<secret 2>']" in report


def test_a_secret_in_the_source_is_masked_and_the_carets_follow(formatted):
    report = formatted("def run():\n    return dict(password='made-up-41', n=1 / 0)")
    assert report.splitlines()[1:] == [
        "\t> 2 | return dict(password='<secret 1>', n=1 / 0)",
        "\t    |                                      ^^^^^",
    ]
