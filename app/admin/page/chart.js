// Line charts of a pipeline's history.

/**
 * @typedef {object} Line
 * @property {number[]} times in milliseconds, ascending
 * @property {number[]} values negative where unknown
 * @property {"lag" | "rate"} colour
 */

const plotWidth = 1000;
const plotHeight = 100;
const shortestSpan = 60_000;

/** Where the pointer is across the charts, from 0 to 1. It outlives their redrawing. @type {number | undefined} */
let pointedAt;

/** @param {number | undefined} place */
function pointAt(place) {
  pointedAt = place;
  for (const plot of document.querySelectorAll(".plot svg")) plot.dispatchEvent(new Event("point"));
}

/** @type {(tag: string, attributes: Record<string, string>, ...children: Node[]) => Element} */
function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** Returns a round number that is no less than any value, and whose half is round too. @param {number[]} values */
function ceiling(values) {
  const most = Math.max(2, ...values);
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= most) ?? 10);
}

/** The same for seconds, in the unit that they are shown in. @param {number[]} values */
function durationCeiling(values) {
  const unit = [86400, 3600, 60].find((seconds) => Math.max(...values) > 2 * seconds) ?? 1;
  return unit * ceiling(values.map((seconds) => seconds / unit));
}

/** @param {number[]} times */
function timeSpan(times) {
  const to = times.at(-1) ?? Date.now();
  return { from: Math.min(times[0] ?? to, to - shortestSpan), to };
}

/** @type {(line: Line, top: number, classes: string, ...under: Node[]) => Element} */
function drawing({ times, values, colour }, top, classes, ...under) {
  const { from, to } = timeSpan(times);
  /** @type {string[][][]} */
  const runs = [[]];
  values.forEach((value, i) => {
    if (value < 0) runs.push([]);
    else runs[runs.length - 1].push([(plotWidth * (times[i] - from)) / (to - from), plotHeight * (1 - value / top)].map((n) => n.toFixed(1)));
  });
  let line = "", area = "";
  for (const run of runs.filter((points) => points.length > 0)) {
    line += `M${run.join("L")}`;
    area += `M${run[0][0]},${plotHeight}L${run.join("L")}V${plotHeight}Z`;
  }
  return shape("svg", { class: `${classes} ${colour}`, viewBox: `0 0 ${plotWidth} ${plotHeight}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    ...under, shape("path", { class: "area", d: area }), shape("path", { class: "line", d: line }));
}

/**
 * Keeps the peaks of about as many stretches as there is room for: lag rises and
 * falls with every batch, which would draw as a solid band.
 * @type {(line: Line, points: number) => Line}
 */
function thinned(line, points) {
  const { from, to } = timeSpan(line.times);
  // Stretches lie at fixed times, so that the line keeps its shape as it moves.
  const stretch = 1000 * Math.ceil((to - from) / points / 1000);
  /** @type {Map<number, number>} */
  const peaks = new Map();
  line.values.forEach((value, i) => {
    const at = Math.floor(line.times[i] / stretch);
    if (value >= line.values[peaks.get(at) ?? i]) peaks.set(at, i);
  });
  const kept = [...new Set([0, ...peaks.values(), line.times.length - 1])].filter((i) => i in line.times);
  return { ...line, times: kept.map((i) => line.times[i]), values: kept.map((i) => line.values[i]) };
}

/** The scale reaches at least to least, so that a trifle looks like one. @type {(line: Line, least?: number) => Element} */
const sparkline = (line, least = 0) => drawing(thinned(line, 40), ceiling([least, ...line.values]), "spark");

/**
 * A chart under its present value, or the value that is pointed at.
 * @param {string} title
 * @param {number} now negative if unknown
 * @param {Line} line
 * @param {(value: number) => string} format
 * @param {number} top
 */
function chart(title, now, line, format, top = ceiling(line.values)) {
  const { from, to } = timeSpan(line.times);
  const reading = element("p", "reading");
  const cursor = shape("path", { class: "cursor" });
  const grid = shape("path", { class: "grid", d: [0, plotHeight / 2, plotHeight].map((y) => `M0,${y}H${plotWidth}`).join("") });
  const plot = drawing(thinned(line, 120), top, "", grid, cursor);

  const read = () => {
    const time = from + (pointedAt ?? Infinity) * (to - from);
    const at = line.times.findIndex((sampled) => sampled >= time);
    const value = at < 0 ? now : line.values[at];
    reading.replaceChildren(value < 0 ? "unknown" : format(value), element("span", "soft", at >= 0 && `at ${clock(line.times[at])}`));
    cursor.setAttribute("d", at < 0 ? "" : `M${(plotWidth * (line.times[at] - from)) / (to - from)},0V${plotHeight}`);
  };
  read();
  plot.addEventListener("pointermove", (event) => {
    const box = plot.getBoundingClientRect();
    pointAt((/** @type {PointerEvent} */ (event).clientX - box.left) / box.width);
  });
  plot.addEventListener("pointerleave", () => pointAt(undefined));
  plot.addEventListener("point", read);

  /** @type {(classes: string, labels: string[]) => HTMLElement} */
  const axis = (classes, labels) => element("div", `${classes} soft`, ...labels.map((label) => element("span", "", label)));
  return element("figure", "", element("h3", "", title), reading,
    element("div", "plot", axis("scale", [format(top), format(top / 2), "0"]), plot, axis("times", [from, (from + to) / 2, to].map(clock))));
}

