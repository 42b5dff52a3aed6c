"""Behind `jaxcompat run`.

choice     which release the program was written for, from the files that `reach` finds
launch     starts it as Python would
hook       calls `legacy` once JAX is imported
children/  does the same in child interpreters
report     what `--report` prints
"""
