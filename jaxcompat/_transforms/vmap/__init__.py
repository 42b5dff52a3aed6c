"""`vmap`: the axes of arguments and States, and a random key for each lane."""
