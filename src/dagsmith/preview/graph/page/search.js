// Finding boxes by their names, operators, arguments and SQL.

const MOST_RESULTS = 40;
const foldedTexts = texts.map((text) => text.toLowerCase());

// Those that match by name come first.
function matches(query, among) {
  const wanted = query.trim().toLowerCase();
  if (!wanted) return [];
  const inText = foldedTexts.map((text) => text.includes(wanted));
  const byContent = (box) =>
    [box.caption, ...box.marks].some((text) => text.toLowerCase().includes(wanted)) ||
    (box.details ?? []).some(({ code, rows = [] }) => inText[code] || rows.some(([, number]) => inText[number]));
  const boxes = among.flatMap((view) => [...view.all.values()]);
  const named = boxes.filter((box) => box.path.toLowerCase().includes(wanted));
  const exact = named.filter((box) => [box.path, box.name].some((name) => name.toLowerCase() === wanted));
  return [...new Set([...exact, ...named, ...boxes.filter(byContent)])];
}

function listResults(found, current, goTo) {
  const resultOf = (box) =>
    html("button", { onclick: () => goTo(box), onmousedown: (event) => event.preventDefault() },
      box.path,
      html("small", {}, box.view === current ? box.caption : `in ${box.view.title} · ${box.caption}`));
  const count = `${found.length} ${found.length === 1 ? "match" : "matches"}`;
  byId("results").replaceChildren(html("small", {}, count), ...found.slice(0, MOST_RESULTS).map(resultOf));
  byId("results").hidden = !byId("search").value.trim();
}

byId("finder").addEventListener("keydown", (event) => {
  const stops = [byId("search"), ...byId("results").querySelectorAll("button")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step && !(event.key === "Enter" && event.target === stops[0])) return;
  event.preventDefault();
  if (step) stops[stops.indexOf(event.target) + step]?.focus();
  else stops[1]?.click();
});
