import numpy as np
import pytest

from votebound_core.errors import InputError
from votebound_io.options import ReadOptions
from votebound_io.tasks import find_sources, read_task, read_votes

PLAIN = ReadOptions()


def test_a_folder_stands_for_its_tables(save, tmp_path):
    with pytest.raises(InputError, match="no table"):
        find_sources([tmp_path], PLAIN)
    for name in ("b.v2.csv", "a.tsv.gz", ".c.csv", "~$d.xlsx", "README.md", "gold.csv"):
        save("", name)
    save('{\n  "format": "votebound-rule"}', "rule.json")
    save('{"seed": 1, "judges": [{"name": "a"}, {"name": "b"}]}', "settings.json")
    save('{"a": 1}\n{"a": 0}\n', "lines.json")
    (tmp_path / "parts.parquet").mkdir()
    inputs, options = [tmp_path, tmp_path / "missing.csv"], ReadOptions(gold=tmp_path / "gold.csv")
    sources = find_sources(inputs, options)
    assert [source.name for source in sources] == ["a", "b.v2", "lines", "parts", "missing"]
    with pytest.raises(InputError, match=r"missing\.csv: "):
        sources[-1].read()


def test_names_that_clash(save):
    with pytest.raises(InputError, match="clash"):
        find_sources([save("", "a.csv"), save("", "A.jsonl")], PLAIN)


@pytest.fixture
def raters(judged, tmp_path):
    """Write a shuffled file for each judge. Return the folder, the gold and the whole table."""

    def raters(vote="finding", key="id"):
        frame, _ = judged()
        frame["topic"] = ["art", "law", "war"] * 100
        frame.loc[:9, "b"] = None
        (folder := tmp_path / "raters").mkdir()
        for seed, judge in enumerate("abc"):
            own = frame[["id", "topic", judge]].dropna().sample(frac=1, random_state=seed)
            own.set_axis([key, "topic", vote], axis=1).to_csv(folder / f"{judge}.csv", index=False)
        return folder, frame[["id", "label"]].dropna(), frame

    return raters


@pytest.mark.parametrize(("vote", "key"), [("finding", "id"), ("label", "image")])
def test_a_file_for_each_labeler(raters, read_frame, vote, key):
    folder, gold, frame = raters(vote, key)
    with pytest.raises(InputError, match="`--join`"):
        find_sources([folder], ReadOptions(gold=gold))[0].read()
    [source] = find_sources([folder], ReadOptions(gold=gold, join=True))
    task, right = source.read(item_columns=True), read_frame(frame)
    rows = [right.ids.index(name) for name in task.ids]
    assert (task.name, task.labelers, len(source.paths)) == ("raters", ("a", "b", "c"), 3)
    assert np.array_equal(task.votes, right.votes[rows])
    assert np.array_equal(task.gold, right.gold[rows])
    assert task.item_columns == {"topic": frame["topic"][rows].tolist()}
    new = read_votes(folder, ReadOptions(join=True), "ca", task.classes)
    assert np.array_equal(new.votes, task.votes[:, [2, 0]])


def test_files_are_joined_by_position_only_if_none_has_a_key(save):
    first, second = save("vote\n1\n0\n", "a.csv"), save("says\n1\n1\n", "b.csv")
    task = read_task([first, second], ReadOptions(join=True))
    assert (task.votes.tolist(), task.ids) == ([[1, 1], [0, 1]], None)
    for other in ("id,vote\nx,1\ny,1\n", "vote\n1\n"):
        with pytest.raises(InputError, match="cannot match the rows"):
            read_task([first, save(other, "c.csv")], ReadOptions(join=True))


def test_named_frames(judged, read_frame, facts):
    frame, _ = judged()
    [source] = find_sources({"mine": frame}, PLAIN)
    assert (source.read().name, source.paths) == ("mine", ())
    assert facts(source.read()) == facts(read_frame(frame))


def test_only_wrench_says_that_its_gold_was_moved(save, tmp_path):
    save('{"0": {"label": 0, "weak_labels": [1, 0]}}', "valid.json")
    assert read_task(tmp_path, PLAIN).gold_moved
    assert not read_task(save("label,a\n0,1\n"), PLAIN).gold_moved


def test_joined_files_may_spell_their_ids_differently(raters, facts):
    folder, _, _ = raters()
    before = read_task(folder, ReadOptions(join=True))
    header, rows = (folder / "c.csv").read_text().split("\n", 1)
    (folder / "c.csv").write_text(header + "\n" + rows.replace("q", "Q"))
    assert facts(read_task(folder, ReadOptions(join=True))) == facts(before)
