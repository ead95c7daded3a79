// Shows /status and /history, and keeps them fresh.

/**
 * @typedef {{address: string, role: string, datacenter?: string, writer: boolean, healthy: boolean, fault?: string}} Replica
 * @typedef {{shard: number, copies: number, degraded?: string, waiting?: string, fallback: boolean, replicas: Replica[]}} Shard
 * @typedef {{shard: number, got: number, due: number}} Share
 * @typedef {{time: number[], lag: number[], lag_seconds: number[], records_per_second: number[]}} Series
 * @typedef {{tone: Tone, summary: string, detail?: string}} Finding
 *
 * @typedef {object} Pipeline
 * @property {string} name
 * @property {string} table
 * @property {"starting" | "running" | "waiting" | "stopped"} state
 * @property {string} [error]
 * @property {string} [notice]
 * @property {{summary: string, detail: string}[]} [holdups]
 * @property {number} lag
 * @property {number} lag_seconds
 * @property {string} [lag_measured_at]
 * @property {number} records_per_second
 * @property {number} writing_share
 * @property {number} dead_letters
 * @property {number} skew
 * @property {Share[]} spread
 * @property {object[] | null} partitions
 * @property {Shard[] | null} shards
 *
 * @typedef {object} Status
 * @property {string} version
 * @property {string} [datacenter]
 * @property {string} started_at
 * @property {boolean} draining
 * @property {number} [memory_used_bytes]
 * @property {number} memory_limit_bytes
 * @property {string} [reload_error]
 * @property {Pipeline[]} pipelines
 */

const refreshInterval = 2000;
const answerTimeout = 5000;
/** The history is much the larger document. */
const refreshesForHistory = 3;
/** @type {Tone[]} */
const worstFirst = ["bad", "warn", "plain", "good"];

/** @type {Status | undefined} */
let latest;
/** @type {Map<string, Series>} */
let histories = new Map();
let answeredAt = 0;

/** Says in plain words what is wrong with a pipeline, the worst first. @type {(p: Pipeline) => Finding[]} */
function findings(p) {
  /** @type {Finding[]} */
  const found = (p.holdups ?? []).map((holdup) => ({ tone: "bad", ...holdup }));
  if (p.error) found.push({ tone: "bad", summary: "The pipeline has stopped. Mend the cause, and reload.", detail: p.error });
  for (const s of (p.shards ?? []).filter((shard) => !shard.waiting)) {
    const faults = s.replicas.filter((r) => !r.healthy).map((r) => `${r.address}: ${r.fault}`).join("\n");
    const words = [];
    if (s.fallback) words.push(`has fallen back to ${s.replicas.find((r) => r.writer)?.address}`);
    else if (faults) words.push("has a replica down");
    if (s.degraded) words.push("keeps new rows on one copy only");
    if (words.length > 0) found.push({ tone: "warn", summary: `Shard ${s.shard} ${words.join(", and ")}.`, detail: faults || s.degraded });
  }
  if (p.notice) found.push({ tone: "warn", summary: "The cluster differs from what the pipeline goes by.", detail: p.notice });
  return found;
}

/** @type {(p: Pipeline) => Tone} */
const toneOf = (p) => findings(p)[0]?.tone ?? (p.state === "running" ? "good" : "plain");

/** @type {(p: Pipeline) => {seconds: Line, records: Line, rate: Line}} */
function linesOf(p) {
  const series = histories.get(p.name) ?? { time: [], lag: [], lag_seconds: [], records_per_second: [] };
  return {
    seconds: { times: series.time, values: series.lag_seconds, colour: "lag" },
    records: { times: series.time, values: series.lag, colour: "lag" },
    rate: { times: series.time, values: series.records_per_second, colour: "rate" },
  };
}

/** @type {(classes: string, headings: [string, string][], rows: HTMLElement[]) => HTMLElement} */
const table = (classes, headings, rows) => element("table", classes,
  element("thead", "", element("tr", "", ...headings.map(([text, style]) => element("th", style, text)))), element("tbody", "", ...rows));

/** @param {Pipeline} p */
const anchorOf = (p) => `#${encodeURIComponent(p.name)}`;

/** @type {(p: Pipeline, chosen: boolean) => HTMLElement} */
function overviewRow(p, chosen) {
  const lines = linesOf(p), found = findings(p);
  const link = element("a", "", p.name);
  link.href = anchorOf(p);
  const row = element("tr", chosen ? "chosen" : "",
    element("td", "", link),
    element("td", "", badge(toneOf(p), p.state)),
    element("td", "number", p.lag_measured_at ? duration(p.lag_seconds) : "unknown"),
    element("td", "trend", sparkline(lines.seconds, 30)),
    element("td", "number", count(p.records_per_second)),
    element("td", "trend", sparkline(lines.rate)),
    element("td", "wraps", found[0]?.summary, found.length > 1 && element("span", "soft", ` And ${found.length - 1} more.`)));
  row.addEventListener("click", () => {
    location.hash = anchorOf(p);
    part("detail").scrollIntoView({ block: "nearest" });
  });
  return row;
}

/** @type {(pipelines: Pipeline[], chosen: Pipeline) => HTMLElement} */
const overview = (pipelines, chosen) => element("section", "card scrolls", table("overview",
  [["Pipeline", ""], ["State", ""], ["Lag", "number"], ["", "trend"], ["Records/s", "number"], ["", "trend"], ["Needs a look", ""]],
  pipelines.map((p) => overviewRow(p, p === chosen))));

/** @type {(r: Replica, s: Shard) => HTMLElement} */
function replicaTile(r, s) {
  /** @type {[Tone, string]} */
  const [tone, state] = !r.healthy ? ["bad", "down"] : !r.writer ? ["plain", "standby"] : s.fallback ? ["warn", "writer"] : ["good", "writer"];
  const tile = element("div", `replica ${tone}`, element("p", "mono", r.address),
    element("p", "", element("span", "soft", present([`${r.role} role`, r.datacenter]).join(" · ")), element("strong", "", `${signs[tone]} ${state}`)));
  if (r.fault) tile.title = r.fault;
  return tile;
}

/** @type {(share: Share, widest: number) => HTMLElement} */
function shareBar(share, widest) {
  const got = element("div", "got"), due = element("div", "due");
  got.style.width = percent(share.got / widest);
  due.style.left = percent(share.due / widest);
  due.title = `${percent(share.due)} by weight`;
  return element("div", "share", element("div", "bar", got, due), element("span", "", percent(share.got)));
}

/** @type {(p: Pipeline, shards: Shard[]) => HTMLElement} */
function shardGrid(p, shards) {
  const widest = 1.1 * Math.max(...p.spread.flatMap((share) => [share.got, share.due]));
  const rows = shards.map((s, i) => element("tr", "",
    element("td", "", element("strong", "", String(s.shard)), s.waiting ? badge("bad", "waiting") : s.fallback && badge("warn", "fallback")),
    element("td", "", shareBar(p.spread[i], widest)),
    element("td", "", s.degraded ? badge("warn", "1 of 2") : String(s.copies || "–")),
    element("td", "", element("div", "replicas", ...s.replicas.map((r) => replicaTile(r, s))))));
  return element("div", "scrolls",
    table("shards", [["Shard", ""], ["Share of rows", ""], ["Copies", ""], ["Replicas, preferred first", ""]], rows),
    element("p", "legend soft", "The tick marks a shard’s share by weight. A standby has no known fault; it is not probed until it is needed."));
}

/** @param {Pipeline} p */
function detail(p) {
  const lines = linesOf(p), known = Boolean(p.lag_measured_at), shards = p.shards ?? [];
  const facts = present([
    counted(p.partitions?.length ?? 0, "partition"),
    `writing ${Math.round(p.writing_share * 100)}% of the time`,
    shards.length > 1 && p.skew > 0 && `skew ${p.skew.toFixed(2)}×`,
    counted(p.dead_letters, "dead letter"),
  ]);
  return element("section", "card detail",
    element("div", "title", element("h2", "", p.name), element("span", "mono soft", `→ ${p.table}`), badge(toneOf(p), p.state),
      element("span", "facts soft", facts.join(" · "))),
    ...findings(p).map((f) => note(f.tone, f.summary, f.detail)),
    element("div", "charts",
      chart("Age of the oldest waiting record", known ? p.lag_seconds : -1, lines.seconds, duration, durationCeiling(lines.seconds.values)),
      chart("Lag in records", known ? p.lag : -1, lines.records, count),
      chart("Records a second", p.records_per_second, lines.rate, count)),
    shards.length > 0 && shardGrid(p, shards));
}

/** @type {(status: Status) => [Tone, string]} */
function verdict({ draining, pipelines }) {
  if (draining) return ["warn", "Draining before it exits"];
  /** @type {[Tone, string][]} */
  const words = [["bad", "stalled"], ["warn", "running with a fault"], ["plain", "starting"]];
  for (const [tone, word] of words) {
    const n = pipelines.filter((p) => toneOf(p) === tone).length;
    if (n > 0) return [tone, `${n < pipelines.length ? `${n} of ` : ""}${counted(pipelines.length, "pipeline")} ${word}`];
  }
  return ["good", `${counted(pipelines.length, "pipeline")} running`];
}

function render() {
  if (!latest) return;
  const [tone, words] = verdict(latest);
  document.title = `${signs[tone]} chute: ${words}`;
  showIfChanged("verdict", badge(tone, words));
  showIfChanged("instance", present([
    latest.version, latest.datacenter, `since ${new Date(latest.started_at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" })}`,
    latest.memory_used_bytes ? `${mebibytes(latest.memory_used_bytes)} of ${mebibytes(latest.memory_limit_bytes)}` : false,
  ]).join(" · "));
  showIfChanged("notes", latest.reload_error && note("warn", "The configuration file was rejected; the old one stays in force.", latest.reload_error));

  // Rows keep their places, so that one does not move from under the pointer.
  const { pipelines } = latest;
  const worst = worstFirst.flatMap((each) => pipelines.filter((p) => toneOf(p) === each))[0];
  const chosen = pipelines.find((p) => anchorOf(p) === location.hash) ?? worst;
  const focused = [...part("overview").querySelectorAll("a")].findIndex((link) => link === document.activeElement);
  part("overview").replaceChildren(...present([pipelines.length > 1 && overview(pipelines, chosen)]));
  part("overview").querySelectorAll("a")[focused]?.focus({ preventScroll: true });
  part("detail").replaceChildren(detail(chosen));
}

/** @param {string} path relative, so that the page works behind a proxy's prefix */
async function load(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(answerTimeout) });
  if (!response.ok) throw new Error(`${path} answers ${response.status}`);
  return response.json();
}

/** @param {number} round */
async function refresh(round) {
  const main = /** @type {HTMLElement} */ (document.querySelector("main"));
  try {
    latest = await load("status");
    if (round % refreshesForHistory === 0) histories = new Map(Object.entries(await load("history")));
    answeredAt = Date.now();
    main.classList.remove("stale");
    showIfChanged("connection");
    if (getSelection()?.isCollapsed ?? true) render(); // or an error could not be copied
    setTimeout(refresh, refreshInterval, round + 1);
  } catch (error) {
    main.classList.add("stale");
    document.title = `${signs.bad} chute: no answer`;
    showIfChanged("verdict", badge("bad", "No answer"));
    showIfChanged("connection", note("bad", `chute does not answer.${answeredAt ? ` This is how things stood at ${clock(answeredAt)}.` : ""}`, String(error)));
    setTimeout(refresh, refreshInterval, 0);
  }
}

addEventListener("hashchange", render);
refresh(0);
