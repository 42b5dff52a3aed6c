"""The `jaxcompat` command. It starts without JAX or `jaxcompat`, since they may not import.

commands/       one module for each subcommand
recorded/       what each JAX release has, and what to write in place of a name that fails
files/          finds and decodes source files, and reads a project's requirement
analysis/       the scanner: it follows JAX's names through code, and runs none of it
fixes/          edits the text
doctor/         looks at an environment and its packages
environments/   makes one for a JAX release and a project, and keeps it
testing/        runs a project's tests in those, and says what came of it
nox.py          the same for a project's own noxfile. It alone here is public
"""
