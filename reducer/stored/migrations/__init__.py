"""All code that exists because an earlier release stored something in another way.

| module | what it reads | written by |
|---|---|---|
| `failures` | a failure without its names, or with a location in its message | 1a56170, 96cf776 |
| `saved_runs` | a stopped reduction that knows a script by its size and time | 1a56170 |
| `signatures` | a `triage.json` whose signatures blank every word in quotes | 1a56170 |
| `bisect_runs` | a bisection's cached runs that do not say how they were compared | 1a56170 |
| `cache_keys` | caches whose keys lack the options that came later | every release |
| `unlisted_outputs` | our output files, where no ledger lists them as ours | every release up to 5ec2110 |

A field that was simply added needs no migration: give it a default that is true of the files without it.
`tests/stored/format-1/` holds files that each release wrote.
"""
