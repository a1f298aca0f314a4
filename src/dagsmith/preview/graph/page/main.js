// The page's state, and what changes it.

const MOST_BOXES_OPEN = 60; // in a larger view the groups start closed
const state = { view: null, layout: null, shapes: new Map(), selected: null, turn: 0 };

function prepare(view) {
  view.all = new Map();
  const visit = (box, around) => {
    view.all.set(box.id, Object.assign(box, { view, around, parent: around.at(-1) }));
    for (const child of box.children) visit(child, [...around, box]);
  };
  for (const box of view.boxes) visit(box, []);
  view.groups = [...view.all.values()].filter((box) => box.children.length);
  for (const group of view.groups) group.collapsed = view.all.size > MOST_BOXES_OPEN;
  view.arrows = view.arrows.map(([source, target, label, relation]) => (
    { source: view.all.get(source), target: view.all.get(target), label, relation }));
}

// `aim` points the camera once the new layout is drawn. A layout that a later one has overtaken is dropped.
async function redraw(aim) {
  const turn = ++state.turn;
  byId("stage").ariaBusy = true;
  byId("status").textContent = "Arranging…";
  let problem = "";
  try {
    const layout = await layOut(state.view);
    if (turn !== state.turn) return;
    Object.assign(state, { layout, shapes: drawScene(layout) });
    emphasise();
    aim(layout);
  } catch (error) {
    problem = `This graph could not be arranged: ${error.message ?? error}`;
  }
  byId("status").textContent = problem;
  byId("stage").ariaBusy = false;
}

function emphasise() {
  const { view, selected, shapes } = state;
  const found = matches(byId("search").value, view === views[0] ? views : [view]);
  const shownAs = (box) => (box.view === view ? standIn(box) : view.boxes.find((dag) => views[dag.opens] === box.view));
  const marked = new Set(found.map(shownAs)), chosen = selected && standIn(selected);
  for (const [thing, shape] of shapes) {
    const isNear = Boolean(chosen) && [thing.source, thing.target].includes(chosen);
    shape.classList.toggle("found", marked.has(thing));
    shape.classList.toggle("selected", thing === chosen);
    shape.classList.toggle("near", isNear);
  }
  canvas.classList.toggle("searching", found.length > 0);
  listResults(found, view, goTo);
}

function select(box) {
  state.selected = box;
  byId("panel").hidden = true;
  if (box) {
    const inner = views[box.opens];
    const sections = (inner ?? box).details.map(sectionOf), links = linkSections(box, state.view, goTo);
    showPanel(box.path, (inner ? box.marks : [box.caption, ...box.marks]).join(" · "), [
      inner && html("button", { id: "open", onclick: () => enter(inner) }, "Open its tasks"),
      html("button", { id: "lineage", onclick: () => narrowTo(box) }, "Only its lineage"),
      ...sections, ...links,
    ], () => select(null));
  }
  refit();
  emphasise();
}

function setLineage(box) {
  const { view } = state;
  view.lineage = box && lineageOf(box);
  byId("caption").textContent = box ? `Only what comes before and after ${box.path}` : view.caption;
  byId("everything").hidden = !box;
}

// With no box, everything is shown again.
function narrowTo(box) {
  byId("search").value = ""; // a search would dim the others
  setLineage(box);
  redraw((layout) => (state.selected ? showBox(layout, standIn(state.selected)) : showFirst(layout)));
}

function show(view) {
  Object.assign(state, { view, layout: null, shapes: new Map() });
  byId("scene").replaceChildren();
  document.title = byId("title").textContent = view.title;
  setLineage(null);
  byId("back").hidden = view === views[0];
  byId("about").hidden = !view.details;
  byId("expand").hidden = byId("collapse").hidden = !view.groups.length;
  select(null);
}

function remember(view) {
  location.hash = view === views[0] ? "" : encodeURIComponent(view.title);
}

function enter(view) {
  show(view);
  remember(view);
  redraw(showFirst);
}

function goTo(box) {
  if (box.view !== state.view) {
    show(box.view);
    remember(box.view);
  }
  if (!isShown(box)) setLineage(null);
  const mustRedraw = byId("stage").ariaBusy === "true" || !state.layout?.places.has(box);
  for (const group of box.around) group.collapsed = false;
  document.activeElement.blur();
  select(box);
  const aim = (layout) => showBox(layout, box);
  if (mustRedraw) redraw(aim);
  else aim(state.layout);
}

// The group's corner stays where it was on the screen.
function toggle(group) {
  const before = state.layout.places.get(group);
  group.collapsed = !group.collapsed;
  redraw(({ places }) => {
    const after = places.get(standIn(group)), { x, y, scale } = camera;
    moveCamera({ x: x + (before.x - after.x) * scale, y: y + (before.y - after.y) * scale });
    bringIntoView(after);
    state.shapes.get(group)?.focus({ preventScroll: true });
  });
}

function setAllGroups(collapsed) {
  for (const group of state.view.groups) group.collapsed = collapsed;
  redraw(showFirst);
}

const boxAt = (event) => state.view.all.get(event.target.closest(".box")?.dataset.id);

function activate(box) {
  if (box?.children.length) toggle(box);
  else if (box?.opens) enter(views[box.opens]);
  else if (box) select(box);
}

// The panel may cover or move what the first click hit, so the second acts on that same box.
let clicked = null;
document.addEventListener("click", (event) => {
  if (event.detail === 2 && clicked) return activate(clicked);
  clicked = null;
  if (!canvas.contains(event.target) || drag?.moved) return;
  const box = boxAt(event);
  if (event.target.closest(".toggle")) return toggle(box);
  select((clicked = box ?? null));
  if (box && !isOpen(box)) bringIntoView(state.layout.places.get(box));
});
canvas.addEventListener("keydown", (event) => event.key === "Enter" && activate(boxAt(event)));
canvas.addEventListener("keyup", (event) => {
  if (event.key === "Tab" && boxAt(event)) bringIntoView(state.layout.places.get(boxAt(event)));
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    byId("search").value = "";
    select(null);
  } else if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").select();
  }
});
byId("search").addEventListener("input", emphasise);
byId("back").addEventListener("click", () => enter(views[0]));
byId("everything").addEventListener("click", () => narrowTo(null));
byId("expand").addEventListener("click", () => setAllGroups(false));
byId("collapse").addEventListener("click", () => setAllGroups(true));
byId("fit").addEventListener("click", () => state.layout && fit(state.layout.whole));
byId("about").addEventListener("click", () => {
  select(null);
  showPanel(state.view.title, "DAG", state.view.details.map(sectionOf), () => select(null));
  refit();
});

function followAddress() {
  const view = views.find((each) => `#${encodeURIComponent(each.title)}` === location.hash) ?? views[0];
  if (view === state.view) return;
  show(view);
  redraw(showFirst);
}

window.addEventListener("hashchange", followAddress);
views.forEach(prepare);
followAddress();
