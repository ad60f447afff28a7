"""Fails on an include that points up or in a circle.

Run it at the root of the tree, with the source folders from the top down.
"""
import graphlib
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Sequence

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')

# The decisions have no I/O, clock or JSON, so that the simulation can run them.
PURE = [Path("eviction"), Path("workload")]
IMPURE = [Path("k8s"), Path("base/clock.h"), Path("base/json.h"), Path("base/log.h")]


@dataclass(frozen=True)
class Include:
    file: Path
    line: int
    header: Path

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: includes {self.header}"


Tree = dict[Path, list[Include]]


def module(file: Path) -> Path:
    return file.with_suffix("")


def read_includes(file: Path) -> Iterator[Include]:
    """Finds each header as the compiler does with -I., and passes over those of the system."""
    for number, text in enumerate(file.read_text(errors="replace").split("\n"), 1):
        if match := INCLUDE.match(text):
            places = [file.parent / match[2]] if match[1] == '"' else []
            found = [place for place in (*places, Path(match[2])) if place.is_file()]
            if found:
                yield Include(file, number, Path(os.path.relpath(found[0])))


def check_order(tree: Tree, folders: Sequence[Path]) -> Iterator[str]:
    for file, includes in tree.items():
        if file.parent not in folders:
            yield f"{file}: its folder is not in FOLDERS"
            continue
        for include in includes:
            if include.header.parent not in folders[folders.index(file.parent):]:
                yield f"{include}, whose folder is not below {file.parent}/ in FOLDERS"


def reached_from(header: Path, tree: Tree) -> list[Path]:
    """The header, and all that it brings in."""
    reached = [header]
    for each in reached:
        reached += {include.header for include in tree.get(each, [])}.difference(reached)
    return reached


def is_pure(file: Path) -> bool:
    return any(folder in file.parents for folder in PURE)


def check_purity(tree: Tree) -> Iterator[str]:
    for include in (each for file in tree if is_pure(file) for each in tree[file]):
        if is_pure(include.header):
            continue  # that header gets its own check
        for header in reached_from(include.header, tree):
            if any(header.is_relative_to(impure) for impure in IMPURE):
                through = "" if header == include.header else f" and so {header}"
                yield f"{include}{through}, but {include.file.parts[0]}/ has no I/O, clock or JSON"
                break


def check_circles(tree: Tree) -> Iterator[str]:
    uses: dict[Path, dict[Path, Include]] = {}
    for file, includes in tree.items():
        for include in includes:
            # A source file includes its own header, but the reverse would be a circle.
            if module(include.header) != module(file) or file.suffix == ".h":
                uses.setdefault(module(file), {}).setdefault(module(include.header), include)
    while True:
        try:
            graphlib.TopologicalSorter(uses).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
        # Taking its includes out lets the next round find another circle.
        steps = [uses[user].pop(used) for user, used in zip(circle, circle[1:])]
        yield "\n  ".join(["these modules include each other in a circle:", *map(str, steps)])


def main(names: Sequence[str]) -> int:
    folders = [Path(name) for name in names]
    if not folders or not all(folder.is_dir() for folder in folders):
        print(__doc__, file=sys.stderr)
        return 2
    files = sorted({file for folder in folders for file in folder.rglob("*.[ch]")})
    tree = {file: list(read_includes(file)) for file in files}
    problems = [*check_order(tree, folders), *check_purity(tree), *check_circles(tree)]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
