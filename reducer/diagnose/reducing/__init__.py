"""Takes one confirmed bug to its repro and its report."""
