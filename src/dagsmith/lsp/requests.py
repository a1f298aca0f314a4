"""The editor's questions, each turned into an offset in an open file and answered in the protocol's terms."""

from pathlib import Path

from lsprotocol import types
from msgspec import Struct
from pygls.uris import to_fs_path

from dagsmith.lsp import rename
from dagsmith.lsp.actions import quick_fixes
from dagsmith.lsp.completion import complete
from dagsmith.lsp.definition import definitions_at
from dagsmith.lsp.hover import hover
from dagsmith.lsp.kinds import Kind
from dagsmith.lsp.outline import Outline
from dagsmith.lsp.places import place_at
from dagsmith.lsp.session import Analysis, Session
from dagsmith.source.files import absolute


def path_of(uri: str) -> Path | None:
    """None for a text that is no file, such as an untitled one or an old revision."""
    name = to_fs_path(uri) if uri.startswith("file:") else None
    return absolute(name) if name else None


class Requests(Struct, frozen=True):
    session: Session

    def _analysis(self, document: types.TextDocumentIdentifier) -> Analysis | None:
        """None unless the file is open, and ours."""
        path = path_of(document.uri)
        if path is None or path not in self.session.documents.open:
            return None
        analysis = self.session.analysis(path)
        kind = analysis.page.kind
        is_ours = analysis.specs if kind is Kind.INCLUDED else kind not in (Kind.FOREIGN, Kind.UNDECIDED)
        return analysis if is_ours else None

    def _offset(self, path: Path, position: types.Position) -> int:
        documents = self.session.documents
        return documents.offset(documents.open[path], position)

    def completion(self, params: types.CompletionParams) -> types.CompletionList:
        path, items = path_of(params.text_document.uri), []
        if path and path in self.session.documents.open:
            items = complete(self.session, path, self._offset(path, params.position))
        return types.CompletionList(is_incomplete=False, items=items)

    def hover(self, params: types.HoverParams) -> types.Hover | None:
        if analysis := self._analysis(params.text_document):
            page = analysis.page
            offset = self._offset(page.path, params.position)
            if (place := place_at(page.root, offset)) and (found := hover(page, place, offset)):
                contents = types.MarkupContent(types.MarkupKind.Markdown, found[0])
                return types.Hover(contents, self.session.documents.range(found[1]))
        return None

    def definition(self, params: types.DefinitionParams) -> list[types.Location] | None:
        if analysis := self._analysis(params.text_document):
            spans = definitions_at(self.session, analysis, self._offset(analysis.page.path, params.position))
            return list(map(self.session.documents.location, spans)) or None
        return None

    def outline(self, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
        analysis = self._analysis(params.text_document)
        return list(Outline(self.session.documents).sections(analysis.page.root)) if analysis else []

    def code_actions(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        analysis, only = self._analysis(params.text_document), params.context.only
        if analysis is None or (only and types.CodeActionKind.QuickFix not in only):
            return []
        start, end = (self._offset(analysis.page.path, each) for each in (params.range.start, params.range.end))
        return list(quick_fixes(analysis, start, end, self.session.documents))

    def prepare_rename(self, params: types.PrepareRenameParams) -> types.PrepareRenamePlaceholder | None:
        analysis = self._analysis(params.text_document)
        found = analysis and rename.renamable(analysis, self._offset(analysis.page.path, params.position))
        if not found:
            return None
        return types.PrepareRenamePlaceholder(self.session.documents.range(found[1]), found[0].name)

    def rename(self, params: types.RenameParams) -> types.WorkspaceEdit | None:
        if analysis := self._analysis(params.text_document):
            offset = self._offset(analysis.page.path, params.position)
            edits = rename.rename(self.session, analysis, offset, params.new_name)
            return self.session.documents.workspace_edit(edits)
        return None
