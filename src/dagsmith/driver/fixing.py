"""Applying the fixes that are certain. Only the misspelt words change, so comments and layout stay."""

import codecs
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from dagsmith.diagnostics import Diagnostic, Edit
from dagsmith.source.files import Files


def fixed_files(diagnostics: Iterable[Diagnostic], files: Files) -> dict[Path, tuple[str, list[Edit]]]:
    """Each file's new text, with the edits that made it."""
    by_file: dict[Path, list[Edit]] = defaultdict(list)
    for diagnostic in diagnostics:
        if diagnostic.fix and files.is_file(diagnostic.fix.span.file.path):
            by_file[diagnostic.fix.span.file.path].append(diagnostic.fix)
    fixed = {}
    for path, proposed in by_file.items():
        if edits := _uncontested(proposed):
            text = edits[0].span.file.text
            for edit in reversed(edits):
                text = text[: edit.span.start] + edit.text + text[edit.span.end :]
            fixed[path] = (
                ("\ufeff" if files.read_bytes(path).startswith(codecs.BOM_UTF8) else "") + text,
                edits,
            )
    return fixed


def _uncontested(proposed: list[Edit]) -> list[Edit]:
    """Two DAGs that share a file may want different things of one word."""
    edits = [edit for _, edit in sorted({(*edit.span[1:3], edit.text): edit for edit in proposed}.items())]
    before, after = [None, *edits], [*edits[1:], None]
    return [
        edit
        for earlier, edit, later in zip(before, edits, after, strict=False)
        if (earlier is None or earlier.span.end <= edit.span.start)
        and (later is None or edit.span.end <= later.span.start)
    ]
