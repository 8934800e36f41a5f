"""`reducer attach`: where a bundle goes, what the user is told about it, and how its issue is posted."""
