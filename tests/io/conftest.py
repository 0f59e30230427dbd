import numpy as np
import pandas as pd
import pytest

from votebound_core.errors import InputError
from votebound_core.settings import Settings
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task


@pytest.fixture
def save(tmp_path):
    def save(content, name="votes.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(save):
    def read(content, name="votes.csv", **options):
        return read_task(save(content, name), ReadOptions(**options))

    return read


@pytest.fixture
def refusal(read):
    """The message with which a file is refused, which always names the file."""

    def refusal(content, name="votes.csv", **options):
        with pytest.raises(InputError) as caught:
            read(content, name, **options)
        assert name in str(caught.value)
        return str(caught.value)

    return refusal


@pytest.fixture
def facts():
    """What must be equal for two files to be the same task."""
    return lambda t: (t.labelers, t.classes, t.votes.tolist(), t.gold.tolist(), t.ids)


@pytest.fixture
def judged():
    """Make a frame of ids, gold on about a third of the rows and three judges, with its truth."""

    def judged(classes=("no", "yes"), rows=300, right=0.85, seed=0):
        rng, names = np.random.default_rng(seed), np.array(classes, dtype=object)
        truth = rng.integers(len(classes), size=rows)
        frame = pd.DataFrame({"id": [f"q{row}" for row in range(rows)]})
        frame["label"] = np.where(rng.random(rows) < 0.35, names[truth], None)
        for judge in "abc":
            other = (truth + rng.integers(1, len(classes), size=rows)) % len(classes)
            frame[judge] = names[np.where(rng.random(rows) < right, truth, other)]
        return frame, names[truth]

    return judged


@pytest.fixture
def read_frame(save):
    """Read a frame as a CSV file, with the audit rows drawn as `select` draws them."""

    def read_frame(frame, item_columns=False, **options):
        path = save(frame.to_csv(index=False))
        return read_task(path, ReadOptions(**options), Settings(), item_columns)

    return read_frame
