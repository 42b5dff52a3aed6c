"""Each module here is the subcommand of that name.

The first line of its docstring is its help. It has `add_arguments(parser)`, and `run(args)`, which
gives the exit status or raises `CommandError`. `args.parser` is its parser.
"""
