"""A cached call sees edits to objects that a package reads with compiled code."""

import pytest

import jaxcompat as jc

pytestmark = pytest.mark.installs


def check(read, edit):
    runs = []
    f = jc.jit(lambda x: (runs.append(None), x * read())[1])
    before = read()
    assert [f(1.0), f(1.0), len(runs)] == [before, before, 1]
    edit()
    assert f(1.0) == read() != before


def test_a_pydantic_model_that_is_dumped():
    import pydantic

    class Optimizer(pydantic.BaseModel):
        rate: int = 1

    class Config(pydantic.BaseModel):
        optimizer: Optimizer

    config = Config(optimizer=Optimizer())
    check(
        lambda: config.model_dump()["optimizer"]["rate"],
        lambda: setattr(config.optimizer, "rate", 2),
    )


def test_a_msgspec_struct_as_a_dict():
    import msgspec

    class Config(msgspec.Struct):
        rate: int = 1

    config = Config()
    check(lambda: msgspec.structs.asdict(config)["rate"], lambda: setattr(config, "rate", 2))


def test_a_pandas_series():
    import pandas as pd

    rates = pd.Series({"decay": 1.0})
    check(lambda: float(rates["decay"]), lambda: rates.__setitem__("decay", 2.0))
