// Signs in, then builds the views.

import { Account } from "./api/account.js";
import { Feed } from "./api/feed.js";
import { graphView } from "./graph/view.js";
import { loadsView } from "./loads/view.js";
import { askForLogin } from "./parts/login.js";
import { shell } from "./parts/shell.js";
import { applyTheme } from "./parts/theme.js";
import { Uploads } from "./stages/uploads.js";
import { stagesView } from "./stages/view.js";
import { worksheetView } from "./worksheet/view.js";

/**
 * What the views share.
 * @typedef {object} App
 * @property {Account} account
 * @property {Feed} feed
 * @property {Uploads} uploads
 * @property {(sql: string) => void} draft Puts SQL in the worksheet, and does not run it.
 */

applyTheme();
const account = Account.restore() ?? (await Account.asGuest()) ?? (await askForLogin());
const feed = new Feed(account.watcher);
const worksheet = worksheetView(account, feed);
/** @type {App} */
const app = { account, feed, uploads: new Uploads(account.watcher), draft: worksheet.draft };
shell(app, [graphView(app), loadsView(app), stagesView(app), worksheet]);
feed.start();
