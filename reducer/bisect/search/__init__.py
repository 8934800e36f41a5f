"""Chooses the next version to run, and says what the runs prove. It knows no source of versions."""
