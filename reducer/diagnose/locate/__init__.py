"""Locating: finds where in the tool a reduced bug arises. `steps.py` runs the steps, and `table.py` lists them."""
