// Elements and numbers as text. The page's scripts are joined into one module, this one first.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

/**
 * Makes an element. Strings become text nodes, so nothing from the daemon is parsed as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, classes, ...children) {
  const node = document.createElement(tag);
  if (classes) node.className = classes;
  node.append(...present(children));
  return node;
}

/** @type {(children: Child[]) => (Node | string)[]} */
const present = (children) => children.flatMap((child) => (child ? [child] : []));

/** @param {string} id */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Replaces the content of a part of the page, unless it reads the same.
 * @param {string} id
 * @param {...Child} children
 */
function showIfChanged(id, ...children) {
  if (element("div", "", ...children).textContent !== part(id).textContent) part(id).replaceChildren(...present(children));
}

/** A sign for each tone, for those who cannot tell the colours apart. */
const signs = { good: "●", warn: "▲", bad: "✕", plain: "○" };

/** @type {(tone: Tone, text: string) => HTMLElement} */
const badge = (tone, text) => element("span", `badge ${tone}`, `${signs[tone]} ${text}`);

/** @type {(tone: Tone, summary: string, detail?: string) => HTMLElement} */
const note = (tone, summary, detail) =>
  element("div", `note ${tone}`, element("strong", "", `${signs[tone]} ${summary}`), detail && element("p", "mono", detail));

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
const count = (n) => compact.format(n);

/** @type {(n: number, noun: string) => string} */
const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} share */
const percent = (share) => `${(share * 100).toFixed(1)}%`;

/** @param {number} bytes */
const mebibytes = (bytes) => `${Math.round(bytes / 2 ** 20).toLocaleString("en")} MiB`;

/** @param {number} seconds */
function duration(seconds) {
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 2 * 3600) return `${Math.round(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${Number((seconds / 3600).toFixed(1))} h`;
  return `${Math.round(seconds / 86400)} days`;
}

/** @param {number} milliseconds since 1970 */
const clock = (milliseconds) => new Date(milliseconds).toLocaleTimeString("en-GB");

