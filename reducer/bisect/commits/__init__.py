"""Versions that are commits: checked out and built in a worktree of our own."""
