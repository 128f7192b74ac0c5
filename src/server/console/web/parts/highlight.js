// Colours SQL.

import { h } from "../lib/dom.js";

const KEYWORDS = `after all alter and as asc begin between by call case clone commit copy create cross database declare
  delete desc describe distinct drop dynamic else end execute exists explain false from full function grant group
  having if ilike in inner insert into is join lateral left like limit list matched merge not null on or order outer
  over partition pipe procedure qualify refresh replace resume return returns right role rollback schema select set show
  stage stream suspend table task then to true truncate union update use using values view when where with`;
const IS_KEYWORD = new Set(KEYWORDS.split(/\s+/));

const TOKENS = new RegExp(
  [
    /(?<comment>(?:--|\/\/).*|\/\*[\s\S]*?(?:\*\/|$))/,
    /(?<string>'(?:[^'\\]|\\[\s\S])*'?)/,
    /(?<stage>(?:@|\b\w+:\/\/)[^\s;,()]*)/,
    /(?<number>\d[\d.]*)/,
    /"[^"]*"?|[\w$]+/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

/** Longer text is left plain, so that typing stays quick. */
const MAX_CHARS = 50_000;

/** @param {string} sql */
export function highlight(sql) {
  const pieces = new DocumentFragment();
  let copied = 0;
  for (const { 0: text, index, groups = {} } of sql.length > MAX_CHARS ? [] : sql.matchAll(TOKENS)) {
    const kind = IS_KEYWORD.has(text.toLowerCase()) ? "keyword" : Object.keys(groups).find((name) => groups[name]);
    if (kind === undefined) continue;
    pieces.append(sql.slice(copied, index), h("span", { class: `sql-${kind}` }, text));
    copied = index + text.length;
  }
  pieces.append(sql.slice(copied));
  return pieces;
}
