from pathlib import Path

import pytest

from tests.helpers import assert_close, load_file

EXAMPLES = Path(__file__).parents[1] / "examples"


def load(name):
    return load_file(EXAMPLES / f"{name}.py")


# scikit-learn 1.9.0 loads its data in a way that NumPy 2.5 deprecates.
@pytest.mark.filterwarnings("ignore:Setting the shape:DeprecationWarning:sklearn.datasets._base")
def test_digits(capsys):
    assert load("digits")["main"]() > 0.95
    printed = capsys.readouterr().out
    assert "dot_general" in printed
    assert "['hidden.w', 'hidden.b', 'output.w', 'output.b']\nwritten: ['images_seen']" in printed


def test_recurrent(capsys):
    results = load("recurrent")["main"](steps=60, length=16, width=8, batch=32)
    assert results["last_loss"] < results["first_loss"]
    assert results["accuracy"] > 0.85
    assert abs(results["running_mean"] - 5) < 0.5
    assert results["dropout_is_off"]
    assert "60/60" in capsys.readouterr().err


def test_ensemble():
    results = load("ensemble")["main"](members=4, steps=1000)
    assert results["error"] < 0.05
    assert results["spread_on_unseen"] > results["spread_on_seen"] > 0


def test_two_processes_learn_what_one_does():
    example = load("data_parallel")
    alone = example["train"]()
    assert alone[1] < -1
    assert_close(example["launch"](2), [{"processes": 2, "w": alone}] * 2)
