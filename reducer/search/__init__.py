"""The search for a smaller file: the engine, and what takes one bug from its first run to a verified repro."""
