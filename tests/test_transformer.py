"""examples/transformer.py, beside a twin in plain JAX."""

import importlib.util

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from benchmarks import transformer_twin
from examples import transformer
from tests.helpers import assert_close, key_bits

TOKENS = jnp.arange(3, 3 + transformer.LENGTH)


@pytest.fixture(scope="module")
def trained():
    """The model, its losses and those of the twin."""
    mesh = jc.sharding.make_mesh((jax.device_count(),), ("data",))
    model, batch = transformer.build(mesh, width=16, depth=2), transformer.counting(16)
    state = jc.get_values((jc.states(model, transformer.Param), model.rng, model.tokens_seen))
    ours, twin = transformer.make_step(model, mesh), transformer_twin.make_step(mesh)
    losses = []
    for _ in range(20):
        state, loss = twin(state, batch)
        losses.append((float(loss), float(ours(batch))))
    model.training.value = False
    return model, state, losses


def test_it_trains_as_its_twin_does(trained):
    model, (params, key, seen), losses = trained
    assert_close(*zip(*losses, strict=True), 1e-3)
    assert_close(jc.get_values(jc.states(model, transformer.Param)), params, 1e-3)
    assert (key_bits(model.rng.value), model.tokens_seen.value) == (key_bits(key), seen)
    assert losses[-1][1] < losses[0][1] / 4
    shard = model.blocks.up.value.addressable_shards[0].data
    assert shard.shape == (2, 16, 32 // jax.device_count())


def test_decoding_with_the_cache_gives_what_the_whole_sequence_does(trained):
    model = trained[0]
    assert transformer.generate(model, 3).tolist() == (TOKENS + 1).tolist()
    model.position.value = jnp.int32(0)
    assert_close(jc.for_loop(model.decode, TOKENS), jc.jit(model)(TOKENS), 1e-4)


@pytest.mark.skipif(not importlib.util.find_spec("jax.export"), reason="This JAX cannot export.")
def test_it_is_exported_through_pure(trained):
    importlib.import_module("jax.export")
    model = trained[0]
    values = jax.device_get(jc.get_values(jc.states(model, transformer.Param)))
    assert_close(transformer.export(model).call(values, TOKENS), jc.jit(model)(TOKENS), 1e-4)


@pytest.mark.installs
@pytest.mark.filterwarnings("ignore::DeprecationWarning:orbax")
def test_an_abstract_model_is_filled_from_an_orbax_checkpoint(trained, tmp_path):
    import orbax.checkpoint as ocp

    model = trained[0]
    restored = jc.eval_shape(lambda: transformer.Transformer(16, 2))
    restored.training.value = False
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(tmp_path / "model", jc.get_values(jc.states(model)))
        checkpointer.wait_until_finished()
        sharding = jc.sharding.make_single_device_sharding(jax.devices()[0])
        shapes = {
            path: jax.ShapeDtypeStruct(state.value.shape, state.value.dtype, sharding=sharding)
            for path, state in jc.states(restored).items()
        }
        values = checkpointer.restore(tmp_path / "model", shapes)
    jc.set_values(jc.states(restored), values, strict=True)
    assert_close(np.asarray(jc.jit(restored)(TOKENS)), np.asarray(jc.jit(model)(TOKENS)))
