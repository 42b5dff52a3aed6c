import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from tests.helpers import Counter, assert_close


def without_jit(f):
    def run(*args):
        with jax.disable_jit():
            return f(*args)

    return run


modes = pytest.mark.parametrize("wrap", [lambda f: f, jc.jit, without_jit])


@modes
def test_cond_applies_only_the_taken_branch(wrap):
    a, b = Counter(), Counter(10)
    f = wrap(lambda pred, x: jc.cond(pred, a.add, b.add, x))
    assert [f(True, 1.0), f(False, 2.0), f(0.5, 4.0)] == [1, 12, 5]
    assert (a.total.value, b.total.value) == (5, 12)


@modes
def test_switch_clamps_its_index(wrap):
    models = [Counter() for _ in range(3)]
    f = wrap(lambda i: jc.switch(i, [model.add for model in models], operand=1.0))
    for index in (-5, 0, 1, 7):
        f(index)
    assert [model.total.value for model in models] == [2, 1, 1]


@modes
def test_ifelse_takes_the_first_that_holds(wrap):
    models = [Counter() for _ in range(3)]
    branches = [model.add for model in models]
    with_else = wrap(lambda x: jc.ifelse([x > 5, x > 0], branches, x))
    without = wrap(lambda x: jc.ifelse([x > 5, x > 0], branches[:2], x))
    for x in (6.0, 1.0, -1.0):
        with_else(x)
    without(2.0)
    with pytest.raises(jc.CheckError, match="No condition"):
        without(-1.0)
    assert [model.total.value for model in models] == [6, 3, -1]


def test_a_model_may_be_an_operand():
    model = Counter()
    assert jc.cond(True, Counter.add, lambda m, x: m.total.value, model, 2.0) == 2


def test_lanes_take_their_own_branches():
    lanes, model = jc.State(jnp.zeros(3)), Counter()
    f = lambda x: jc.cond(x > 0, lambda: setattr(lanes, "value", x), lambda: None)
    xs = jnp.array([1.0, -1.0, 2.0])
    jc.vmap(f, in_states=lanes)(xs)
    assert_close(lanes.value, np.array([1, 0, 2]))
    with pytest.raises(jc.BatchAxisError, match="'total'"):
        jc.vmap(lambda x: jc.cond(x > 0, model.add, lambda x: x, 1.0))(xs)


def test_a_state_that_differs_between_branches_is_named_with_both_types():
    h = jc.State(first := jnp.zeros(2), name="h")
    grow, leave = lambda: setattr(h, "value", jnp.zeros(3)), lambda: None
    with pytest.raises(TypeError, match=r"'h'.*float32\[3\] after the true .*float32\[2\] after"):
        jc.cond(False, grow, leave)
    with pytest.raises(TypeError, match=r"'h'.*float32\[2\] after branch 0.*\[3\] after branch 2"):
        jc.switch(0, [leave, leave, grow])
    assert h.value is first
    jc.cond(False, grow, grow)
    assert h.value.shape == (3,)


def test_a_static_state_may_not_depend_on_the_branch():
    flag = jc.StaticState(True, name="flag")
    with pytest.raises(TypeError, match=r"'flag'.*False after the true"):
        jc.cond(True, lambda: setattr(flag, "value", False), lambda: None)
    assert flag.value is True


def test_bad_input_changes_nothing():
    model = Counter()
    add = model.add
    cases = [
        (TypeError, r"scalar.*bool\[2\]", lambda: jc.cond(jnp.ones(2, bool), add, add, 1.0)),
        (TypeError, "scalar.*NoneType", lambda: jc.cond(None, add, add, 1.0)),
        (TypeError, "scalar integer", lambda: jc.switch(0.5, [add], 1.0)),
        (TypeError, "output of cond.*None", lambda: jc.cond(True, add, lambda x: None, 1.0)),
        (TypeError, "needs a callable", lambda: jc.cond(True, add, 0.0, 1.0)),
        (ValueError, "at least one branch", lambda: jc.switch(0, [])),
        (ValueError, "1 conditions and 3", lambda: jc.ifelse([True], [add] * 3, 1.0)),
    ]
    for error, message, call in cases:
        with pytest.raises(error, match=message):
            call()
    assert model.total.value == 0
