"""No secret anywhere in a run, and no mask over the cause."""

import random
import re

import pytest
from harness import block, both_styles, value_lines

from pytest_richtrace.masking import new_secrets
from pytest_richtrace.masking.formats import FORMATS
from pytest_richtrace.model.settings import Settings

BODY = "M4deUp0000aaaaBBBBccccDDDDeeee123456"
SAMPLES = {
    "AWS access key": "AKIA" + BODY[:16].upper(),
    "GitHub token": "ghp_" + BODY,
    "GitHub fine-grained token": "github_pat_" + BODY * 2,
    "GitLab token": "glpat-" + BODY[:20],
    "Stripe key": "sk_live_" + BODY[:24],
    "Stripe webhook secret": "whsec_" + BODY,
    "Slack token": "xoxb-" + "0000-1111-" + BODY,
    "Slack webhook": "https://hooks.slack.com/services/" + "T00/B00/" + BODY[:24],
    "Google API key": "AIza" + BODY[:35],
    "Google OAuth": "ya29." + BODY,
    "OpenAI or Anthropic key": "sk-proj-" + BODY,
    "Hugging Face token": "hf_" + BODY,
    "npm token": "npm_" + BODY,
    "PyPI token": "pypi-Ag" + BODY * 2,
    "SendGrid key": "SG." + BODY[:22] + "." + BODY,
    "Telegram bot token": "12345678:AA" + BODY[:33],
    "JSON web token": f"eyJ{BODY[:12]}.eyJ{BODY}.{BODY}",
    "PEM": "-----BEGIN "
    + f"RSA PRIVATE KEY-----\n{BODY}\n{BODY[::-1]}\n-----END RSA PRIVATE KEY-----",
}


def masked(text):
    return new_secrets(Settings()).mask_output(text)


@pytest.mark.parametrize("name", [*FORMATS, "PEM"])
def test_well_known_forms_are_masked_under_any_name(formatted, name):
    report = formatted(f"def run(value={SAMPLES[name]!r}):\n    b'x' + value", "verbose")
    for text in (report, masked(f"sent {SAMPLES[name]} at noon")):
        assert "<secret 1>" in text
        assert "m4deup" not in text.lower()


@pytest.mark.parametrize(
    "layout",
    [
        "db:\n  password: {}  # prod\n",
        "db:\r\n  password: {}\r\n  port: 1",
        "DB_PASSWORD={}\nDEBUG=1",
        "user=al&password={}&next=1",
        "mysql -uroot -p{} shop",
        "curl -u bob:{} http://shop.invalid",
        "<login><password>{}</password></login>",
        '<add key="ApiKey" value="{}"/>',
        "Set-Cookie: sessionid={}; Path=/; HttpOnly",
        "Authorization: Bearer  {}==",
        "password_hash='pbkdf2_sha256$1000${}'",
        "password=' {} '",
    ],
)
@pytest.mark.parametrize("spell", [str, repr])
def test_layouts_keep_all_but_the_secret(layout, spell):
    assert masked(spell(layout.format("Zq7leak0x91kLp04"))) == spell(layout.format("<secret 1>"))


def test_punctuation_and_colour_inside_a_secret():
    assert masked("DB_PASSWORD=ab12&Zq#7;(x\n") == "DB_PASSWORD=<secret 1>\n"
    assert (
        masked("password=" + "".join(f"\x1b[31m{letter}\x1b[0m" for letter in "Zq7leak0"))
        == "password=<secret 1>"
    )


@pytest.mark.parametrize(
    "text",
    [
        "{'password': 'Must be at least 8 characters'}",
        "{'password': 'too_short', 'password_reset': '/accounts/reset'}",
        "{'password_changed': '2024-01-01', 'authorization': 'declined'}",
        "{'pass': '12/20', 'pass_rate': '60%'}",
        "{'next_page_token': 'CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA'}",
        "token='0x1F_zz9abc'",
        "connect(password=password, api_key=self.api_key)",
        "pytest -pno:cacheprovider; docker run -p8080:80 -u 1000:1000; find -print0",
        "Set-Cookie: theme=dark; Path=/; SameSite=Lax",
        "task-scheduler-with-a-rather-long-name-in-words",
    ],
)
def test_harmless_text_is_shown(text):
    assert masked(text) == text


def test_a_plain_word_is_hunted_only_where_the_failure_is_about_it(formatted):
    start = "def run():\n    password = 'hsifdrows'[:0:-1]\n    said = 'hello ' + password\n"
    assert "hello swordfis (OSError)" in formatted(start + "    raise OSError(said)")
    assert "swordfis" not in formatted(start + "    raise OSError(f'{password} in {said}')")


@pytest.mark.parametrize(
    ("other", "remark"),
    [
        ("password.upper()", "only in case"),
        ("password + ' '", "only in white space"),
        ("f'\"{password}\"'", "only in quotes"),
        ("quote(password, safe='')", "only in URL quoting"),
        ("password[:-1]", "from character 44; they have 44 and 43 characters"),
        ("password.replace('m', 'n')", "from character 25; both have 44 characters"),
    ],
)
def test_masked_values_that_differ_say_how(project, other, remark):
    source = f"""
        from urllib.parse import quote
        def test_it():
            password = "Zq7/".join(["1234", "5678", "9012", "mnop", "qrst", "uvwx"])
            assert password == {other}
    """
    result = project.run(source=source)
    assert f"the masked values differ {remark}" in result.reports
    left, right = re.search(r"assert (.*) == (.*) \(Ass", result.reports).groups()
    assert left != right or "part of" in left
    assert result.out.count("--trace-secrets=show") == 1


def test_a_name_can_be_exempt(project):
    source = "def test_it():\n    password, lexer_secret = 'Zq7' + 'abc1', 'Zq7' + 'abc2'\n    password / lexer_secret"
    report = project.run("-o", "trace_secret_names=-lexer_secret", source=source).reports
    assert value_lines(report) == "password = '<secret 1>', lexer_secret = 'Zq7abc2'"


def test_a_data_frames_column(project):
    source = """
        import pandas
        def test_it():
            rows = pandas.DataFrame({"user": ["al"], "password": ["Zq7" + "leak04"]})
            raise OSError(rows.to_csv())
    """
    assert "al,<secret 1>" in project.run(source=source).reports


EVERYWHERE = '''
    import logging, os, threading, warnings, pytest
    def make(tail): return "Zq7" + "leak" + tail
    @pytest.fixture
    def api_key():
        yield make("01")
        print("closing", make("01"))
    def test_output(api_key, capsys, caplog, record_property):
        password = make("02")
        print(password), logging.warning(password)
        assert password in capsys.readouterr().out and password in caplog.text
        print(api_key, password), warnings.warn(f"weak {password}"), record_property("used", api_key)
        raise OSError(password)
    def test_passes(api_key): print(api_key), warnings.warn(os.environ["SHOP_TOKEN"])
    def test_thread():
        thread = threading.Thread(target=lambda password: int(password), args=(make("03"),))
        thread.start(), thread.join()
        assert False
    def test_skip():
        password = make("04")
        pytest.skip(f"refused {password}")
    @pytest.mark.xfail(reason=f"pg://al:{make('05')}@db")
    def test_xfail(): 1 / 0
    def test_subtests(request, api_key):
        if pytest.version_tuple >= (9,):
            with request.getfixturevalue("subtests").test(api_key, password=make("06")): 1 / 0
    def test_check(check, api_key): check.equal(api_key, "other")
    def documented():
        """
        >>> os.environ["SHOP_TOKEN"]
        'other'
        """
    @pytest.mark.parametrize("value", [os.environ["SHOP_TOKEN"], "ghp_" + make("07") * 4])
    def test_id(value): raise OSError(value)
'''
FILES = (
    "--junitxml=out.xml",
    "--trace-json=out.jsonl",
    "-o",
    "junit_logging=all",
    "-o",
    "junit_family=xunit1",
)


def run_everywhere(project, *arguments):
    result = project.run(
        *("-v", "-rA", "--doctest-modules", *FILES, *arguments),
        source=EVERYWHERE,
        plugins=["check"],
        env={"SHOP_TOKEN": "Zq7leak08"},
    )
    return result, result.out + result.err + project.text("out.xml") + project.text("out.jsonl")


@pytest.mark.parametrize("arguments", ["", "-n 2", "--tb=short", "--tb=long -l", "--tb=native"])
def test_no_secret_anywhere_in_the_run(project, arguments):
    result, everything = run_everywhere(project, *arguments.split())
    assert not re.findall(r".{0,80}Zq7leak.{0,40}", everything)
    assert "test_id[<secret 2>]" in result.out
    assert "test_id[<secret 2>]" in project.junit()
    if not arguments:
        report = result.report("test_output")
        assert "<secret 1> (OSError)" in report
        assert "<secret 2> <secret 1>" in report


def test_without_masking_they_are_all_there(project):
    result, everything = run_everywhere(project, "--trace-secrets=show")
    expected = {f"0{n}" for n in range(1, 9) if n != 6 or pytest.version_tuple >= (9,)}
    assert set(re.findall(r"Zq7leak(\d\d)", everything)) == expected
    assert result.counts == run_everywhere(project)[0].counts


def test_live_logs_are_masked(project):
    source = "import logging, os\ndef test_it(): logging.warning(os.environ['SHOP_TOKEN'])"
    out = project.run("--log-cli-level=INFO", source=source, env={"SHOP_TOKEN": "Zq7leak08"}).out
    assert "test_it.py:2 <secret 1>" in out


def test_node_ids_do_not_change(project):
    source = "import pytest\n@pytest.mark.parametrize('api_key', ['Zq7leak09', 'b'])\ndef test_it(api_key): assert api_key == 'b'"
    assert "test_it[<secret 1>]" in project.run("-p", "cacheprovider", source=source).out
    assert project.run("-p", "cacheprovider", "--lf").counts["failed"] == 1
    assert project.run("test_it.py::test_it[Zq7leak09]").counts == {"failed": 1}


def random_tests(seed, names, values):
    chance = random.Random(seed)
    holders = [
        "{v}",
        "[{v}, 1]",
        "{{{k!r}: {v}}}",
        "SimpleNamespace({k}={v})",
        "f'{k}={{{v}}}'",
        "str({v}).encode()",
    ]
    failures = [
        "assert {h} == 0",
        "raise OSError({h})",
        "print({h}); 1 / 0",
        "int(str({h}))",
        "held = {h}; held / 2",
    ]
    source = "from types import SimpleNamespace\n"
    for number in range(60):
        name, value = chance.choice(names), values(chance)
        held = chance.choice(holders).format(v=name, k=chance.choice(["item", "text", name]))
        failure = chance.choice(failures).format(h=held)
        source += f"def test_{number}():\n    {name} = {value[::-1]!r}[::-1]\n    {failure}\n"
    return source


@both_styles
def test_a_planted_secret_never_survives(project, style):
    def secret(chance):
        return (
            "Zq7" + "".join(chance.choices("abcXYZ0123-_/+!@", k=chance.randrange(4, 40))) + "9Kw"
        )

    project.write("test_it.py", random_tests(1, ["password", "api_key", "client_secret"], secret))
    arguments = f"--trace-style={style}", "--trace-repeats=show", *FILES
    assert project.run(*arguments, "--trace-secrets=show").out.count("Zq7") > 60
    text = project.run(*arguments).out + project.text("out.xml") + project.text("out.jsonl")
    assert not re.findall(".{0,60}(?:Zq7|9Kw).{0,20}", text)


@both_styles
def test_without_a_secret_masking_changes_nothing(project, style):
    harmless = [
        "2024-01-01",
        "/accounts/reset",
        "Must be longer",
        "a1b2c3d4e5f6a7b8",
        "12/20",
        "al@shop.invalid",
    ]
    source = random_tests(
        2,
        ["key", "page_token", "password_file", "passed", "author"],
        lambda chance: chance.choice(harmless),
    )
    arguments = f"--trace-style={style}", "--trace-repeats=show"
    on, off = (
        project.run(*arguments, source=source),
        project.run(*arguments, "--trace-secrets=show"),
    )
    assert re.sub(r"0x\w+", "", on.reports) == re.sub(r"0x\w+", "", off.reports)


FETCH = "def fetch():\n    return 'Zq81hd' + str(7) + 'Kw0sLLa'\n"
OUT_OF_THE_TRACEBACK = {
    "a parameter": """
        def login(user, password):
            return False

        def test_it():
            assert login("bob", fetch())
        """,
    "a method's parameter": """
        class Site:
            def login(self, user, password):
                return False

        def test_it():
            site, typed = Site(), fetch()
            assert site.login("bob", typed)
        """,
    "a fixture that waits": """
        @pytest.fixture
        def database():
            password = fetch()
            print("connecting with", password)
            yield

        def test_it(database):
            assert False
        """,
    "a warning of a test that passes": """
        @pytest.fixture
        def api_key():
            return fetch()

        def test_it(api_key):
            warnings.warn("old " + api_key)
        """,
    "a thread of a test that passes": """
        def work(password):
            raise ValueError("bad " + password)

        def test_it():
            thread = threading.Thread(target=work, args=[fetch()])
            thread.start()
            thread.join()
        """,
    "pytest.exit": """
        def test_it():
            password = fetch()
            pytest.exit("cannot log in with " + password)
        """,
    "a login's answer": """
        def test_it():
            print('{"refresh": "%s"}' % fetch(), "machine a login bob password", fetch()[1:])
            assert False
        """,
}


@pytest.mark.parametrize("holder", OUT_OF_THE_TRACEBACK)
def test_a_secret_whose_name_is_in_no_frame_of_a_report(project, holder):
    source = f"import threading, warnings, pytest\n{FETCH}{block(OUT_OF_THE_TRACEBACK[holder])}"
    result = project.run(source=source)
    assert "<secret 1>" in result.out
    assert "7Kw0sLLa" not in result.out + result.err


def test_thousands_of_secrets_each_get_their_own_number():
    generator = random.Random(5)
    tokens = [f"{generator.getrandbits(128):032x}" for _ in range(3000)]
    text = "\n".join(f"token={token} and again {token}" for token in tokens)
    assert masked(text).split("\n") == [
        f"token=<secret {number}> and again <secret {number}>" for number in range(1, 3001)
    ]


def test_a_prefix_that_a_key_should_have_is_shown(project):
    source = f"""
        def test_it():
            api_key = "sk_test_" + "{BODY}"[:24]
            assert api_key.startswith("sk_live_")
        """
    assert '> 3 | assert api_key.startswith("sk_live_")' in project.run(source=source).out


def test_a_mock_says_how_masked_keywords_differ(project):
    source = f"""
        from unittest import mock

        def test_it():
            connect, password = mock.Mock(), "{BODY}"
            connect(password=password.upper())
            connect.assert_called_with(password=password)
        """
    assert "the masked values differ only in case" in project.run(source=source).out
