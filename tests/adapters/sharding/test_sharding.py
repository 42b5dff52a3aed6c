import gc
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxcompat import core, sharding
from jaxcompat._errors import InvalidValueError, UnsupportedFeatureError
from jaxcompat.sharding import P
from tests.adapters.programs import close

pytestmark = pytest.mark.usefixtures("on_cpu")

X = np.arange(8, dtype=np.float32)


def make_mesh(*args):
    return sharding.make_mesh(*args, devices=jax.devices("cpu"))


@pytest.fixture
def line():
    return make_mesh((4,), ("i",))


@pytest.fixture
def grid():
    return make_mesh((2, 2), ("i", "j"))


def on(mesh, fun, in_specs=P("i"), out_specs=P("i"), **options):
    mapped = sharding.shard_map(fun, mesh=mesh, in_specs=in_specs, out_specs=out_specs, **options)
    return jax.jit(mapped)


def shards_of_current_mesh():
    out = jax.jit(lambda x: lax.with_sharding_constraint(x + 1, P("i")))(X)
    return X.size // out.addressable_shards[0].data.size


def test_make_mesh(grid):
    assert isinstance(grid, sharding.Mesh)
    assert dict(grid.shape) == {"i": 2, "j": 2}
    assert grid == make_mesh((2, 2), ["i", "j"], (sharding.AxisType.Auto,) * 2)
    assert list(make_mesh((2,), ("i",)).devices) == jax.devices("cpu")[:2]
    assert sharding.make_mesh((1,), "data").axis_names == ("data",)


def test_axes_are_auto(line):
    x = jax.device_put(X, sharding.NamedSharding(line, sharding.PartitionSpec("i")))
    assert x.addressable_shards[0].data.shape == (2,)
    assert jax.jit(jnp.dot)(x, x) == X @ X  # Explicit axes would ask how to shard the result


def test_bad_meshes():
    with pytest.raises(InvalidValueError, match="needs 4096 devices"):
        make_mesh((64, 64), ("i", "j"))
    with pytest.raises(InvalidValueError, match="a size, a name and a type"):
        make_mesh((2, 2), ("i",))
    with pytest.raises(InvalidValueError, match="holds members of"):
        make_mesh((2,), ("i",), ("auto",))


def test_explicit_axes(has):
    explicit = lambda: make_mesh((4,), ("i",), (sharding.AxisType.Explicit,))
    uses = explicit, sharding.reshard, sharding.get_abstract_mesh, sharding.use_abstract_mesh
    if not has("explicit sharding", *uses):
        return
    with sharding.set_mesh(explicit()):
        assert sharding.get_abstract_mesh() == explicit().abstract_mesh
        out = jax.jit(lambda x: sharding.reshard(x, P("i")))(X)
        assert core.typeof(out).sharding.spec == P("i")
    with sharding.use_abstract_mesh(sharding.AbstractMesh((8,), ("k",))):
        assert sharding.get_abstract_mesh().axis_names == ("k",)
    assert sharding.get_abstract_mesh().empty


def test_abstract_mesh(has, grid):
    if has("AbstractMesh", sharding.AbstractMesh):
        mesh = sharding.AbstractMesh((2, 2), ("i", "j"))
        assert mesh.shape_tuple == grid.shape_tuple
        assert mesh == sharding.AbstractMesh([2, 2], ["i", "j"], [sharding.AxisType.Auto] * 2)
        assert isinstance(grid.abstract_mesh, sharding.AbstractMesh)
        assert isinstance(mesh, sharding.AbstractMesh)
        assert not isinstance(grid, sharding.AbstractMesh)


def test_set_mesh_nests_and_is_undone(line, grid):
    with sharding.set_mesh(line):
        assert shards_of_current_mesh() == 4
        with pytest.raises(KeyError), sharding.set_mesh(grid):  # noqa: PT012
            assert shards_of_current_mesh() == 2
            raise KeyError
        assert shards_of_current_mesh() == 4
    with pytest.raises(RuntimeError, match="mesh"):
        shards_of_current_mesh()


def test_set_mesh_works_as_a_plain_call_in_its_own_thread(line, grid):
    with sharding.set_mesh(line):
        sharding.set_mesh(grid)
        gc.collect(0)
        assert shards_of_current_mesh() == 2
        with ThreadPoolExecutor(1) as pool, pytest.raises(RuntimeError, match="mesh"):
            pool.submit(shards_of_current_mesh).result()
    with pytest.raises(RuntimeError, match="mesh"):
        shards_of_current_mesh()


def test_set_mesh_refuses_bad_calls(line):
    with pytest.raises(ValueError, match="Mesh"):
        sharding.set_mesh("i")
    with pytest.raises(ValueError, match="outside"):
        jax.jit(lambda: sharding.set_mesh(line))()


def test_shard_map_eagerly_and_as_a_decorator(line):
    @sharding.shard_map(mesh=line, in_specs=P("i"), out_specs=P())
    def total(x):
        return lax.psum(x, "i")

    assert total.__name__ == "total"
    close(total(X), X.reshape(4, 2).sum(0))


def test_shard_map_takes_the_current_mesh(line):
    fun = lambda: sharding.shard_map(lambda x: x[:1], in_specs=P("i"), out_specs=P("i"))
    with sharding.set_mesh(line):
        close(jax.jit(fun())(X), X[::2])
    with pytest.raises(ValueError, match="mesh"):
        fun()(X)


def test_check_vma(line):
    with pytest.raises(ValueError, match="replicat"):
        on(line, lambda x: x, out_specs=P())(X)
    close(on(line, lambda x: 0 * x + 1, out_specs=P(), check_vma=False)(X), [1, 1])


def test_axis_names_leaves_the_other_axes_automatic(has, grid):
    fun = lambda x: x * x.shape[0] + x.shape[1]
    x = X.reshape(2, 4)
    partial = on(grid, fun, axis_names={"i"})
    if has("shard_map axis_names", lambda: partial(x)):
        close(partial(x), x + 4)
    with pytest.raises(ValueError, match="subset"):
        on(grid, fun, axis_names={"k"})(x)


def test_arguments_without_a_spec_are_passed_as_they_are(line):
    fun = lambda args: args["x"] * len(args["word"])
    specs = ({"x": P("i"), "word": None},)
    mapped = sharding.shard_map(fun, mesh=line, in_specs=specs, out_specs=P("i"))
    close(jax.jit(lambda x: mapped({"x": x, "word": "abc"}))(X), 3 * X)


def test_in_specs_is_needed_for_auto_axes(line):
    with pytest.raises((TypeError, UnsupportedFeatureError), match="in_specs"):
        sharding.shard_map(lax.sin, mesh=line, out_specs=P("i"))(X)


MARKS = [sharding.pvary, lambda x, axis: sharding.pcast(x, axis, to="varying")]


@pytest.mark.parametrize("mark", MARKS, ids=["pvary", "pcast"])
@pytest.mark.parametrize("check", [True, False])
def test_a_marked_carry_can_start_a_scan(line, mark, check):
    def fun(x):
        (start,) = mark((jnp.zeros(1),), "i")
        return lax.scan(lambda total, y: (total + y, None), start, x)[0]

    close(on(line, fun, check_vma=check)(X), X.reshape(4, 2).sum(1))


@pytest.mark.parametrize("mark", MARKS, ids=["pvary", "pcast"])
def test_derivatives_through_a_mark(line, mark):
    pull = lambda f, w, x: jax.vjp(f, w)[1](x)[0]
    local = lambda w, x: pull(lambda w: w * 1, mark(w, "i"), x)
    summed = lambda w, x: pull(lambda w: mark(w, "i"), w, x)
    w, specs = np.ones(2, np.float32), (P(), P("i"))
    close(on(line, local, specs)(w, X), X)
    close(on(line, summed, specs, P())(w, X), X.reshape(4, 2).sum(0))
    close(on(line, summed, specs, check_vma=False)(w, X), X)


def test_pcast_refuses_an_unknown_target(line):
    with pytest.raises(ValueError, match="`to`"):
        on(line, lambda x: sharding.pcast(x, "i", to="sideways"))(X)


def test_axis_size(grid):
    sizes = []
    on(grid, lambda x: sizes.extend(map(sharding.axis_size, ["i", ("i", "j")])) or x)(X)
    jax.vmap(lambda x: sizes.append(sharding.axis_size("k")), axis_name="k")(X)
    assert [(size, type(size)) for size in sizes] == [(2, int), (4, int), (8, int)]
    with pytest.raises(NameError, match="unbound axis"):
        sharding.axis_size("i")


def test_pmap():
    out = sharding.pmap(lambda x: x / lax.psum(x, "i"), "i", backend="cpu")(X[:4])
    close(out, X[:4] / 6)


def test_single_device_sharding(line):
    device = jax.devices("cpu")[1]
    x = jax.device_put(X, sharding.make_single_device_sharding(device))
    assert x.devices() == {device}
    assert sharding.is_single_device_sharding(x.sharding)
    assert not sharding.is_single_device_sharding(sharding.NamedSharding(line, P()))
