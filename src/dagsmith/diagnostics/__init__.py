"""Spans, rules and diagnostics as values, and their printed forms."""

from dagsmith.diagnostics.diagnostic import Diagnostic, Edit, Report
from dagsmith.diagnostics.rule import Rule, Severity
from dagsmith.diagnostics.span import Note, SourceFile, Span

__all__ = ["Diagnostic", "Edit", "Note", "Report", "Rule", "Severity", "SourceFile", "Span"]
