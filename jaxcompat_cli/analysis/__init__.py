"""The scanner. It follows JAX's names through code, and runs none of what it reads.

project      goes through the files         scanner      walks one file and what it leans on
statements   imports, scopes and branches   expressions  judges each use of a name
flow         which releases reach a line    guards       works out code's tests of JAX
values       what a variable may hold       uses         the record of one file
findings     turns failures into reports    cover        picks releases to test on
"""
