// What comes before and after a box, at any distance.

const withContents = (box) => [box, ...box.children.flatMap(withContents)];

// An arrow at a group leads to all that is in it, and on from anything in it.
function reached(start, from, to) {
  const onward = new Map();
  for (const arrow of start.view.arrows) onward.set(arrow[from], [...(onward.get(arrow[from]) ?? []), arrow[to]]);
  const found = new Set(withContents(start));
  for (const box of found) {
    const next = [box, ...box.around].flatMap((end) => onward.get(end) ?? []);
    for (const each of next.flatMap(withContents)) found.add(each);
  }
  return found;
}

// With the groups that they stand in.
function lineageOf(box) {
  const boxes = [...reached(box, "source", "target"), ...reached(box, "target", "source")];
  return new Set(boxes.flatMap((each) => [each, ...each.around]));
}

const isShown = (box) => box.view.lineage?.has(box) ?? true;
