// Where the user is, kept after the `#` so that Back and bookmarks work.

/**
 * @param {string} view
 * @param {Record<string, string>} parameters
 */
export function link(view, parameters = {}) {
  const query = new URLSearchParams(parameters).toString();
  return `#${view}${query && `?${query}`}`;
}

export function currentRoute() {
  const [view = "", query] = location.hash.slice(1).split("?");
  return { view, parameters: new URLSearchParams(query) };
}
