// The panel about a box or a DAG.

const KEYWORDS = `select from where group order by having qualify limit join left right inner outer full cross on
  using as and or not in is null case when then else end with union all distinct insert into values update set
  delete merge matched create replace table view partition over between like exists interval`.split(/\s+/);
const JINJA = /(?<jinja>\{\{.*?\}\}|\{%.*?%\})/g;
const SQL = new RegExp(
  `${JINJA.source}|(?<comment>--.*)|(?<string>'[^'\\n]*')|\\b(?<keyword>${KEYWORDS.join("|")})\\b`, "gi");

function highlighted(text, tokens) {
  const parts = [];
  let done = 0;
  for (const found of text.matchAll(tokens)) {
    const kind = Object.keys(found.groups).find((name) => found.groups[name]);
    parts.push(text.slice(done, found.index), html("span", { class: kind }, found[0]));
    done = found.index + found[0].length;
  }
  return [...parts, text.slice(done)];
}

function rowOf([name, number]) {
  const text = texts[number];
  return html("div", {}, html("dt", {}, name), html("dd", text.includes("\n") ? { class: "block" } : {}, text));
}

function sectionOf({ title, lines = [], rows, code, sql }) {
  return html("section", {},
    html("h3", {}, title),
    lines.map((line) => html("p", {}, line)),
    code !== undefined && html("pre", {}, highlighted(texts[code], sql ? SQL : JINJA)),
    rows && html("dl", {}, rows.map(rowOf)));
}

function linkSections(box, view, goTo) {
  const linked = new Map();
  const add = (verb, other) => linked.set(verb, (linked.get(verb) ?? new Set()).add(other));
  for (const { source, target, relation } of view.arrows) if (target === box) add(verbs[relation][1], source);
  for (const { source, target, relation } of view.arrows) if (source === box) add(verbs[relation][0], target);
  return [...linked].map(([verb, others]) =>
    html("section", {},
      html("h3", {}, verb[0].toUpperCase() + verb.slice(1)),
      [...others].map((other) => html("button", { class: "link", onclick: () => goTo(other) }, other.path))));
}

function showPanel(title, caption, content, onclick) {
  const panel = byId("panel");
  panel.replaceChildren(
    html("button", { id: "close", "aria-label": "Close", onclick }, "×"),
    html("h2", {}, title),
    html("small", {}, caption),
    html("div", {}, content));
  panel.hidden = false;
  panel.scrollTop = 0;
}
