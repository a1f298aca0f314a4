"""The manual's pages, read as code blocks, headings and links."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("examples/**/README.md"))]

_DIRECTIVES = {"file", "expect", "airflow", "skip", "excerpt"}
_DIRECTIVE = re.compile(r"<!-- (\w+): (.*) -->\n")
_BLOCK = re.compile(
    r"^(?P<directives>(?:<!-- \w+: [^\n]* -->\n+)*)```(?P<language>\w*)\n(?P<text>.*?)^```$", re.M | re.S
)


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    directives: dict[str, str]
    start: int  # of its text, in the page's
    line: int


def blocks(page_text):
    for found in _BLOCK.finditer(page_text):
        directives = dict(_DIRECTIVE.findall(found["directives"]))
        assert directives.keys() <= _DIRECTIVES, f"unknown directive among {directives}"
        start = found.start("text")
        yield Block(found["language"], found["text"], directives, start, page_text.count("\n", 0, start))


def _prose(page):
    return _BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", _prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def local_links(page):
    links = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", _prose(page)))
    return [link for link in links if not re.match(r"[a-z]+:", link)]
