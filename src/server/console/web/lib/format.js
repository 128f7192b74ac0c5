// Numbers and times as people read them.

const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const MOMENT = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** @param {number} count */
export const whole = (count) => WHOLE.format(count);

/** @param {number} count */
export const compact = (count) => (count < 100_000 ? WHOLE : COMPACT).format(count);

/** @param {number} millis */
export const moment = (millis) => MOMENT.format(millis);

/**
 * @param {number} count
 * @param {string} noun
 * @param {(count: number) => string} spell
 */
export function counted(count, noun, spell = whole) {
  return `${spell(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, count)) / 3));
  return `${(count / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} seconds */
export function span(seconds) {
  if (seconds < 60) return `${Math.max(0, Math.floor(seconds))}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 86_400 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

/**
 * @param {number} then
 * @param {number} now
 */
export function ago(then, now) {
  return now - then < 60_000 ? "just now" : `${span((now - then) / 1000)} ago`;
}

/**
 * `LOAD_FAILED` as `Load failed`.
 * @param {string} constant
 */
export function words(constant) {
  const text = constant.replaceAll("_", " ").toLowerCase();
  return text.charAt(0).toUpperCase() + text.slice(1);
}
