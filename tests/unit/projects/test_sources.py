import pytest
from hypothesis import given
from hypothesis import strategies as st

from borneout.acceptance.records.runs import Case
from borneout.languages.projects.sources import edited_functions, source_of
from tests.unit.projects.memory import Memory

FILES = Memory(
    {
        "a.py": '''\
@mark.parametrize("é", [1])
async def test_a(é): ...

class TestOne:
    def test_b(self): 1
class TestOneMore:
    def test_b(self): 2
class TestHeir(TestOne): ...

def add():
    """>>> add()"""
''',
        "a.test.ts": r"""
// test("a", () => {});
describe("one", () => {
  it('b', () => { /\)'/.test(`${f(`)`, {})} (`); });
  it.each([[1], [2]])("adds %i", (n) => n / 2);
});
describe("two", () => { it.skip('b', () => <p>it's</p>
); });
test("it\'s", async (t) => { await t.test("inner", () => 1); });
""",
        "a_test.go": """\
func TestA(t *testing.T) {
\ts := `
}`
}

func (s *One) TestB() { one('}') }
func (s *Two) TestB() { two() }
""",
        "a.rs": """\
/// ```
/// add();
/// ```
pub fn add() {}
mod one { #[test] #[should_panic] fn b() { "}"; } }
mod two { #[test] fn b() {} }
""",
    }
)
SOURCES = [
    ("a.py::test_a[1]", "test_a", '@mark.parametrize("é", [1])\nasync def test_a(é): ...'),
    ("a.py::TestOne::test_b", "test_b", "    def test_b(self): 1"),
    ("a.py::TestOneMore::test_b[TestOne test_b]", "test_b", "    def test_b(self): 2"),
    ("a.py::TestHeir::test_b", "test_b", "    def test_b(self): 1\n\n    def test_b(self): 2"),
    ("a.py::a.add", "a.add", '    """>>> add()"""'),
    ("a.py::test_c", "test_c", None),
    ("a.test.ts::a", "a", None),
    ("a.test.ts::one::b", "b", r"it('b', () => { /\)'/.test(`${f(`)`, {})} (`); })"),
    ("a.test.ts::two::b", "b", "it.skip('b', () => <p>it's</p>\n)"),
    ("a.test.ts::one::adds 2", "adds 2", 'it.each([[1], [2]])("adds %i", (n) => n / 2)'),
    ("a.test.ts::it's::inner", "inner", 'test("inner", () => 1)'),
    ("a_test.go::TestA/empty", "TestA", "func TestA(t *testing.T) {\n\ts := `\n}`\n}"),
    ("a_test.go::One::TestB", "TestB", "func (s *One) TestB() { one('}') }"),
    ("a.rs::one::b", "b", '#[test] #[should_panic] fn b() { "}"; }'),
    ("a.rs::add", "add", "/// ```\n/// add();\n/// ```"),
    ("missing.py::test_a", "test_a", None),
    ("::test_a", "test_a", None),
]


@pytest.mark.parametrize(("case_id", "name", "source"), SOURCES, ids=[row[0] for row in SOURCES])
def test_the_source_of_a_test(case_id, name, source):
    assert source_of(Case(id=case_id, file=case_id.partition("::")[0], name=name, status="passed"), FILES) == source


@pytest.mark.parametrize(
    "body",
    [
        "render(<a>https://example.org :)</a>)",
        "{ const same = <T>(a: T) => a; return <number>same(1) }",
        "{ using(handle, (open) => { open.use() }) }",
        "{ const flow: ?{| a: number |} = (value: any) }",
    ],
)
def test_a_javascript_test_ends_at_its_own_bracket(body):
    test = f'it("a", () => {body})'
    files = Memory({"a.test.js": f'describe("all", () => {{\n{test};\nit("b", () => 1);\n}});'})
    assert source_of(Case(id="a.test.js::all::a", file="a.test.js", name="a", status="passed"), files) == test


@given(st.sampled_from(sorted(FILES.files)), st.integers(0, 300), st.binary(max_size=4))
def test_a_broken_file_gives_no_source_or_some_of_its_own(path, length, noise):
    content = FILES.files[path][:length] + noise
    source = source_of(Case(id="b", file=path, name="b", status="passed"), Memory({path: content}))
    assert all(line in content.decode(errors="replace") for line in (source or "").splitlines())


def test_the_edited_functions_of_a_python_file():
    old = "def test_a(): 1\nclass T:\n  def test_a(self): 1\n  def test_b(self): 1\n"
    new = "def helper(): 1\ndef test_a(): 1\nclass T:\n  def test_a(self): 2\n  def test_b(self): 1\ndef test_c(): 1\n"
    edited = edited_functions("t.py", Memory({"t.py": old}), Memory({"t.py": new}))
    assert [case.id for case in edited] == ["t.py::T::test_a", "t.py::test_c"]
    assert edited_functions("t.py", Memory({}), Memory({"t.py": new})) == []
