// What is visible of a view, and where ELK puts it. ELK runs in a worker, so the page keeps responding.

const elk = new ELK({
  workerFactory: () =>
    new Worker(URL.createObjectURL(new Blob([byId("layout-worker").textContent], { type: "text/javascript" }))),
});

const LAYOUT = {
  "elk.algorithm": "layered",
  "elk.direction": "RIGHT",
  "elk.json.shapeCoords": "ROOT",
  "elk.json.edgeCoords": "ROOT",
  "elk.spacing.nodeNode": 22,
  "elk.spacing.componentComponent": 52,
  "elk.layered.spacing.nodeNodeBetweenLayers": 36,
  "elk.layered.spacing.edgeNodeBetweenLayers": 18,
  "elk.layered.nodePlacement.bk.fixedAlignment": "BALANCED",
  "elk.layered.thoroughness": 3,
};
const ALL_AT_ONCE = { "elk.hierarchyHandling": "INCLUDE_CHILDREN" };
const GROUP_BY_GROUP = { "elk.layered.considerModelOrder.strategy": "PREFER_NODES" };

const isOpen = (box) => box.children.length > 0 && !box.collapsed;

// The box itself, or the closed group that hides it.
const standIn = (box) => box.around.find((group) => group.collapsed) ?? box;

function visibleArrows(view) {
  const arrows = new Map();
  for (const arrow of view.arrows.filter(({ source, target }) => isShown(source) && isShown(target))) {
    const source = standIn(arrow.source), target = standIn(arrow.target);
    if (source === target && arrow.source !== arrow.target) continue;
    arrows.set([source.id, target.id, arrow.relation, arrow.label].join(" "), { ...arrow, source, target });
  }
  return [...arrows.values()];
}

// Lines share a trunk only in a pure fan, where that cannot suggest an edge that isn't there.
function edgesOf(arrows) {
  const outs = new Map(), ins = new Map();
  for (const { source, target } of arrows) {
    outs.set(source, (outs.get(source) ?? 0) + 1);
    ins.set(target, (ins.get(target) ?? 0) + 1);
  }
  return arrows.map(({ source, target, label, relation }, number) => {
    const isPlain = relation === "order" && source.parent === target.parent;
    const fansOut = isPlain && outs.get(source) > 1 && ins.get(target) === 1;
    const fansIn = isPlain && ins.get(target) > 1 && outs.get(source) === 1;
    const size = { width: widthOf(shortened(label), "11px") + 14, height: 18 };
    return {
      id: `e${number}`,
      sources: [source.id + (fansOut ? ":out" : "")],
      targets: [target.id + (fansIn ? ":in" : "")],
      labels: label ? [{ text: "-", ...size, layoutOptions: { "elk.edgeLabels.inline": true } }] : [],
    };
  });
}

function nodeOf(box, ends, options) {
  const ports = [`${box.id}:in`, `${box.id}:out`].filter((id) => ends.has(id)).map((id) => ({ id }));
  if (!isOpen(box)) return { id: box.id, ports, ...sizeOf(box) };
  return {
    id: box.id,
    ports,
    children: box.children.filter(isShown).map((child) => nodeOf(child, ends, options)),
    layoutOptions: { ...options, "elk.padding": `[top=42,left=16,bottom=16,right=${16 + overhang(box)}]` },
  };
}

// How much wider a group's heading is than the least that its content can be.
function overhang(group) {
  const widest = Math.max(...group.children.filter(isShown).map((child) => sizeOf(child).width));
  return Math.max(0, widthOf(shortened(group.name), NAME_FONT) + 24 - widest);
}

async function layOut(view) {
  const arrows = visibleArrows(view), edges = edgesOf(arrows);
  const ends = new Set(edges.flatMap((edge) => [...edge.sources, ...edge.targets]));
  // Group by group is quicker and packs better, but cannot route an edge through a border.
  const crosses = arrows.some(({ source, target }) => source.parent !== target.parent);
  const options = { ...LAYOUT, ...(crosses ? ALL_AT_ONCE : GROUP_BY_GROUP) };
  const children = view.boxes.filter(isShown).map((box) => nodeOf(box, ends, options));
  const root = await elk.layout({ id: "root", layoutOptions: options, children, edges });
  const flattened = (node) => [node, ...(node.children ?? []).flatMap(flattened)];
  const routes = new Map(root.edges.map((edge) => [edge.id, edge]));
  return {
    whole: { x: 0, y: 0, width: root.width, height: root.height },
    places: new Map(root.children.flatMap(flattened).map((node) => [view.all.get(node.id), node])),
    arrows: arrows.map((arrow, number) => ({ ...arrow, route: routes.get(`e${number}`) })),
  };
}
