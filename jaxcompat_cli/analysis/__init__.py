"""The scanner. It follows JAX's names through code, and runs none of what it reads.

project      goes through the files         scanner      walks one file and what it leans on
statements   imports, scopes and branches   expressions  judges each use of a name
flow         which releases reach a line    calls        judges the arguments of a call
guards       works out code's tests of JAX  operations   what those tests may compute
values       what a variable may hold       uses         the record of one file
findings     turns failures into reports    identity     uses that tell two classes apart
gates        tests that are needless        cover        picks releases to test on
"""
