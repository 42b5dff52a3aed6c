"""What changed its result from one release to the next, under a name that stayed.

`check` tells of these, `test` picks releases on both sides of them, and `legacy` undoes some.
tests/legacy/old_results.py has a call that shows each.
"""

from __future__ import annotations

from typing import NamedTuple


class Change(NamedTuple):
    since: str  # the first release with the new behaviour
    names: tuple[str, ...]  # Code that uses none of these is not affected,
    what: str
    cure: str
    sign: str = ""  # nor is a file whose text lacks this pattern,
    cured: str = ""  # or has this one.


def _in(module: str, names: str) -> tuple[str, ...]:
    return tuple([f"{module}.{name}" for name in names.split()])


def _numpy(names: str) -> tuple[str, ...]:
    return _in("jax.numpy", names)


_SPEC = "jax.sharding.PartitionSpec", "jax.P"
_ANY = "jax", "jaxcompat"

CHANGES = {
    "rbg under vmap": Change(
        "0.4.26",
        ("jax.random",),
        "Under `vmap`, `rbg` keys draw all their numbers from the first key.",
        "Use the default keys, or `lax.map`.",
        sign=r"rbg\b",
    ),
    "callback arrays": Change(
        "0.4.27",
        ("jax.pure_callback", "jax.experimental.io_callback", "jax.debug.callback"),
        "A callback gets JAX arrays and not NumPy's, so float64 work on them is cut to float32.",
        "Call `np.asarray` on each argument.",
    ),
    "complex to bool": Change(
        "0.4.27",
        _numpy("astype"),
        "A complex number with only an imaginary part converts to True, and was False.",
        "Write `x != 0` or `x.real != 0`.",
        sign="complex",
    ),
    "poisson.logpmf": Change(
        "0.4.27",
        ("jax.scipy.stats.poisson",),
        "The Poisson `logpmf` of a count that is not whole is `-inf`, and was finite.",
        "Use `xlogy` and `gammaln` for such counts.",
    ),
    "var": Change(
        "0.4.29",
        _numpy("var std"),
        "`var` is NaN where `ddof` is no less than the count, and was infinite or negative.",
        "Keep `ddof` below the count.",
        sign="ddof",
    ),
    "rounding integers": Change(
        "0.4.31",
        _numpy("floor ceil trunc fix"),
        "`floor`, `ceil` and `trunc` keep the type of integers and booleans, and gave floats.",
        "Convert the argument, if you need floats.",
    ),
    "unique": Change(
        "0.4.31",
        _numpy("unique"),
        "With `axis`, the inverse that `unique` gives has one axis, and had the array's rank.",
        "Call `ravel` on it.",
        sign="return_inverse",
    ),
    "weak shapes": Change(
        "0.4.33",
        ("jax.eval_shape",),
        "`eval_shape` keeps weak types, so its result may not equal a plain `ShapeDtypeStruct`.",
        "Compare `shape` and `dtype`.",
        sign=r"eval_shape.*[=!]=",
    ),
    "pmap shards": Change(
        "0.4.34",
        ("jax.pmap",),
        "Each shard of a result of `pmap` keeps the mapped axis, with length 1.",
        "Index the result itself.",
        sign="addressable_(shards|data)",
    ),
    "isscalar": Change(
        "0.4.35",
        _numpy("isscalar"),
        "`isscalar` is true of every array with no axes, and was only if its type was weak.",
        "Use `np.isscalar`, or test `ndim`.",
    ),
    "toeplitz": Change(
        "0.4.36",
        ("jax.scipy.linalg.toeplitz",),
        "`toeplitz` takes a matrix as a batch of vectors, and flattened it.",
        "Call `ravel` on the arguments.",
    ),
    "gamma": Change(
        "0.4.36",
        _in("jax.scipy.special", "gamma gammasgn"),
        "`gamma` and `gammasgn` are NaN at negative integers.",
        "Handle those with `where`.",
    ),
    "square": Change(
        "0.4.36",
        _ANY,
        "`square` traces to a primitive of its own, and traced to `integer_pow`.",
        "Give your interpreter a rule for `square`.",
        sign=r"\binteger_pow_p\b",
        cured=r"\bsquare_p\b",
    ),
    "random stream": Change(
        "0.5.0",
        ("jax.random", "jaxcompat.RandomState"),
        "A key gives other numbers, because `jax_threefry_partitionable` is on by default.",
        "Set that option, if numbers must repeat across releases.",
        cured="(?i)threefry_partitionable",
    ),
    "batched solve": Change(
        "0.5.0",
        ("jax.numpy.linalg.solve",),
        "`solve` takes `b` with one axis fewer than a batch `a` as matrices, and took vectors.",
        "For a batch of vectors, write `solve(a, b[..., None])[..., 0]`.",
    ),
    "cost_analysis": Change(
        "0.5.0",
        _ANY,
        "`cost_analysis()` of a compiled function is a dict, and was a list of one.",
        "Take its first item only if it is a list.",
        sign=r"\.cost_analysis\(",
    ),
    "lu": Change(
        "0.5.1",
        ("jax.lax.linalg.lu",),
        "`lax.linalg.lu` gives a list, and gave a tuple.",
        "Unpack it.",
    ),
    "spec entries": Change(
        "0.5.3",
        _SPEC,
        "A `PartitionSpec` stores an entry `('x',)` as `'x'`.",
        "Accept both forms of an entry.",
        sign=r"(?i)spec\[|in [\w.]*spec\b",
    ),
    "accuracy": Change(
        "0.6.0",
        _ANY,
        "Equations of `exp`, `tanh` and their like have a parameter, `accuracy`.",
        "Hand an equation's parameters only to its own primitive.",
        sign=r"\*\*\w+\.params\b",
    ),
    "spec is a tuple": Change(
        "0.6.1",
        _SPEC,
        "A `PartitionSpec` is no instance of `tuple`.",
        "Test for `PartitionSpec` too.",
        sign=r"(?i)isinstance\(\w*spec\w*, .*tuple",
    ),
    "jit's name": Change(
        "0.7.0",
        _ANY,
        "The primitive of `jit` is named `jit`, and was `pjit`.",
        "Match `jaxcompat.ir.kind(eqn)`.",
        sign=r"""['"]pjit['"]""",
        cured=r"""['"]jit['"]""",
    ),
    "small randint": Change(
        "0.7.2",
        ("jax.random.randint",),
        "`randint` gives other numbers for types of 8 and 16 bits.",
        "Draw `int32`, and convert.",
        sign=r"int(8|16)\b",
    ),
    "promote_types": Change(
        "0.7.2",
        _numpy("promote_types"),
        "Without 64-bit types, `promote_types` of uint32 and a signed type is int32, not int64.",
        "Use `result_type`.",
    ),
    "cov": Change(
        "0.8.0",
        _numpy("cov"),
        "With `rowvar=False`, `cov` takes a single row as one observation, and took it as many.",
        "Pass a vector.",
        sign="rowvar",
    ),
    "trim_zeros": Change(
        "0.8.0",
        _numpy("trim_zeros"),
        "`trim_zeros` trims each axis of a matrix.",
        "Pass a vector.",
    ),
    "pmap": Change(
        "0.8.0",
        ("jax.pmap",),
        "`pmap` refuses an input that lies on its devices in another way, and cannot be nested.",
        "Place the input with `jax.device_put`, and use `vmap` for the inner `pmap`.",
    ),
    "mesh axes": Change(
        "0.9.0",
        ("jax.make_mesh",),
        "The axes of `make_mesh` are Explicit by default, and were Auto.",
        "Pass `axis_types`, or use `jaxcompat.sharding.make_mesh`.",
        cured="axis_types",
    ),
    "passing through": Change(
        "0.9.2",
        ("jax.lax.stop_gradient", "jax.checkpoint", "jax.remat"),
        "`stop_gradient` and `checkpoint` convert Python and NumPy values, and passed them on.",
        "Keep such values outside them.",
        sign=r"stop_gradient\((\d|np\.|numpy\.)",
    ),
    "spec equals a tuple": Change(
        "0.10.0",
        _SPEC,
        "A `PartitionSpec` equals no tuple.",
        "Compare `tuple(spec)`.",
        sign=r"(?i)spec\w* [=!]= \(",
    ),
    "out_dtype": Change(
        "0.10.0",
        _ANY,
        "An equation of `mul` has a parameter, `out_dtype`.",
        "Hand an equation's parameters only to its own primitive.",
        sign=r"\*\*\w+\.params\b",
    ),
    "rankdata": Change(
        "0.10.0",
        ("jax.scipy.stats.rankdata",),
        "`rankdata` always gives floats, and all of them are NaN if any input is.",
        "Take NaNs out first, and convert the result.",
    ),
    "polyval": Change(
        "0.10.1",
        _numpy("polyval"),
        "`polyval` of integers gives integers, and gave floats.",
        "Convert an argument, if you need floats.",
    ),
    "empty": Change(
        "0.11.0",
        _numpy("empty empty_like"),
        "An array from `empty` may hold anything, and held zeros.",
        "Use `zeros`, if you read what you did not write.",
    ),
    "inline": Change(
        "0.11.0",
        _ANY,
        "The parameter `inline` of a `jit` equation is an enum, and was a bool.",
        "Ask `jaxcompat.ir.is_inlined`.",
        sign=r"""[\[(]['"]inline['"]""",
    ),
    "scan parameters": Change(
        "0.11.0",
        _ANY,
        "A `scan` equation has lost the parameters `num_carry` and `num_consts`.",
        "Take the counts from `jaxcompat.ir.view(eqn)`.",
        sign=r"""['"]num_carry['"]|\bnum_carry=""",
    ),
    "closed jaxprs": Change(
        "0.11.0",
        ("jax.core.ClosedJaxpr", "jax.extend.core.ClosedJaxpr", "jax._src.core.ClosedJaxpr"),
        "Every `Jaxpr` is a `ClosedJaxpr`, and `j.jaxpr is j`, so recursion on it never ends.",
        "Walk `jaxcompat.ir.subjaxprs(eqn)`.",
        sign=r"isinstance\(.*ClosedJaxpr",
    ),
    "constants as inputs": Change(
        "0.11.1",
        _in("jax.interpreters.partial_eval", "trace_to_jaxpr_dynamic")
        + _in("jax._src.interpreters.partial_eval", "trace_to_jaxpr_dynamic"),
        "The jaxpr from `trace_to_jaxpr_dynamic` lists its constants among its `invars`.",
        "Use `jaxcompat.core.trace_to_jaxpr`.",
    ),
    "lists of arrays": Change(
        "0.11.1",
        _numpy("meshgrid broadcast_arrays"),
        "`meshgrid` and `broadcast_arrays` give tuples, and gave lists.",
        "Call `list` on the result, if you edit or extend it.",
    ),
    "atleast_nd": Change(
        "0.12.0",
        _numpy("atleast_1d atleast_2d atleast_3d"),
        "`atleast_1d` and its kin give a tuple for several arguments, and gave a list.",
        "Call `list` on the result, if you edit or extend it.",
        sign=r"atleast_\dd\((\*|[\w.]+,)",
    ),
    "hypot": Change(
        "0.12.0",
        _numpy("hypot"),
        "The gradient of `hypot` at zero is NaN, and was finite.",
        "Keep its arguments from zero with `where`.",
    ),
    "poisson": Change(
        "0.12.1",
        ("jax.random.poisson",),
        "`poisson` gives other numbers for a key.",
        "Store the samples, if they must repeat across releases.",
    ),
}
