// Draws the graph, and keeps it up to date without drawing it again.

import { fill, h, svg } from "../lib/dom.js";
import { Card } from "./card.js";
import { CARD, layOut } from "./layout.js";
import { Viewport } from "./viewport.js";

/** @import { Item } from "../api/feed.js" */
/** @import { Path, Point } from "./layout.js" */

const FLOW_MILLIS = 2500;
const ARROW = 5;
/** @type {Record<string, Point>} */
const DIRECTIONS = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

/** @param {Path} path */
function drawPath({ points, runsBack }) {
  // A link that runs back is set lower, so that it does not lie on one that runs forward.
  const drop = runsBack ? CARD.height / 4 : 0;
  const hops = points.slice(1).map((to, at) => {
    const from = points[at] ?? to;
    const [start, end] = [from.x + CARD.width, to.x];
    const [middle, y1, y2] = [
      (start + end) / 2,
      from.y + (at === 0 ? drop : 0),
      to.y + (at === points.length - 2 ? drop : 0),
    ];
    return `${at ? "L" : "M"}${start} ${y1}C${middle} ${y1} ${middle} ${y2} ${end - ARROW} ${y2}`;
  });
  const tip = (runsBack ? points[0] : points.at(-1)) ?? { x: 0, y: 0 };
  const back = runsBack ? ARROW + 1 : -ARROW - 1;
  const arrow = `M${tip.x + (runsBack ? CARD.width : 0)} ${tip.y + drop}l${back} -4v8z`;
  return svg("g", { class: "edge" }, svg("path", { d: hops.join("") }), svg("path", { class: "tip", d: arrow }));
}

export class Canvas {
  viewport = new Viewport();
  /** @type {Map<number, Card>} */
  cards = new Map();
  /** @type {Map<number, Point>} */
  places = new Map();
  /** @type {(Path & { element: SVGElement })[]} */
  edges = [];
  shape = "";
  /** @type {Card | undefined} The one stop that the Tab key makes in the graph. */
  entrance;

  /** @param {import("../stages/uploads.js").Uploads} uploads */
  constructor(uploads) {
    this.uploads = uploads;
    this.viewport.world.addEventListener("keydown", (event) => this.move(event));
  }

  /**
   * @param {Item[]} items
   * @param {number} now
   * @param {Item | undefined} selected
   */
  update(items, now, selected) {
    const shape = JSON.stringify(items.map(({ id, inputs }) => [id, inputs]));
    if (shape !== this.shape) this.arrange(items);
    this.shape = shape;
    const reached = new Set(items.filter((item) => this.cards.get(item.id)?.update(item, now)).map(({ id }) => id));
    for (const [id, { element }] of this.cards) {
      element.classList.toggle("selected", id === selected?.id);
      if (reached.has(id)) element.animate([{ boxShadow: "0 0 0 6px #22b8cf66", offset: 0 }], FLOW_MILLIS);
    }
    for (const { from, to, element } of this.edges) {
      element.classList.toggle("selected", from === selected?.id || to === selected?.id);
      if (!reached.has(to)) continue;
      element.classList.add("flowing");
      setTimeout(() => element.classList.remove("flowing"), FLOW_MILLIS);
    }
  }

  /** @param {Item[]} items */
  arrange(items) {
    const [layout, focused] = [layOut(items), document.activeElement];
    this.cards = new Map(items.map((item) => [item.id, this.cards.get(item.id) ?? new Card(item, this.uploads)]));
    this.places = layout.places;
    this.edges = layout.paths.map((path) => ({ ...path, element: drawPath(path) }));
    const cards = [...layout.places].flatMap(([id, { x, y }]) => {
      const card = this.cards.get(id);
      const box = { left: x, top: y - CARD.height / 2, ...CARD };
      for (const [name, pixels] of Object.entries(box)) card?.element.style.setProperty(name, `${pixels}px`);
      return card ?? [];
    });
    const heading = layout.looseTop !== undefined && h("h2", {}, "Not linked to anything");
    if (heading) heading.style.top = `${layout.looseTop}px`;
    const lines = svg("svg", { "aria-hidden": "true" }, ...this.edges.map((edge) => edge.element));
    fill(this.viewport.world, lines, heading, ...cards.map((card) => card.element));
    this.viewport.resize(layout);
    this.enterAt(cards.find((card) => card === this.entrance) ?? cards[0]);
    if (focused === this.entrance?.element) this.entrance.element.focus();
  }

  /** @param {Card | undefined} card */
  enterAt(card) {
    this.entrance?.element.setAttribute("tabindex", "-1");
    card?.element.setAttribute("tabindex", "0");
    this.entrance = card;
  }

  /** @param {number} id */
  reveal(id) {
    const card = this.cards.get(id);
    if (card) this.enterAt(card);
    card?.element.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /**
   * An arrow key goes to the nearest card that way, and sideways prefers one that is linked.
   * @param {KeyboardEvent} event
   */
  move(event) {
    const direction = DIRECTIONS[event.key];
    const here = [...this.cards.values()].find((card) => card.element === event.target)?.item;
    const origin = here && this.places.get(here.id);
    if (!direction || !origin || event.altKey) return;
    event.preventDefault();
    const candidates = [...this.places].flatMap(([id, place]) => {
      const [x, y] = [place.x - origin.x, place.y - origin.y];
      const [ahead, aside] = [x * direction.x + y * direction.y, Math.abs(x * direction.y + y * direction.x)];
      const isLinked = here.inputs.includes(id) || this.cards.get(id)?.item.inputs.includes(here.id);
      return ahead > 1 ? { id, distance: (ahead + 4 * aside) / (isLinked && direction.x ? 1000 : 1) } : [];
    });
    const [nearest] = candidates.sort((a, b) => a.distance - b.distance);
    if (!nearest) return;
    this.reveal(nearest.id);
    this.entrance?.element.focus();
  }
}
