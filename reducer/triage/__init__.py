"""`reducer triage`: from many failing models to a few repros."""
