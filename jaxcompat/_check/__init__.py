"""The source scanner behind `jaxcompat check`, `api` and `matrix`. It runs none of what it reads.

sources   finds and decodes files          surface   what each release has
scan      walks code, following names      guards    works out the tests that code makes of JAX
findings  turns failed uses into reports   advice    picks a spelling that works
fix       edits the text                   cover     picks releases to test on
"""
