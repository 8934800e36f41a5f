"""Edits the members of a `.pt2`."""

import zipfile
from pathlib import Path


def repacked(file, change, out="model.pt2", compression=zipfile.ZIP_STORED):
    """`change` edits a dict of the members."""
    with zipfile.ZipFile(file) as old:
        members = {name.partition("/")[2]: old.read(name) for name in old.namelist()}
    change(members)
    with zipfile.ZipFile(out, "w", compression) as new:
        for name, content in members.items():
            new.writestr(f"model/{name}", content)
    return Path(out)


def swapped(member, old, new):
    def change(members):
        assert old in members[member]
        members[member] = members[member].replace(old, new)

    return change
