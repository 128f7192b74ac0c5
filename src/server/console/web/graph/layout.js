// Places a directed graph in columns, with data flowing from left to right.
//
// Each connected part is laid out by itself, below the one before. A node's column is its longest path from a source.
// A link that skips columns gets a waypoint in each, so that it passes between nodes and not behind them. Then the
// columns are swept both ways, each node moving as near to its neighbours' height as the others in its column allow.
// A small part is tried from several starts, and keeps the one with the fewest crossings.

/** @typedef {{ x: number, y: number }} Point */
/** @typedef {{ id: number, inputs: number[] }} Linked */
/** @typedef {Point & { column: number, height: number, before: Spot[], after: Spot[] }} Spot Its y is its middle. */
/** @typedef {{ from: number, to: number, points: Point[], runsBack: boolean }} Path Its points go left to right. */

export const CARD = { width: 172, height: 88 };
const GAP = { x: 40, y: 20, part: 44 };
const PITCH = CARD.width + GAP.x;
const SWEEPS = 15;
const ATTEMPTS = 16;
const MAX_RETRIED_SPOTS = 100;
const LEAST_WEIGHT = 0.001;
const MIN_LOOSE_COLUMNS = 6;
/** Room for the heading above the nodes that have no links. */
const HEADING_HEIGHT = 32;

/**
 * @param {number} column
 * @param {number} height
 * @returns {Spot}
 */
const spot = (column, height) => ({ x: column * PITCH, y: 0, column, height, before: [], after: [] });

/**
 * @template {Linked} N
 * @param {N[]} nodes
 * @returns {{ inputsOf: (node: N) => N[], outputsOf: (node: N) => N[] }}
 */
export function neighbours(nodes) {
  const byId = new Map(nodes.map((node) => [node.id, { node, outputs: /** @type {N[]} */ ([]) }]));
  for (const node of nodes) for (const input of node.inputs) byId.get(input)?.outputs.push(node);
  return {
    inputsOf: (node) => node.inputs.flatMap((id) => byId.get(id)?.node ?? []),
    outputsOf: (node) => byId.get(node.id)?.outputs ?? [],
  };
}

/**
 * The starts, and all that `next` leads to from them.
 * @template N
 * @param {N[]} starts
 * @param {(node: N) => N[]} next
 */
export function reachable(starts, next) {
  const found = new Set(starts);
  for (const node of found) for (const other of next(node)) found.add(other);
  return found;
}

/**
 * Each node before those that it feeds, except where that would close a cycle.
 * @param {Linked[]} part
 * @param {ReturnType<typeof neighbours<Linked>>} links
 */
function inFlowOrder(part, { inputsOf, outputsOf }) {
  const [seen, finished] = [new Set(), /** @type {Linked[]} */ ([])];
  /** @param {Linked} node */
  function visit(node) {
    if (seen.has(node)) return;
    seen.add(node);
    outputsOf(node).toReversed().forEach(visit);
    finished.push(node);
  }
  [...part.filter((node) => inputsOf(node).length === 0).reverse(), ...part].forEach(visit);
  return finished.reverse();
}

/**
 * Moves a column's spots to the nearest heights at which none overlaps the next, by pooling those that would.
 * @param {Spot[]} column
 * @param {(one: Spot) => number} weightOf How much each insists on its height.
 */
function spread(column, weightOf) {
  /** @type {{ spots: Spot[], height: number, top: number, weight: number }[]} */
  const pools = [];
  for (const one of column.sort((a, b) => a.y - b.y)) {
    let pool = { spots: [one], height: one.height + GAP.y, top: one.y - one.height / 2, weight: weightOf(one) };
    for (let above = pools.at(-1); above && above.top + above.height > pool.top; above = pools.at(-1)) {
      pools.pop();
      const weight = above.weight + pool.weight;
      const top = (above.top * above.weight + (pool.top - above.height) * pool.weight) / weight;
      pool = { spots: above.spots.concat(pool.spots), height: above.height + pool.height, top, weight };
    }
    pools.push(pool);
  }
  for (let { spots, top } of pools) {
    for (const one of spots) {
      one.y = top + one.height / 2;
      top += one.height + GAP.y;
    }
  }
}

/**
 * @param {Spot[][]} columns
 * @param {boolean} goesRight
 */
function sweep(columns, goesRight) {
  /** @param {Spot} one */
  const passed = (one) => (goesRight ? one.before : one.after);
  for (const column of goesRight ? columns : columns.toReversed()) {
    for (const one of column) {
      const guides = passed(one).length > 0 ? passed(one) : [...one.before, ...one.after];
      one.y = guides.reduce((sum, guide) => sum + guide.y, 0) / guides.length;
    }
    spread(column, (one) => (passed(one).length > 0 ? 1 : LEAST_WEIGHT));
  }
}

/** @param {Spot[]} column */
function crossingsAfter(column) {
  const hops = column.flatMap((from) => from.after.map((to) => ({ from: from.y, to: to.y })));
  return hops.reduce((sum, a) => sum + hops.filter((b) => a.from < b.from && a.to > b.to).length, 0);
}

/** @param {Spot[]} spots */
function settle(spots) {
  const columns = [...Map.groupBy(spots, (one) => one.column)].sort(([a], [b]) => a - b).map(([, column]) => column);
  const attempts = spots.length > MAX_RETRIED_SPOTS ? 1 : ATTEMPTS;
  let best = { crossings: Infinity, heights: [0] };
  for (let attempt = 0; attempt < attempts && best.crossings > 0; attempt++) {
    // This shuffles the first order, and yet is the same every time.
    for (const [at, one] of spots.entries()) one.y = Math.sin(attempt * (at + 1) ** 2);
    for (let left = SWEEPS; left > 0; left--) sweep(columns, left % 2 === 1);
    const crossings = attempts > 1 ? columns.reduce((sum, column) => sum + crossingsAfter(column), 0) : 0;
    if (crossings < best.crossings) best = { crossings, heights: spots.map((one) => one.y) };
  }
  for (const [at, one] of spots.entries()) one.y = best.heights[at] ?? 0;
}

/**
 * @param {Linked[]} part
 * @param {ReturnType<typeof neighbours<Linked>>} links
 */
function columnsOf(part, links) {
  const [order, columns] = [inFlowOrder(part, links), /** @type {Map<Linked, number>} */ (new Map())];
  /** @param {Linked} node */
  const around = (node) => [...links.inputsOf(node), ...links.outputsOf(node)].flatMap((it) => columns.get(it) ?? []);
  for (const node of order) columns.set(node, Math.max(-1, ...around(node)) + 1);
  // A branch that joins late starts late.
  for (const node of order.toReversed()) {
    const later = around(node).filter((column) => column > (columns.get(node) ?? 0));
    if (later.length > 0 && later.length >= links.inputsOf(node).length) columns.set(node, Math.min(...later) - 1);
  }
  return columns;
}

/**
 * @param {Linked[]} part
 * @param {ReturnType<typeof neighbours<Linked>>} links
 */
function layOutPart(part, links) {
  const cards = new Map([...columnsOf(part, links)].map(([node, column]) => [node.id, spot(column, CARD.height)]));
  const [spots, paths] = [[...cards.values()], /** @type {Path[]} */ ([])];
  for (const { id: to, inputs } of part) {
    for (const from of inputs) {
      const [source, target] = [cards.get(from), cards.get(to)];
      if (!source || !target) continue;
      const runsBack = source.column > target.column;
      const [left, right] = runsBack ? [target, source] : [source, target];
      const waypoints = Array.from({ length: right.column - left.column - 1 }, (_, at) =>
        spot(left.column + 1 + at, 0),
      );
      const points = [left, ...waypoints, right];
      points.reduce((previous, point) => {
        previous.after.push(point);
        point.before.push(previous);
        return point;
      });
      spots.push(...waypoints);
      paths.push({ from, to, points, runsBack });
    }
  }
  settle(spots);
  return { cards, spots, paths };
}

/** @param {Linked[]} nodes Inputs that are not among them are ignored. */
export function layOut(nodes) {
  const links = neighbours(nodes);
  /** @type {Map<number, Point>} The middle of each card's left side. */
  const places = new Map();
  const [paths, loose] = [/** @type {Path[][]} */ ([]), /** @type {Linked[]} */ ([])];
  let [width, top] = [0, 0];
  for (const node of nodes) {
    if (places.has(node.id)) continue;
    const members = [...reachable([node], (it) => [...links.inputsOf(it), ...links.outputsOf(it)])];
    if (members.length === 1) {
      loose.push(node);
      continue;
    }
    const part = layOutPart(members, links);
    const shift = top - part.spots.reduce((least, one) => Math.min(least, one.y - one.height / 2), Infinity);
    for (const one of part.spots) {
      one.y += shift;
      top = Math.max(top, one.y + one.height / 2 + GAP.part);
      width = Math.max(width, one.x + CARD.width);
    }
    for (const [id, card] of part.cards) places.set(id, card);
    paths.push(part.paths);
  }
  const looseTop = loose.length > 0 && places.size > 0 ? top : undefined;
  const first = top + (looseTop === undefined ? 0 : HEADING_HEIGHT) + CARD.height / 2;
  const perRow = Math.max(MIN_LOOSE_COLUMNS, Math.ceil(width / PITCH));
  for (const [at, { id }] of loose.entries()) {
    const place = { x: (at % perRow) * PITCH, y: first + Math.floor(at / perRow) * (CARD.height + GAP.y) };
    places.set(id, place);
    [width, top] = [Math.max(width, place.x + CARD.width), place.y + CARD.height / 2 + GAP.part];
  }
  return { places, paths: paths.flat(), width, height: Math.max(0, top - GAP.part), looseTop };
}
