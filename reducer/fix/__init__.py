"""`reducer fix`: a model that works under the user's unchanged tool, or the settings under which theirs does."""
