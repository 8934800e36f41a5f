"""What tools have to know of each format: a file a format, and a table."""
