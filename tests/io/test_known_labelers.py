import pytest

from tests.tables import codes
from votebound_core.errors import InputError
from votebound_io.options import ReadOptions
from votebound_io.tasks import match_labelers, read_votes


@pytest.fixture
def votes(save):
    def votes(content, classes=("no", "yes"), **options):
        return read_votes(save(content), ReadOptions(**options), ("a", "b"), classes)

    return votes


def test_reordered_and_extra_columns(votes, facts):
    task = votes("B,label,junk,id,a\nYES,?,0.3,x,no\n,cat,,y, yes\n")
    assert facts(task) == (("a", "b"), ("no", "yes"), [[0, 1], [1, -1]], [-1, -1], ("x", "y"))


def test_a_missing_member_is_named(votes):
    with pytest.raises(InputError, match="no column for 'b'"):
        votes("a,c\nno,no\n")


@pytest.mark.parametrize("stray", ["maybe", "error", "I would rather not say"])
def test_a_stray_is_no_vote(votes, stray):
    task = votes(f"a,b\n**No**,{stray}\n")
    assert task.votes.tolist() == [[0, -1]]
    assert codes(task)["strays"]["values"] == [stray]


def test_a_column_in_other_classes_is_refused(votes):
    with pytest.raises(InputError, match="line 2, column 'b' holds 'FAIL'"):
        votes("a,b\nno,FAIL\nyes,PASS\n")
    with pytest.raises(InputError, match="'b' often gives such values"):
        votes("a,b\n" + "no,nope\nyes,yes\n" * 10)


@pytest.mark.parametrize("rows", ["PASS,PASS\n", "1,1\n1,1\n", "PASS,yes\n" * 3])
def test_a_tiny_file_in_other_classes_is_refused(votes, rows):
    with pytest.raises(InputError, match="'a' often gives such values"):
        votes("a,b\n" + rows)


def test_minus_one_is_what_the_classes_make_it(votes):
    assert votes("a,b\n1,-1\n", ("0", "1")).votes.tolist() == [[1, -1]]
    assert votes("a,b\n1,-1\n", ("-1", "1")).votes.tolist() == [[1, 0]]


def test_scores(votes):
    assert votes("a,b\n0.7,no\n0.2,yes\n", threshold=0.5).votes.tolist() == [[1, 0], [0, 1]]
    assert votes("a,b\n1,4\n", ("0", "1"), threshold=3).votes.tolist() == [[1, 1]]
    scored = votes("a,b\n1,1\n0,0\n", ("0", "1"), threshold=3, scored=("a",))
    assert scored.votes.tolist() == [[0, 1], [0, 0]]
    assert votes("a,b\n1,4\n0,1\n", ("0", "1"), threshold=3).votes.tolist() == [[1, 1], [0, 0]]


def test_in_a_long_table_a_member_may_be_absent(votes):
    task = votes("task,worker,label\nx,b,yes\nx,c,junk\ny,c,no\ny,c,yes\n")
    assert (task.ids, task.votes.tolist()) == (("x", "y"), [[-1, 1], [-1, -1]])
    assert codes(task)["no_rows_by"] == {"labelers": ["a"]}
    with pytest.raises(InputError, match="no vote by 'a', 'b'"):
        votes("task,worker,label\nx,c,yes\nx,d,no\n")


def test_matching_names():
    assert match_labelers([" gpt 4", "A", "a"], ["a", "A", "GPT 4"]) == [2, 1, 0]
    with pytest.raises(InputError, match="no labeler is called 'c'"):
        match_labelers(["a", "c"], ["a", "b"])


@pytest.mark.parametrize("content", ["id,b\nx,yes\n", "id,judge,vote,text\nx,b,yes,Hello\n"])
def test_a_member_not_yet_asked_is_left_out(save, content):
    task = read_votes(save(content), ReadOptions(), "ab", ("no", "yes"), may_be_absent=True)
    assert (task.labelers, task.votes.tolist(), task.ids) == (("b",), [[1]], ("x",))


def test_gold_and_groups_are_read_on_request(save):
    path = save("q,label,a\nu,maybe,no\nv,YES,yes\nu,,no\n")
    task = read_votes(path, ReadOptions(group="q"), "a", ("no", "yes"), with_gold=True)
    assert (task.classes, task.gold.tolist()) == (("no", "yes", "maybe"), [2, 1, -1])
    assert task.groups.tolist() == [0, 1, 0]


def test_an_older_rule_may_hold_a_class_with_and_without_decoration(votes):
    assert votes("a,b\nyes,**Yes**\n", ("**yes**", "no", "yes")).votes.tolist() == [[2, 0]]
