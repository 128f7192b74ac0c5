// A surface that can be scrolled, dragged and zoomed.

import { h } from "../lib/dom.js";

const MARGIN = 32;
const ZOOM = { least: 0.15, most: 1.6, leastReadable: 0.7 };

export class Viewport {
  world = h("div", { class: "world" });
  sheet = h("div", { class: "sheet" }, this.world);
  element = h("div", { class: "viewport", tabindex: -1 }, this.sheet);
  size = { width: 0, height: 0 };
  zoom = 1;
  /** Until the user zooms, it follows the width of the window. */
  isAutomatic = true;

  constructor() {
    const { element } = this;
    new ResizeObserver(() => this.apply()).observe(element);
    element.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoomBy(Math.exp(-Math.max(-20, Math.min(20, event.deltaY)) / 120));
    });
    element.addEventListener("pointerdown", ({ target, pointerId, pointerType, button }) => {
      const isOnCard = target instanceof Element && target.closest("a");
      if (pointerType === "mouse" && button === 0 && !isOnCard) element.setPointerCapture(pointerId);
    });
    element.addEventListener("pointermove", ({ pointerId, pointerType, movementX, movementY }) => {
      if (pointerType === "mouse" && element.hasPointerCapture(pointerId)) element.scrollBy(-movementX, -movementY);
    });
  }

  /** @param {{ width: number, height: number }} size */
  resize({ width, height }) {
    this.size = { width: width + 2 * MARGIN, height: height + 2 * MARGIN };
    this.apply();
  }

  /**
   * Keeps the middle where it is.
   * @param {number} factor
   */
  zoomBy(factor) {
    const { element, zoom: before } = this;
    const [x, y] = [element.clientWidth / 2, element.clientHeight / 2];
    const [left, top] = [element.scrollLeft + x, element.scrollTop + y];
    this.zoom = Math.max(ZOOM.least, Math.min(ZOOM.most, before * factor));
    this.isAutomatic = false;
    this.apply();
    element.scrollTo((left * this.zoom) / before - x, (top * this.zoom) / before - y);
  }

  fit() {
    const { offsetWidth, offsetHeight } = this.element;
    this.zoomBy(Math.min(1, offsetWidth / this.size.width, offsetHeight / this.size.height) / this.zoom);
  }

  apply() {
    const { width, height } = this.size;
    if (this.isAutomatic) this.zoom = Math.max(ZOOM.leastReadable, Math.min(1, this.element.clientWidth / width || 1));
    this.world.style.transform = `scale(${this.zoom}) translate(${MARGIN}px, ${MARGIN}px)`;
    this.sheet.style.width = `${Math.floor(width * this.zoom)}px`;
    this.sheet.style.height = `${Math.floor(height * this.zoom)}px`;
  }
}
