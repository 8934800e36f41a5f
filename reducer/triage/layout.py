"""The names of what triage writes in its folder."""

SUMMARY = "triage.json"
PAGE = "index.html"
GROUPS = "groups"
CACHE = ".triage-cache"
LAST_SUMMARY = f"{CACHE}/last-finished.json"
BUNDLE = "bundle"
