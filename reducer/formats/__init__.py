"""What the engine needs to know of each kind of file. This is where strategies meet tools."""
