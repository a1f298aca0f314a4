"""Read the files of a git commit, without checking it out or writing anything."""

import errno
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from subprocess import PIPE, Popen
from typing import NamedTuple

from msgspec import Struct

from dagsmith.diagnostics import Report
from dagsmith.diagnostics.suggest import closest, quoted
from dagsmith.diagnostics.text import shown_path
from dagsmith.syntax.files import Files

# A partial clone would otherwise fetch the objects that it lacks.
_GIT = ("git", "-c", "protocol.allow=never", "-c", "core.fsmonitor=false", "--no-optional-locks")
_LINK, _SUBMODULE = b"120000", b"160000"  # file modes in a git tree
_MOST_LINKS = 40  # symbolic links followed in one path, as on Linux


class GitError(Exception):
    """Git failed, or the revision is wrong. The text is for the user."""


class Entry(NamedTuple):
    repository: "Repository"
    object: str
    is_link: bool


class Repository(Struct, eq=False, dict=True):
    root: Path
    is_submodule: bool = False

    @classmethod
    def around(cls, path: Path) -> "Repository":
        folder = next(each for each in (path, *path.parents) if os.path.isdir(each))  # noqa: PTH112 - never raises
        try:
            root = cls(folder)._run("rev-parse", "--show-toplevel")
        except GitError as problem:
            raise GitError(f"cannot open a git repository at {shown_path(path)}: {problem}") from None
        return cls(Path(os.fsdecode(root.removesuffix(b"\n"))))

    def _start(self, *arguments: str) -> Popen[bytes]:
        environment = {**os.environ}
        if self.is_submodule:  # in a hook, git's variables name the outer repository
            environment = {name: text for name, text in environment.items() if not name.startswith("GIT_")}
        environment["GIT_NO_LAZY_FETCH"] = "1"
        try:
            return Popen([*_GIT, *arguments], cwd=self.root, env=environment, stdin=PIPE, stdout=PIPE, stderr=PIPE)
        except OSError as problem:
            raise GitError(f"cannot run git: {problem.strerror}") from None

    def _run(self, *arguments: str) -> bytes:
        process = self._start(*arguments)
        answer, errors = process.communicate()
        if process.returncode:
            raise GitError(errors.decode(errors="replace").partition("\n")[0].removeprefix("fatal: "))
        return answer

    def commit(self, revision: str) -> str:
        """Return the hash of a revision. As in `git diff`, `main...` is the commit at which HEAD left `main`."""
        branch, dots, tip = revision.partition("...")
        if not (branch and dots and tip in ("", "HEAD")):
            return self._resolve(revision)
        if fork := self.merge_base(self._resolve(branch)):
            return fork
        raise GitError(f"{quoted(branch)} and HEAD share no commit; fetch more history if the clone is shallow")

    def merge_base(self, commit: str) -> str | None:
        try:
            return self._run("merge-base", commit, "HEAD").decode().strip()
        except GitError:
            return None

    def _resolve(self, revision: str) -> str:
        if revision.startswith("-") or not revision.isprintable():
            raise GitError(f"{quoted(revision)} is not a revision; name a branch, a tag or a commit")
        with suppress(GitError):
            found = self._run("rev-parse", "--verify", "--end-of-options", revision).decode().strip()
            if found.isalnum():  # `^main` is found too
                return self._run("rev-parse", "--verify", f"{found}^{{commit}}").decode().strip()
        raise GitError(f"git knows no commit {quoted(revision)}; {self._advice_for(revision)}")

    def _advice_for(self, revision: str) -> str:
        if os.path.lexists(revision):
            return f"the revision comes first, as in {quoted(f'dagsmith diff HEAD {revision}')}"
        if ".." in revision:
            return "the other side is always the working tree, and `main...` is where HEAD left `main`"
        if not self._run("rev-list", "--all", "--max-count=1"):
            return "nothing is committed yet"
        names = os.fsdecode(self._run("for-each-ref", "--format=%(refname:short)")).split()
        remote = next((name for name in names if name.endswith(f"/{revision}")), None)
        if meant := remote or (not re.search("[~^@:]", revision) and closest(revision, ["HEAD", *names])):
            return f"did you mean `{meant}`?"
        return "check its name, or fetch it if the clone is shallow"

    def entries(self, commit: str) -> Iterator[tuple[Path, Entry]]:
        """Yield every file of the commit, with those of the submodules that are checked out."""
        for line in self._run("ls-tree", "-r", "-z", "--full-tree", commit).split(b"\0")[:-1]:
            about, _, name = line.partition(b"\t")
            (mode, _, object), path = about.split(), self.root / os.fsdecode(name)
            if mode != _SUBMODULE:
                yield path, Entry(self, object.decode(), mode == _LINK)
            elif (path / ".git").exists():
                inner = Repository(path, is_submodule=True)
                yield from inner.entries(inner.commit(object.decode()))

    @cached_property
    def _reader(self) -> Popen[bytes]:
        return self._start("cat-file", "--batch")

    def read(self, object: str) -> bytes:
        requests, answers = self._reader.stdin, self._reader.stdout
        assert requests and answers
        os.write(requests.fileno(), f"{object}\n".encode())
        size = answers.readline().split()[2:]
        if not size:
            raise GitError(f"this clone lacks the object {object}; fetch the whole revision")
        return answers.read(int(size[0]) + 1)[:-1]

    def close(self) -> None:
        if "_reader" in vars(self):
            self._reader.communicate()


class Revision(Files):
    """The files as they were in one commit. A path outside the repository is read from the disk."""

    def __init__(self, repository: Repository, commit: str) -> None:
        super().__init__()
        self.working_tree = Files()
        self._root = repository.root
        self._entries = dict(repository.entries(commit))
        self._folders: dict[Path, set[str]] = defaultdict(set, {self._root: set()})
        for path in self._entries:
            while path != self._root and path.name not in self._folders[path.parent]:
                self._folders[path.parent].add(path.name)
                path = path.parent

    def close(self) -> None:
        for repository in {entry.repository for entry in self._entries.values()}:
            repository.close()

    def _real(self, path: Path) -> Path:
        if path in self._folders or (path in self._entries and not self._entries[path].is_link):
            return path
        done, pending, links = Path(), list(reversed(path.absolute().parts)), 0
        while pending:
            name = pending.pop()
            done = done.parent if name == ".." else done / name
            if links < _MOST_LINKS and (target := self._link(done)):
                done, links = done.parent, links + 1
                pending += reversed(target.parts)
        return done

    def _link(self, path: Path) -> Path | None:
        if not path.is_relative_to(self._root):
            return path.readlink() if os.path.islink(path) else None  # noqa: PTH114 - never raises
        entry = self._entries.get(path)
        return Path(os.fsdecode(entry.repository.read(entry.object))) if entry and entry.is_link else None

    def _inside(self, path: Path) -> Path | None:
        place = self.real(path)
        return place if place.is_relative_to(self._root) else None

    def _is_file(self, path: Path) -> bool:
        if place := self._inside(path):
            return place in self._entries and not self._entries[place].is_link
        return super()._is_file(self.real(path))

    def _is_folder(self, path: Path) -> bool:
        place = self._inside(path)
        return place in self._folders if place else super()._is_folder(self.real(path))

    def _names_in(self, folder: Path) -> list[str]:
        place = self._inside(folder)
        return sorted(self._folders.get(place, ())) if place else super()._names_in(self.real(folder))

    def _read_bytes(self, path: Path) -> bytes:
        if (place := self._inside(path)) is None:
            return super()._read_bytes(self.real(path))
        if not self.is_file(place):
            raise FileNotFoundError(errno.ENOENT, "it is not in this revision")
        return self._entries[place].repository.read(self._entries[place].object)

    def _walk(self, folder: Path, report: Report) -> Iterator[Path]:
        pending, visited = [folder], set()
        while pending:
            if (place := self.real(parent := pending.pop())) not in visited:
                visited.add(place)
                paths = [parent / name for name in self.names_in(parent)]
                yield from (path for path in paths if not self.is_folder(path))
                pending += (path for path in reversed(paths) if self.is_folder(path) and path.name[0] != ".")
