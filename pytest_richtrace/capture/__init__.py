"""Turn live frames, exceptions and objects into records. Only this stage touches them."""
