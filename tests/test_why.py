"""The default report tells why: the statements that led here, inputs, objects, differences."""

import re
import sys

import pytest
from harness import WINDOWS, block, both_styles, value_lines


def shown(report):
    """Return the source lines of the innermost frame."""
    return re.findall(r"(?m)^\s+>? *\d+ \| (.*)", re.split(r"\n\tfrom|\n#1", report)[0])


# The lines that end in `#` are those to be left out.
SLICES = {
    "guard": "left = 3\nother = 1 #\nif 5 > left:\n    raise OSError",
    "else": "a = 1\nif a == 2:\n    a = 3 #\nelif a == 3:\n    pass #\nelse:\n    raise OSError",
    "early return": "a = 1\nif a == 2:\n    return\nb = 2 #\nraise OSError",
    "search": "for a in [1]:\n    if a == 2:\n        return a\nraise OSError",
    "except": "a = 'x'\ntry:\n    int(a)\nexcept ValueError:\n    raise OSError from None",
    "match": "a = 1\nmatch a:\n    case 2: pass #\n    case _:\n        raise OSError",
    "rebound": "a = 1 #\na = 0\nb = 2 #\n1 / a",
    "augmented": "a = 1\na -= 1\n1 / a",
    "both branches": "c = 1\nif c:\n    a = 0\n    b = 1 #\nelse:\n    a = 2\n1 / a",
    "changed": "a, b = [1], 2\na.clear()\nprint(b) #\na[0]",
    "stored": "a = {}\na['k'] = 0\n1 / a['k']",
    "loop": "rows = [1, 0]\nfor row in rows:\n    print() #\n    1 / row",
    "earlier round": "n = 1\nwhile True:\n    1 / n\n    n -= 1",
    "with": "import io #\nwith io.StringIO() as file:\n    text = file.read()\ntext[0]",
}


@pytest.mark.parametrize("name", SLICES)
def test_the_statements_that_led_here(formatted, name):
    lines = SLICES[name].split("\n")
    source = "def run():\n" + "".join(f"    {line}\n" for line in lines)
    expected = [line.strip() for line in lines if not line.endswith("#")]
    assert [line.strip() for line in shown(formatted(source))] == expected
    assert set(expected) <= {line.strip() for line in shown(formatted(source, "verbose"))}


def test_a_slice_is_bounded_and_shows_all_branches_or_none(formatted):
    chain = "".join(f"    a{n + 1} = a{n}\n" for n in range(50))
    assert shown(formatted(f"def run():\n    a0 = 0\n{chain}    1 / a50"))[:2] == [
        "a39 = a38",
        "a40 = a39",
    ]
    start = "def run():\n    a = c = 0\n    if c:\n        pass\n"
    branches = [f"    elif c == {n + 1}:\n        a = {n}\n" for n in range(20)]
    assert shown(formatted(f"{start}{''.join(branches)}    1 / a")) == ["1 / a"]
    nine = shown(formatted(f"{start}{''.join(branches[:9])}    1 / a"))
    assert [line.strip() for line in nine if "=" in line][-9:] == [f"a = {n}" for n in range(9)]


def test_a_long_statement_that_is_cut_keeps_its_last_line(formatted):
    items = "".join(f"        {n},\n" for n in range(40))
    lines = shown(formatted(f"def run():\n    rows = [\n{items}    ]\n    rows[50]"))
    assert [line.strip() for line in lines] == ["rows = [", "0,", "1,", "2,", "]", "rows[50]"]


def test_a_library_that_cannot_call_what_it_was_given_shows_that(formatted):
    source = "import copy\nclass Odd:\n    __deepcopy__ = 7\ndef run():\n    copy.deepcopy(Odd())"
    assert "copier = 7" in formatted(source)


WHY = """
    import dataclasses, unittest, pytest
    from unittest import mock
    import shop
    class BrokenClock:
        def read(self, zone): raise OSError
    @dataclasses.dataclass
    class Line:
        sku: str
        tags: list
    @pytest.fixture
    def order(): return {"net": 100}
    @pytest.fixture
    def unused(): return "beside the point"
    def test_guard(): shop.Stock().reserve(5)
    def test_double(): shop.stamp(BrokenClock(), "UTC")
    def test_made(order, unused):
        total = shop.gross(order)
        assert isinstance(total, float)
        assert total == 100
    @pytest.mark.parametrize(("parcel", "zone"), [({"kg": 0}, "north")])
    def test_ids(parcel, zone):
        verdict = bool(parcel and zone)
        assert verdict is False
    def test_all():
        rows = [{"qty": n} for n in (1, 0)]
        assert all(row["qty"] for row in rows)
    def test_not_raised():
        level = 200 + 50
        with pytest.raises(ValueError):
            shop.gross({"net": level})
    def test_nested():
        assert {"lines": [mock.ANY, {"qty": "13"}]} == {"lines": [0, {"qty": 13}]}
    def test_dataclass(): assert [Line("a", ["x"])] == [Line("a", ["x", "y"])]
    def test_own_eq():
        class Odd:
            def __eq__(self, other): return other == 1
        assert [[Odd(), Odd()]] == [[1, 2]]
    class Old(unittest.TestCase):
        def test_nested(self): self.assertEqual([{"a": 1}], [{"a": 2}])
"""
SHOP = """
    class Stock:
        on_hand, held = 4, 1
        def reserve(self, wanted):
            left = self.on_hand - self.held
            if wanted > left:
                raise ValueError("not enough stock")
    def stamp(clock, zone):
        return str(clock.read(zone + "+14"))
    def gross(order): return order["net"] * 1.25
"""


@pytest.fixture(scope="module", params=["ruby", "verbose"])
def why(new_project, request):
    project = new_project()
    project.write("shop.py", SHOP)
    return project.run(f"--trace-style={request.param}", source=WHY)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("test_guard", ["| left = self.on_hand", "| if wanted > left:", "wanted = 5, left = 3"]),
        ("test_double", ["return str(clock.read(", "| zone = 'UTC'"]),
        ("test_made", ["total = shop.gross(order)", "order = {'net': 100}"]),
        ("test_ids[parcel0-north]", ["parcel = {'kg': 0}"]),
        ("test_all", ["rows = [{'qty': 1}, {'qty': 0}]"]),
        ("test_not_raised", ['shop.gross({"net": level})', "level = 250"]),
        ("test_nested", ["differs at ['lines'][1]['qty']: '13' != 13"]),
        ("test_dataclass", ["differs at [0].tags[1]: nothing != 'y'"]),
        ("Old.test_nested", ["differs at [0]['a']: 1 != 2"]),
    ],
)
def test_the_clues_are_there(why, name, parts):
    report = re.sub(r"\| +", "| ", why.report(name))
    assert [part for part in parts if part not in report] == []


def test_what_says_nothing_is_not(why):
    assert "| unused" not in why.report("test_made")
    assert "zone = " not in value_lines(why.report("test_ids[parcel0-north]"))
    assert "^" not in why.report("test_not_raised")
    assert "differs at" not in why.report("test_own_eq")


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("return f'Money({self.amount})'", "Money(5)"),
        ("return '%s<%r>' % (type(self).__name__, self.double)", "Thing<10>"),
        ("return f'Card(...{self.number[-2:]})'", "Card(...11)"),
        ("return pretty(self.amount)", "Thing(amount=5)"),
        ("return pretty(self.number[-2:])", "<Thing>"),
        ("return pretty('*' * len(self.number))", "<Thing>"),
        ("return f'{self.amount} {self.lazy}'", "Thing(amount=5)"),
        ("return f'{self.amount} {self.other!r}'", "Thing(amount=5, other=<Other>)"),
        ("self.amount += 1; return f'{self.amount}'", "Thing(amount=5)"),
        ("return f'{self.password}'", "Thing(password='<secret 1>')"),
    ],
)
def test_a_hand_written_repr_is_called_only_if_it_just_formats(formatted, body, text):
    source = f"""
        def pretty(value): raise SystemExit
        class Other:
            def __repr__(self): return pretty(1)
        class Thing:
            def __init__(self):
                self.amount, self.number, self.other = 5, "4111", Other()
                self.password = "drowssap"[::2]
            lazy = property(lambda self: pretty(2))
            double = property(lambda self: self.amount * 2)
            def __repr__(self): {body}
        def run(value=Thing()): value + 1
    """
    assert value_lines(formatted(source)) == f"value = {text}"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("Size.LARGE", "Size.LARGE"),
        ("Pantry(tea=2)", "Pantry({'tea': 2})"),
        ("Point.x", "<member 'x' of 'Point' objects>"),
        ("django.http.QueryDict('a=1', encoding='utf-8')", "{'a': ['1']}"),
        ("requests.Session()", "<Session>"),
        ("Item(name='bolt')", "Item(name='bolt')"),
    ],
)
def test_objects_tell_their_state(project, value, text):
    source = f"""
        import enum, django.conf, django.http, requests
        from sqlalchemy import orm
        django.conf.settings.configure()
        class Size(enum.Enum):
            LARGE = 3
            def __repr__(self): return self.name
        class Pantry(dict):
            def __repr__(self): return ", ".join(self)
        class Point: __slots__ = ("x",)
        class Base(orm.DeclarativeBase): pass
        class Item(Base):
            __tablename__ = "item"
            name: orm.Mapped[str] = orm.mapped_column(primary_key=True)
            size: orm.Mapped[int]
            def __repr__(self): return f"{{self.name}} {{self.size}}"
        def test_it(value={value}): 1 << value
    """
    assert text in value_lines(project.run(source=source).reports)


def test_the_state_behind_a_property(formatted):
    source = """
        class Cart:
            def __init__(self): self._items = []
            count = property(lambda self: len(self._items))
        def run(cart=Cart()): 1 / cart.count
    """
    assert value_lines(formatted(source)) == "cart._items = []"


INSTALLED = (
    "def mean(prices):\n    if not prices:\n        raise OSError\ndef report(prices): mean(prices)"
)


@pytest.mark.parametrize(
    ("files", "arguments", "is_own"),
    [
        ({}, (), False),
        ({"pyproject.toml": '[project]\nname = "Till-Roll"'}, (), True),
        ({"setup.cfg": "[metadata]\nname = till_roll"}, (), True),
        ({"src/till_roll/__init__.py": ""}, (), True),
        (
            {
                "pyproject.toml": '[project]\nname = "shop"',
                "site-packages/shop-1.dist-info/RECORD": "till_roll/__init__.py,,",
            },
            (),
            True,
        ),
        ({}, ("-o", "trace_project=till_roll"), True),
        ({}, ("--pyargs", "till_roll"), True),
        ({"src/till_roll/__init__.py": ""}, ("-o", "trace_project=-till_roll"), False),
    ],
)
def test_an_installed_project_is_recognised(project, files, arguments, is_own):
    for name, text in {**files, "site-packages/till_roll/__init__.py": INSTALLED}.items():
        project.write(name, text)
    project.write("test_it.py", "import till_roll\ndef test_it(): till_roll.report([])")
    report = project.run("test_it.py", *arguments, env={"PYTHONPATH": "site-packages"}).reports
    assert ("| if not prices:" in report) == ("in 'report'" in report) == is_own


@pytest.mark.parametrize("rule", ["-vendor", "-vendor/retry.py", "-vendor.retry"])
def test_vendored_code_can_fold(project, rule):
    project.write("vendor/retry.py", "def a(f): b(f)\ndef b(f): f()")
    source = "from vendor import retry\ndef test_it(): retry.a(lambda: 1 / 0)"
    assert (
        "... 2 levels in vendor"
        in project.run("-o", f"trace_project={rule}", source=source).reports
    )


TEMPLATES = """
    import linecache, django, jinja2
    from django.conf import settings
    from hypothesis import given, strategies
    def test_jinja():
        jinja2.Environment(loader=jinja2.FileSystemLoader(".")).get_template("a.html").render(n=0)
    def test_django():
        settings.configure(TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": ["."]}])
        django.setup()
        django.template.loader.render_to_string("b.html", {"n": 0})
    def test_linecache():
        text = "def share(n):\\n    return 1 / n\\n"
        linecache.cache["<made>"] = len(text), None, text.splitlines(True), "<made>"
        exec(compile(text, "<made>", "exec"), globals())
        share(0)
    @given(strategies.just(0))
    def test_hypothesis(n): 1 / n
    import django.template.loader
"""


@both_styles
def test_source_that_is_not_a_plain_module(project, style):
    project.write("a.html", "<p>\n{{ 1 / n }}")
    project.write("b.html", "<p>\n{% include n.name|add:n %}")
    project.write("guide.md", "Guide\n```python\nimport json\njson.loads('x')\n```")
    project.write(
        "conftest.py",
        """
        import sybil, sybil.parsers.markdown as markdown
        pytest_collect_file = sybil.Sybil([markdown.PythonCodeBlockParser()], patterns=["*.md"]).pytest()
        """,
    )
    result = project.run(f"--trace-style={style}", source=TEMPLATES, plugins=["hypothesispytest"])
    for name, line in [
        ("jinja", "{{ 1 / n }}"),
        ("django", "{% include"),
        ("linecache", "return 1 / n"),
    ]:
        assert re.search(
            rf"> 2 \| +{re.escape(line)}[\s\S]*\| n = 0", result.report(f"test_{name}")
        )
    assert "no source" not in result.report("test_hypothesis")
    assert re.search(r"guide.md:4:in .*\n.*> 4 \| json.loads", result.out)


COLOURS = r"""
    import pytest
    def test_meant(): pytest.fail("\x1b[31mold\x1b[0m \x1b[2J")
    def test_alone(): pytest.fail("\x1b[31mold\x1b[0m", pytrace=False)
    def test_data(): assert "a\x1b[31m word" == "a\x1b[31m ward"
    def test_snapshot(snapshot): assert {"total": 12} == snapshot
"""


@pytest.mark.parametrize("workers", [(), ("-n", "1")], ids=str)
def test_other_peoples_colour(project, workers):
    # Of another length, or pytest may take its bytecode for the next file's.
    project.run("--snapshot-update", source=COLOURS.replace("12", "130"), plugins=["syrupy"])
    coloured = project.run(
        "--color=yes", "--junitxml=out.xml", *workers, source=COLOURS, plugins=["syrupy"]
    )
    assert coloured.out.count("\x1b[31mold\x1b[0m") == 2
    assert "\x1b[2J" not in coloured.out
    assert "\\x1b" not in coloured.out.split("test_snapshot")[1].split("short test")[0]
    assert project.junit()["test_alone"].text == "old"
    # On Windows a worker's output is NUL, which syrupy takes for a terminal.
    plain = project.run(*workers, *["--snapshot-no-colors"] * WINDOWS, plugins=["syrupy"])
    assert "\x1b" not in plain.reports
    assert "'total': 12" in plain.report("test_snapshot")
    assert block(r"""
          - a\x1b[31m ward
          ?            ^
        x
    """)[:-1] in plain.report("test_data")


def test_a_long_statement_keeps_its_guilty_line_and_has_no_carets(formatted):
    names = [f"a{n}" for n in range(40)]
    given = "".join(f"        {name}=1,\n" for name in [*names[:20], "colour", *names[20:]])
    report = formatted(
        f"def make({', '.join(names)}): pass\ndef run():\n    1 + make(\n{given}    )"
    )
    assert "colour=1" in report
    assert "^" not in report
    assert len(report.splitlines()) < 20


def test_library_paths_are_short_in_the_ruby_style_only(project):
    source = "import sqlalchemy\ndef test_it(): sqlalchemy.create_engine('sqlite://').connect().exec_driver_sql('no')"
    report = project.run(source=source).report("test_it")
    assert re.match(r"sqlalchemy[/\\]engine", report)
    assert re.fullmatch(
        r"caused by: sqlalchemy\S+ '\S+' \(sqlite3.OperationalError\)", report.splitlines()[-1]
    )
    for argument in ("-l", "-vv"):
        assert re.match(r"\S+-packages[/\\]sqlalchemy", project.run(argument).report("test_it"))


def test_pythons_own_suggestions_stay(project):
    source = """
        class Wheel: radius = 1
        class Bicycle:
            def __init__(self): self.wheel = Wheel()
        def test_module(): import jsonn
        def test_method(): [].push(1)
        def test_near(): [].apend(1)
        def test_nested(): Bicycle().radius
        def test_import(): io.StringIO
    """
    ours, stock = project.run("-vv", source=source), project.run("-vv", richtrace=False)
    assert ours.summary == stock.summary
    suggested = re.findall(r"Did you [^']*'\.?(\w+)", "\n".join(stock.summary))
    assert suggested or sys.version_info < (3, 13)
    assert all(re.search(f"Did you .*{name}", ours.reports) for name in suggested)


def test_a_syntax_errors_caret_at_the_end_of_a_line(project):
    report = project.run(source="def total(rows)\n    pass").report("test_it.py")
    assert report.splitlines()[1:] == ["\t> 1 | def total(rows)", "\t    |                ^"]


def test_pretty_names_the_exception(project):
    out = project.run(source="def test_it(): {}['k']", plugins=["pretty"]).out
    assert re.search(r"test_it.*KeyError +[│|]", out)
