// Line drawings on a grid of 16.

import { svg } from "./dom.js";

const PATHS = {
  stage: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.5h3l1-1.5H14",
  pipe: "M2 3v4M2 3.5h5a3 3 0 0 1 3 3v2a1 1 0 0 0 1 1h3M2 6.5h4a1 1 0 0 1 1 1v2a3 3 0 0 0 3 3h4M14 9v4",
  table: "M2 3h12v10H2zM2 6.5h12M6.5 6.5V13",
  view: "M1.5 8S4 3.5 8 3.5 14.5 8 14.5 8 12 12.5 8 12.5 1.5 8 1.5 8zM6 8a2 2 0 1 0 4 0 2 2 0 1 0-4 0",
  stream: "M2 4q2-2 4 0t4 0 4 0M2 8q2-2 4 0t4 0 4 0M2 12q2-2 4 0t4 0 4 0",
  task: "M2 8a6 6 0 1 0 12 0A6 6 0 1 0 2 8M8 4.5V8l2.5 1.5",
  dynamic: "M9 1.5L3.5 9H8l-1 5.5L12.5 7H8z",
  graph: "M1.5 6h4v4h-4zM10.5 2h4v4h-4zM10.5 10h4v4h-4zM5.5 8H8M10.5 4H8v8h2.5",
  chart: "M2 14h12M4 11V8M8 11V3M12 11V6",
  code: "M5.5 4.5L2 8l3.5 3.5M10.5 4.5L14 8l-3.5 3.5",
  file: "M4 2h5l3 3v9H4zM9 2v3h3",
  folder: "M2 3.5h4L7.5 5H14v8H2z",
  upload: "M8 10.5v-8M5 5.5l3-3 3 3M2.5 10.5v3h11v-3",
  download: "M8 2.5v8M5 7.5l3 3 3-3M2.5 10.5v3h11v-3",
  play: "M4.5 3v10L13 8z",
  stop: "M4 4h8v8H4z",
  refresh: "M13.5 8a5.5 5.5 0 1 1-1.8-4.1L13.5 5.5M13.5 2v3.5H10",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  alert: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.4v.1",
  check: "M3 8.5l3.5 3.5L13 4.5",
  theme: "M13.5 9.5A6 6 0 1 1 6.5 2.5a5 5 0 0 0 7 7z",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
