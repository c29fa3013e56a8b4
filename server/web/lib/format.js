// Values as people read them.

const wholeNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const shortNumbers = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
let clockOffset = 0;

/** @param {number | undefined} number */
export function count(number) {
  return wholeNumbers.format(number ?? 0);
}

/** @param {number} number */
export function short(number) {
  return shortNumbers.format(number);
}

/** @param {string} noun */
export function plural(noun) {
  return `${noun.replace(/y$/, "ie")}s`;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${count(number)} ${number === 1 ? noun : plural(noun)}`;
}

/** @param {number | undefined} perSecond */
export function rate(perSecond = 0) {
  return `${perSecond > 0 && perSecond < 10 ? perSecond.toFixed(1) : count(perSecond)}/s`;
}

/** @param {number | undefined} bytes */
export function size(bytes = 0) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${(bytes / 1024 ** power).toFixed(power > 0 ? 1 : 0)} ${units[power]}`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours >= 24) return `${count(Math.floor(hours / 24))}d ${hours % 24}h`;
  if (hours > 0) return `${hours}h ${minutes % 60}m`;
  return minutes > 0 ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

/**
 * Times are told by the broker's clock, which a test may have advanced.
 * @param {number} now
 */
export function setClock(now) {
  clockOffset = now - Date.now();
}

export function brokerTime() {
  return Date.now() + clockOffset;
}

/**
 * @param {number} time Milliseconds since 1970.
 * @param {boolean} [withSeconds]
 */
export function timeOfDay(time, withSeconds) {
  return new Date(time).toLocaleTimeString("sv", { timeStyle: withSeconds ? "medium" : "short" });
}

/** @param {number} time Milliseconds since 1970. */
export function relative(time) {
  const ahead = time - brokerTime();
  return ahead >= 1000 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

/** @param {number} time Milliseconds since 1970. */
export function moment(time) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return String(time);
  return `${date.toLocaleString("sv", { timeZoneName: "short" })} (${relative(time)})`;
}

/**
 * Spells out the characters that are invisible or that would reorder the text around them.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(
    /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/**
 * The same for text of several lines.
 * @param {string} text
 */
export function visibleLines(text) {
  return text.replace(/[^\t\n\r]+/g, visible);
}

/** @param {string} base64 */
export function hexDump(base64) {
  const bytes = atob(base64);
  const lines = [];
  for (let offset = 0; offset < bytes.length; offset += 16) {
    const row = bytes.slice(offset, offset + 16);
    const hex = [...row].map((byte) => byte.charCodeAt(0).toString(16).padStart(2, "0")).join(" ");
    const text = row.replace(/[^ -~]/g, ".");
    lines.push(`${offset.toString(16).padStart(6, "0")}  ${hex.padEnd(47)}  ${text}`);
  }
  return lines.join("\n");
}

/**
 * A header's or an argument's value on one line.
 * @param {unknown} value
 */
export function plain(value) {
  return visible(typeof value === "string" ? value : JSON.stringify(value));
}
