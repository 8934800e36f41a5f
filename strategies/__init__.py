"""What smaller thing could we try? Pure functions from a program to candidates. Nothing here runs a tool."""
