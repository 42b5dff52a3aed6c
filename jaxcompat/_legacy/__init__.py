"""Behind `jaxcompat.legacy`: the only code that patches JAX.

`patching` puts everything in place. What it puts there is listed in `jaxcompat_history` (names
that moved or went), `rebuilt` (names written anew), `calls` (keywords), `attributes`, `options`
and `meanings` (changes of behaviour). The other modules hold what those point to.
"""
