"""Python's objects: what each holds, where the States are, and what a trace relied on."""
