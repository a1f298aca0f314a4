"""A tag that is lexed by itself gives the same pieces as lexing its whole template."""

import random

from dagsmith.jinja.tags import _lexed, has_jinja, pieces_of

PARTS = (
    *("{{ a }}", "{{ds}}", '{{ a.b | c("}}") }}', "{%- if a -%}", "{% raw %}", "{% endraw %}"),
    *("{{", "}}", "{{-", "-}}", "{{+", "+}}", "{%", "%}", "{#", "#}", "\r\n"),
    *" \n\r{}\"'x()-\\",
)


def test_pieces_are_those_of_the_whole_template():
    chance = random.Random(1)
    texts = ("".join(chance.choices(PARTS, k=chance.randint(1, 9))) for _ in range(3000))
    for text in filter(has_jinja, texts):
        assert pieces_of(text) == _lexed(text), text
