"""An editor, as far as the tests of the language server need one. `§` in a text marks the cursor."""

import asyncio
import re
import sys
from contextlib import asynccontextmanager
from textwrap import dedent

import pytest_lsp
from lsprotocol import types

CODECS = {"utf-16": ("utf-16-le", 2), "utf-8": ("utf-8", 1), "utf-32": ("utf-32-le", 4)}
PATIENCE = 60


@asynccontextmanager
async def started(*arguments, encoding="utf-16"):
    config = pytest_lsp.ClientServerConfig(server_command=[sys.executable, "-m", "dagsmith", "lsp", *arguments])
    client = await config.start()
    client.encoding = encoding
    capabilities = pytest_lsp.client_capabilities("visual-studio-code")
    capabilities.general = types.GeneralClientCapabilities(position_encodings=[encoding])
    result = await client.initialize_session(types.InitializeParams(capabilities=capabilities))
    assert result.capabilities.position_encoding == encoding
    try:
        yield client
    finally:
        await client.shutdown_session()
        await client.stop()


class Editor:
    def __init__(self, client, folder):
        self.client, self.folder = client, folder
        self.texts, self.version = {}, 0

    def uri(self, name):
        return (self.folder / name).as_uri()

    def name(self, uri):
        return uri.removeprefix(self.folder.as_uri() + "/")

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(dedent(text).encode())

    def text(self, name):
        return self.texts[name] if name in self.texts else (self.folder / name).read_bytes().decode()

    def type(self, name, text=None):
        """Opens the file or replaces its text, and returns the cursor as a request's arguments."""
        before, _, after = (self.text(name) if text is None else dedent(text)).partition("§")
        uri, text = self.uri(name), before + after
        self.version += 1
        self.client.diagnostics.pop(uri, None)
        if name in self.texts:
            document = types.VersionedTextDocumentIdentifier(version=self.version, uri=uri)
            changes = [types.TextDocumentContentChangeWholeDocument(text)]
            self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, changes))
        else:
            item = types.TextDocumentItem(uri, "yaml", self.version, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        self.texts[name] = text
        lines, (codec, size) = re.split(r"\r\n|\n", before), CODECS[self.client.encoding]
        position = types.Position(len(lines) - 1, len(lines[-1].encode(codec)) // size)
        return {"text_document": types.TextDocumentIdentifier(uri), "position": position}

    def close(self, name):
        del self.texts[name]
        document = types.TextDocumentIdentifier(self.uri(name))
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(document))

    async def diagnostics(self, name, until=lambda _found: True):
        async with asyncio.timeout(PATIENCE):
            while (found := self.client.diagnostics.get(self.uri(name))) is None or not until(found):
                await asyncio.sleep(0.005)
        return list(found)

    async def errors(self, name, codes=None):
        """The rule and the marked text of each; with `codes`, once the errors are of those rules."""

        def errors_of(found):
            return [each for each in found if each.severity == types.DiagnosticSeverity.Error]

        found = await self.diagnostics(
            name, lambda found: codes is None or [each.code for each in errors_of(found)] == codes
        )
        return [(each.code, self.marked(name, each.range)) for each in errors_of(found)]

    def offset(self, name, position):
        lines, (codec, size) = re.split(r"(?<=\n)", self.text(name)), CODECS[self.client.encoding]
        before = lines[position.line].encode(codec)[: position.character * size].decode(codec)
        return sum(map(len, lines[: position.line])) + len(before)

    def marked(self, name, span):
        return self.text(name)[self.offset(name, span.start) : self.offset(name, span.end)]

    def edited(self, name, edits):
        text = self.text(name)
        for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
            start, end = (self.offset(name, each) for each in (edit.range.start, edit.range.end))
            text = text[:start] + edit.new_text + text[end:]
        return text

    def applied(self, edit):
        return {self.name(uri): self.edited(self.name(uri), edits) for uri, edits in edit.changes.items()}

    async def complete(self, name, text):
        found = await self.client.text_document_completion_async(types.CompletionParams(**self.type(name, text)))
        return {item.label: item for item in sorted(found.items, key=lambda item: item.sort_text)}

    async def hover(self, name, text):
        found = await self.client.text_document_hover_async(types.HoverParams(**self.type(name, text)))
        return found and found.contents.value

    async def definition(self, name, text):
        found = await self.client.text_document_definition_async(types.DefinitionParams(**self.type(name, text)))
        return [
            (self.name(each.uri), each.range.start.line, self.marked(self.name(each.uri), each.range))
            for each in found or ()
        ]

    async def fixes(self, name, text):
        """Each fix's title, with the files that it gives."""
        cursor = self.type(name, text)
        span = types.Range(cursor["position"], cursor["position"])
        params = types.CodeActionParams(cursor["text_document"], span, types.CodeActionContext([]))
        return {
            each.title: self.applied(each.edit) for each in await self.client.text_document_code_action_async(params)
        }

    async def rename(self, name, text, new):
        params = types.RenameParams(**self.type(name, text), new_name=new)
        return self.applied(await self.client.text_document_rename_async(params))

    async def outline(self, name, text):
        params = types.DocumentSymbolParams(self.type(name, text)["text_document"])
        return await self.client.text_document_document_symbol_async(params)
