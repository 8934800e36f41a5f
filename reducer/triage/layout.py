"""The names of what triage writes in its folder."""

SUMMARY = "triage.json"
PAGE = "index.html"
MARKDOWN = "triage.md"
GROUPS = "groups"
CAPTURED = "captured"
CACHE = ".triage-cache"
LAST_SUMMARY = f"{CACHE}/last-finished.json"
REPRO = "repro"
BUNDLE = "bundle"
GROUP_NAMES = "*-" + "[0-9a-f]" * 10  # a pattern for the folders in GROUPS
