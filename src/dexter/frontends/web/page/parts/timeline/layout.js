// Where each node of the timeline stands. Versions that fork at one step stand side by side.

const COLOURS = 6;

/**
 * A place is `{id, node, row, lane, colour, branch, isTip, isHere, bare}`. `bare` stands for a
 * branch with no commit of its own, which would otherwise have no column.
 */
export function layOut(timeline) {
  const named = new Map(timeline.branches.map((branch) => [branch.column, branch]));
  const places = new Map();
  const links = [];
  const add = (place, parents) => {
    const below = parents.map((commit) => places.get(commit)).filter(Boolean);
    place.height = Math.max(-1, ...below.map((each) => each.height)) + 1;
    place.parent = below[0];
    links.push(...below.map((from, n) => ({ from, to: place, merges: n > 0 })));
    places.set(place.id, place);
  };
  for (const node of timeline.nodes.toReversed()) {
    const branch = named.get(node.column);
    const isTip = branch?.commit === node.commit;
    add({ id: node.commit, node, column: node.column, branch, isTip }, node.parents);
  }
  for (const branch of timeline.branches.filter((b) => b.column == null && places.has(b.commit))) {
    const [id, { node }] = [`branch:${branch.name}`, places.get(branch.commit)];
    add({ id, node, column: id, branch, isTip: true, bare: true }, [branch.commit]);
  }
  const all = [...places.values()];
  const rows = all.reduce((most, place) => Math.max(most, place.height + 1), 0);
  for (const place of all) place.row = rows - 1 - place.height;
  const lanes = shareLanes(timeline, all, links);
  const here = lanes.find((lane) => lane.branch?.name === timeline.branch)?.tip ?? places.get(timeline.head);
  if (here) here.isHere = true;
  return { places, links, lanes, rows, here };
}

/** A branch has its own. Those that were merged and removed take turns in the rest. */
function shareLanes(timeline, all, links) {
  const columns = Map.groupBy(all.toSorted((a, b) => a.row - b.row), (place) => place.column);
  const lanes = timeline.branches.flatMap((branch) => {
    const places = columns.get(branch.column ?? `branch:${branch.name}`);
    return places ? [{ branch, places, tip: places[0], end: Infinity }] : [];
  });
  const tops = new Map();
  for (const { from, to } of links.filter((link) => link.merges)) {
    tops.set(from.column, Math.min(to.row, tops.get(from.column) ?? Infinity));
  }
  const loose = [...columns.values()].filter(([tip]) => !tip.branch);
  const top = ([tip]) => Math.min(tip.row, tops.get(tip.column) ?? Infinity);
  for (const places of loose.sort((a, b) => top(a) - top(b))) {
    let lane = lanes.find(({ end }) => end <= top(places));
    if (!lane) lanes.push((lane = { places: [], tip: places[0] }));
    lane.places = lane.places.concat(places);
    lane.end = (places.at(-1).parent ?? places.at(-1)).row;
  }
  lanes.forEach((lane, number) => {
    const isMuted = !lane.branch || lane.branch.name === timeline.main;
    lane.colour = isMuted ? "var(--muted)" : `var(--series-${(number + COLOURS - 1) % COLOURS})`;
    for (const place of lane.places) Object.assign(place, { lane: number, colour: lane.colour });
  });
  return lanes;
}

/** Where a key leads from a place, if anywhere. */
export function neighbour({ lanes }, place, key, page) {
  const own = lanes[place.lane].places;
  const at = own.indexOf(place);
  const nearest = (lane) =>
    lane?.places.reduce((a, b) => (Math.abs(b.row - place.row) < Math.abs(a.row - place.row) ? b : a));
  const moves = {
    ArrowUp: () => own[at - 1],
    ArrowDown: () => (place.parent?.lane === place.lane ? own[at + 1] : place.parent ?? own[at + 1]),
    ArrowLeft: () => nearest(lanes[place.lane - 1]),
    ArrowRight: () => nearest(lanes[place.lane + 1]),
    PageUp: () => own[Math.max(0, at - page)],
    PageDown: () => own[at + page] ?? own.at(-1),
    Home: () => own[0],
    End: () => own.at(-1),
  };
  return Object.hasOwn(moves, key) ? moves[key]() ?? place : null;
}
