"""Say which other files probably need to change with the ones edited, from a repository's history.

    python examples/changed_together.py                   # the files with uncommitted changes
    python examples/changed_together.py src/parser.py     # or the ones named

Each commit is a basket, and its files are the items.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from likely import BasketModel

MOST_COMMITS = 20_000
MOST_FILES = 30  # a larger commit is a reformatting or an import, and says little about any one file


def git(repository: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", repository, *arguments], capture_output=True)
    if done.returncode:
        sys.exit(os.fsdecode(done.stderr).strip())
    return os.fsdecode(done.stdout)


def commits(repository: Path) -> list[set[str]]:
    """The files of each commit, newest first. A file that was renamed goes by its present name."""
    options = "--no-merges", "--no-show-signature", "--find-renames", "--name-status", "--format=%x01", "-z"
    present_name: dict[str, str] = {}
    baskets = []
    for commit in git(repository, "log", f"--max-count={MOST_COMMITS}", *options).split("\x01")[1:]:
        fields, files, renamed = iter(commit.strip("\0\n").split("\0")), set(), {}
        for status in filter(None, fields):
            old = next(fields)
            new = next(fields) if status[0] in "RC" else old
            files.add(present := present_name.get(new, new))
            if status[0] == "R":
                renamed[old] = present
        present_name |= renamed
        baskets.append(files)
    return [files for files in baskets if 0 < len(files) <= MOST_FILES]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, help="default: those with uncommitted changes")
    parser.add_argument(
        "-C", dest="folder", type=Path, default=Path(), help="run as if started in this folder"
    )
    parser.add_argument("-n", type=int, default=10, help="how many files to list")
    options = parser.parse_args(arguments)

    root = Path(git(options.folder, "rev-parse", "--show-toplevel").rstrip("\n"))
    edited = {
        Path(os.path.relpath((options.folder / file).resolve(), root)).as_posix() for file in options.files
    }
    edited = edited or set(git(root, "diff", "--name-only", "--no-renames", "-z", "HEAD").split("\0")) - {""}
    tracked = set(git(root, "ls-tree", "-r", "--name-only", "-z", "HEAD").split("\0"))
    history = [kept for files in commits(root) if (kept := files & tracked)]
    known = edited & set().union(*history)
    if not known:
        sys.exit("No edited file has a history to learn from. Edit or name a file that has been committed.")
    if edited - known:
        print(f"No history for {', '.join(sorted(edited - known))}.", file=sys.stderr)

    suggestions = BasketModel().fit(history).suggest([known], options.n)
    print(f"From {len(history):,} commits, the chance that each file changes too:")
    for file, chance in zip(suggestions["item"], suggestions["chance"], strict=True):
        print(f"{chance:5.0%}  {file}")


if __name__ == "__main__":
    main()
