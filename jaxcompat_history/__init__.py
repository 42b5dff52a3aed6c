"""What changed in JAX, and when. It is data, imports no JAX, and is no part of the public API.

releases       each release, with its day, its Pythons and the NumPy of that day
features       what only some releases can do
spellings      our names, and the JAX names that each replaces
replacements   what took the place of a name that JAX removed
removed        where each removed name's object went, generated from the recorded releases
behaviours     what changed its result, and kept its name
"""
