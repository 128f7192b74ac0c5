// One folder of a stage, which takes dropped files.

import { list, place } from "../api/stage.js";
import { h } from "../lib/dom.js";
import { bytes, counted, moment } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { link } from "../lib/route.js";
import { table } from "../parts/grid.js";
import { button, emptyState, failure, iconButton } from "../parts/widgets.js";
import { acceptDrops } from "./uploads.js";

/** @import { Item } from "../api/feed.js" */
/** @import { StagedFile } from "../api/stage.js" */
/** @import { App } from "../main.js" */

const HEADINGS = [{ name: "Name" }, { name: "Size", isNumeric: true }, { name: "Modified" }, { name: "Query" }];

/**
 * @param {Item} stage
 * @param {string} path
 */
export const folderLink = ({ fullName }, path) => link("stages", { name: fullName, path });

/**
 * @param {App} app
 * @param {Item} stage
 * @param {string} folder
 * @param {StagedFile[]} files
 */
function entriesOf({ draft }, stage, folder, files) {
  const groups = [...Map.groupBy(files, ({ path }) => path.slice(folder.length).match(/^[^/]*\/?/)?.[0] ?? "")];
  groups.sort(([a], [b]) => Number(b.endsWith("/")) - Number(a.endsWith("/")));
  return table("Files", HEADINGS, groups.length, (start, end) =>
    groups.slice(start, end).map(([name, members]) => {
      const size = bytes(members.reduce((sum, file) => sum + file.size, 0));
      const modified = moment(members.reduce((latest, file) => Math.max(latest, file.modified), 0));
      const columns = /\.(json|parquet|avro|orc|xml|ndjson|jsonl)\b/i.test(name) ? "$1" : "$1, $2, $3, $4, $5";
      const query = () => draft(`SELECT ${columns} FROM ${place(stage, folder + name)} LIMIT 100`);
      const label = name.endsWith("/")
        ? [
            icon("folder"),
            h("a", { href: folderLink(stage, folder + name) }, name),
            h("small", {}, counted(members.length, "file")),
          ]
        : [icon("file"), h("span", {}, name)];
      return [h("span", { class: "entry" }, ...label), size, modified, iconButton("code", `Query ${name}`, query)];
    }),
  );
}

/**
 * @param {App} app
 * @param {Item} stage
 * @param {string} folder Empty, or ending in a slash.
 */
export async function folderListing(app, stage, folder) {
  const entries = await list(app.account.watcher, stage, folder).then(
    (files) =>
      files.length > 0
        ? entriesOf(app, stage, folder, files)
        : emptyState("upload", "No files here", "Drop files here. A pipe with AUTO_INGEST loads them as they land."),
    failure,
  );
  const send = (/** @type {File[]} */ files) => app.uploads.add(stage, folder, files);
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  picker.addEventListener("change", () => {
    send([...(picker.files ?? [])]);
    picker.value = "";
  });
  const choose = button("Upload files", () => picker.click(), { symbol: "upload", primary: true });
  const bar = h("div", { class: "drop-bar" }, choose, picker, `or drop them here, into @${stage.name}/${folder}`);
  const listing = h("div", { class: "stack listing" }, bar, entries);
  acceptDrops(listing, send);
  return listing;
}
