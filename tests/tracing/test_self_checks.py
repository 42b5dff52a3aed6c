"""What tracing assumes of JAX is checked once, and has a safe fallback."""

import jax
import jax.numpy as jnp
import pytest

import jaxcompat as jc
from jaxcompat._adapters.traces import running_traces
from jaxcompat._adapters.transforms import nested_jit
from tests.helpers import Counter, Scale


def test_an_outer_jit_is_found_if_jax_renames_the_link_between_traces(monkeypatch):
    monkeypatch.setattr(running_traces, "_PARENT", "another_name")
    model = Scale(2)
    bare = jax.jit(jax.vmap(jax.grad(model)))
    assert bare(jnp.ones(1)) == 2
    model.w.value += 1
    assert bare(jnp.ones(1)) == 3


@pytest.mark.skipif(not running_traces.LINKED, reason="This JAX keeps a stack of traces.")
def test_links_that_cannot_be_followed_are_refused(monkeypatch):
    monkeypatch.setattr(running_traces, "_PARENT", "another_name")
    monkeypatch.setattr(running_traces, "_held_trace", lambda trace: None)
    check = running_traces._links_can_be_followed.__wrapped__
    monkeypatch.setattr(running_traces, "_links_can_be_followed", check)
    with pytest.raises(jc.UnsupportedFeatureError, match="Tracking State"):
        jax.jit(jax.grad(Scale(2)))(1.0)


def test_nested_jit_falls_back_on_jax_if_its_parameters_are_misread(monkeypatch):
    assert nested_jit.can_stage_jit()
    monkeypatch.setattr(nested_jit, "_params", lambda sample, closed, name: dict(sample.params))
    nested_jit.can_stage_jit.cache_clear()
    try:
        counter = Counter(1)
        assert not nested_jit.can_stage_jit()
        assert jc.jit(lambda x: counter.jitted_add(x))(2.0) == counter.total.value == 3
    finally:
        nested_jit.can_stage_jit.cache_clear()
