"""Make an environment with one JAX release and a project's dependencies, and keep it.

recipes     what to install for a release, on the CPU or on a GPU
projects    what a project needs beside JAX
building    makes the environment, and the project's own code for it
cache       where both are kept
uv          finds uv, and a Python
processes   runs commands, and leaves none behind
"""
