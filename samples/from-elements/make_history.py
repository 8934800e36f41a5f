"""Stages a small git history around IREE's from_elements regression: python make_history.py DIR"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

HERE = Path(__file__).resolve().parent
RELEASE = "iree-compiler==20240724.964"
BUG = "invalid Read access range"
AUTHOR = {"NAME": "ir-reducer sample", "EMAIL": "sample@example.invalid"}
TRIM = """def trim_lines(text):
    return "\\n".join(line.rstrip() for line in text.splitlines()){}


PASSES.append(trim_lines)
"""
DROP = """def drop_comments(text){}
    return "\\n".join(line for line in text.splitlines() if not line.lstrip().startswith("//"))


PASSES.append(drop_comments)
"""


def install(folder: Path) -> Path:
    """The real compiler, without the Python wrapper that would double the time of each run."""
    if not (found := list(folder.glob("iree/compiler/_mlir_libs/iree-compile"))):
        pip = [find_uv_bin(), "pip", "install", "-q", "--python", sys.executable, "--no-deps"]
        subprocess.run([*pip, "--target", folder, RELEASE], check=True)
        found = list(folder.glob("iree/compiler/_mlir_libs/iree-compile"))
    return found[0]


def stage(repo: Path) -> None:
    day = 0

    def git(*arguments: str) -> str:
        details = AUTHOR | {"DATE": f"2024-07-{day:02}T12:00:00Z"} if day else AUTHOR
        who = {f"GIT_{role}_{key}": text for role in ("AUTHOR", "COMMITTER") for key, text in details.items()}
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **who}
        return subprocess.check_output(["git", *arguments], cwd=repo, env=env, text=True).strip()

    def commit(subject: str, files: dict[str, str], tag: str = "") -> None:
        nonlocal day
        day += 1
        for name, text in files.items():
            (repo / name).parent.mkdir(exist_ok=True)
            (repo / name).write_text(text)
        git("add", "-A")
        git("commit", "-q", "-m", subject)
        if tag:
            git("tag", tag)

    def project(*names: str) -> dict[str, str]:
        return {name: (HERE / "project" / name).read_text() for name in names}

    repo.mkdir()
    git("init", "-q", "-b", "main")
    commit("Add the driver", project("build.py", "driver.py") | {".gitignore": "build/\n"}, tag="start")
    commit("Describe the project", {"README.md": "A front end for IREE.\n"})
    commit("Trim the ends of lines", {"passes/trim.py": TRIM.format(")")})  # does not build
    commit("List the targets", {"docs/targets.md": "llvm-cpu\n"})  # nor this
    commit("Remove a stray bracket", {"passes/trim.py": TRIM.format("")})
    commit("Say how to build", {"docs/building.md": "Run build.py.\n"})
    commit("Lower tensor.from_elements of several elements", project("passes/from_elements.py"), "lowering")
    commit("List the phases", {"docs/phases.md": "input, then the rest\n"})
    commit("Drop comments", {"passes/comments.py": DROP.format("")})  # does not build
    commit("Add a missing colon", {"passes/comments.py": DROP.format(":")})
    commit("Start a change log", {"CHANGES.md": "Comments are dropped.\n"}, tag="broken")
    commit("Ignore editors' files", {".gitignore": "build/\n*.swp\n"})
    git("revert", "--no-commit", "lowering")
    undone = git("log", "-1", '--format=Revert "%s"%n%nThis reverts commit %H.', "lowering")
    commit(undone, {}, tag="revert")
    commit("Note the revert", {"CHANGES.md": "Comments are dropped.\nOne lowering is withdrawn.\n"})
    commit("Explain the passes", {"docs/passes.md": "Each rewrites the text of the IR.\n"})


def commands(repo: Path, compiler: Path) -> list[list[str]]:
    build = shlex.join(["python3", "build.py", str(compiler)])
    rest = [str(HERE / "from_elements.mlir"), "--repo", str(repo), "--build", build, "--oracle", BUG]
    return [
        ["reducer", "bisect", span, *rest, "--", "build/compile", "{}"] for span in ("start..broken", "start..main")
    ]


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    if (folder / "repo").exists():
        sys.exit(f"{folder / 'repo'} exists. Remove it, or name another folder.")
    if not shutil.which("git"):
        sys.exit("This needs git, which is not on PATH.")
    try:
        compiler = install(folder / "compiler")
    except subprocess.CalledProcessError:
        sys.exit(f"Can't install {RELEASE}. Run this with Python 3.11, for which it has wheels.")
    stage(folder / "repo")
    titles = ("A range that ends on a bad commit:", "A range whose ends are both free of the bug:")
    for title, command in zip(titles, commands(folder / "repo", compiler), strict=True):
        print(f"# {title}\n{shlex.join(command)}")


if __name__ == "__main__":
    main()
