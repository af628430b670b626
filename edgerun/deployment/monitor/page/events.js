// What happened: the history's rows with their thumbnails, filters, and counts by hour.

import { address, arrange, byId, element, getJson, moment, repeat } from "./dom.js";
import { show } from "./player.js";

const PAUSE_MS = 2000;
const ROWS_AT_ONCE = 24;
const ROWS_MORE = 96;
const HOUR = 3600;
const HOURS = 24;
const AIMING_MS = 4000; // After a touch or a scroll, the rows stay where they are for this long.

const form = byId("filters");
const knownLabels = new Set();
const saved = JSON.parse(sessionStorage.getItem("filters") ?? "{}"); // From before the page was loaded again.
let items = new Map(); // By their content, so that an unchanged one keeps its picture.
let shown = [];
let isPaging = false; // Whether older rows have been asked for. The list then stays as it is.
let isPointedAt = false;
let aimedAt = -AIMING_MS;
let chosenHour = saved.chosenHour ?? null; // Its start, in Unix seconds.
let history = { is_kept: true, problem: "" };
let hasChosenTable = "table" in saved;
let asked = 0;

export function offerFilters(status) {
  history = status.history;
  const places = kind => status.pipelines.flatMap(camera => Object.keys(camera[`${kind}s`])).map(name => [`${kind}:${name}`, name]);
  offer(form.elements.camera, status.pipelines.map(camera => [camera.name, camera.name]));
  offer(form.elements.place, [...new Map([...places("zone"), ...places("line")])]);
}

function offer(select, choices) {
  const all = [["", "All"], ...choices];
  if (JSON.stringify([...select.options].map(option => option.value)) === JSON.stringify(all.map(([value]) => value))) return;
  const chosen = select.value;
  select.replaceChildren(...all.map(([value, text]) => new Option(text, value, false, value === chosen)));
}

/** Return the chart's period: the chosen day, which may have 23 or 25 hours, or else the hours that end with this one. */
function chartPeriod() {
  const day = form.elements.day.value;
  if (!day) {
    const now = new Date();
    const until = Math.floor(now / 1000) - 60 * now.getMinutes() - now.getSeconds() + HOUR;
    return { since: until - HOURS * HOUR, until };
  }
  const start = new Date(`${day}T00:00`);
  return { since: start / 1000, until: new Date(start.getFullYear(), start.getMonth(), start.getDate() + 1) / 1000 };
}

function filters() {
  const { table, camera, label, search, place } = Object.fromEntries(new FormData(form));
  const [, placeKind, placeName] = place?.match(/^(\w+):(.*)$/s) ?? [];
  return { table, camera, label_part: label.trim(), search: search.trim(), ...(placeKind && { [placeKind]: placeName }) };
}

function rowsPeriod() {
  const chart = chartPeriod();
  if (chosenHour) return { since: chosenHour, until: Math.min(chosenHour + HOUR, chart.until) };
  return form.elements.day.value ? chart : {};
}

/** Whether the rows must not move, since somebody may be about to choose one. */
function isHeld() {
  const isAiming = isPointedAt || byId("rows").querySelector(":focus-visible") || performance.now() - aimedAt < AIMING_MS;
  return shown.length > 0 && (isPaging || isAiming || byId("player").open);
}

async function refresh() {
  const [wanted, chart, turn] = [filters(), chartPeriod(), ++asked];
  try {
    const [rows, counts] = await Promise.all([
      getJson("events", { ...wanted, ...rowsPeriod(), limit: ROWS_AT_ONCE }),
      getJson("events/hours", { ...wanted, ...chart }),
    ]);
    if (turn !== asked) return;
    if (!isHeld()) showRows(wanted.table, rows, rows.length === ROWS_AT_ONCE);
    showHours(chart, counts);
    byId("history-note").textContent = note(rows);
    if (!rows.length && !hasChosenTable) await fallBackOnTracks(wanted.table);
  } catch {
    byId("history-note").textContent = history.problem || "The events cannot be read just now, and may be out of date.";
  }
}

async function showOlder() {
  isPaging = true;
  const [wanted, before, last] = [filters(), shown, shown.at(-1)];
  const onward = { until: last.time ?? last.first_seen, before_id: last.id, limit: ROWS_MORE };
  const older = await getJson("events", { ...wanted, ...rowsPeriod(), ...onward });
  if (shown === before) showRows(wanted.table, [...shown, ...older], older.length === ROWS_MORE);
}

function startAfresh() {
  shown = [];
  isPaging = false;
  hasChosenTable = true;
  sessionStorage.setItem("filters", JSON.stringify({ ...Object.fromEntries(new FormData(form)), chosenHour }));
  refresh();
}

function restoreFilters() {
  for (const field of form.elements) {
    const value = saved[field.name];
    if (value && field.options?.length === 0) field.append(new Option(value, value)); // Until the status brings the choices.
    if (value) field.value = value;
  }
}

/** A deployment without zones or lines has no events, and yet something has happened in it. */
async function fallBackOnTracks(table) {
  if (table === "events" && form.elements.place.options.length === 1 && (await getJson("events", { table: "tracks", limit: 1 })).length) {
    form.elements.table.value = "tracks";
    hasChosenTable = true;
  }
}

function note(rows) {
  const memory = history.is_kept ? "" : "These are the latest, from memory. Add `history` to the deployment to keep them.";
  return [history.problem, rows.length ? "" : "Nothing matches.", memory].filter(Boolean).join(" ");
}

function sentence(row) {
  const id = row.track_id == null ? null : `#${row.track_id}`;
  const who = [row.label, id, ...Object.values(row.attributes ?? {})].filter(word => word != null).join(" ");
  if (row.type === undefined) {
    const places = [...row.zones, ...row.lines].join(", ");
    return `${who} was seen for ${(row.last_seen - row.first_seen).toFixed(0)} s${places && ` at ${places}`}`;
  }
  if (row.type === "enter") return `${who} entered ${row.zone}`;
  if (row.type === "exit") return `${who} left ${row.zone}${row.dwell == null ? "" : ` after ${row.dwell.toFixed(1)} s`}`;
  if (row.type === "cross") return `${who} crossed ${row.line} ${/^(left|right)$/.test(row.direction) ? "to the" : "going"} ${row.direction}`;
  if (row.type === "alert") return `${who} arrived${row.zone == null ? "" : ` at ${row.zone}`}`;
  if (row.type === "sound") return `${who} was heard`;
  return `${who} ${row.type}`;
}

function item(table, row) {
  const where = [row.camera, moment(row.time ?? row.first_seen), row.recording].filter(Boolean);
  const text = element("div", {}, element("p", {}, sentence(row)), element("p", { className: "note" }));
  text.lastChild.append(...where.flatMap((part, i) => [i ? " · " : "", element("bdi", {}, part)]));
  const made = element("li", { onclick: () => show(`${table}/${row.id}`, row, where.join(" · ")) }, text);
  if (row.has_thumbnail) made.prepend(element("img", { src: address(`${table}/${row.id}/thumbnail`), alt: "", loading: "lazy" }));
  made.append(element("button", {}, row.has_clip ? "Play" : "Show"));
  return made;
}

function showRows(table, rows, mayHaveMore) {
  shown = rows;
  items = new Map(rows.map(row => [JSON.stringify(row), items.get(JSON.stringify(row)) ?? item(table, row)]));
  arrange(byId("rows"), [...items.values()]);
  byId("more").hidden = !mayHaveMore;
  for (const { label } of rows) {
    if (label != null && !knownLabels.has(label)) byId("labels").append(new Option(label));
    knownLabels.add(label);
  }
}

function showHours({ since, until }, counts) {
  const most = Math.max(1, ...Object.values(counts));
  const length = Math.ceil((until - since) / HOUR);
  if (byId("hours").children.length !== length) {
    byId("hours").replaceChildren(...Array.from({ length }, () => element("button", {}, element("span"), element("i"), element("span"))));
  }
  [...byId("hours").children].forEach((button, hour) => {
    const start = since + hour * HOUR;
    const clockHour = new Date(1000 * start).getHours();
    const [number, bar, tick] = button.children;
    number.textContent = counts[hour] ?? "";
    bar.style.height = `${(4.5 * (counts[hour] ?? 0)) / most}rem`;
    tick.textContent = clockHour % 3 ? "\u00a0" : clockHour;
    button.title = `${counts[hour] ?? 0} in the hour from ${moment(start)}`;
    button.ariaPressed = start === chosenHour;
    button.onclick = () => {
      chosenHour = chosenHour === start ? null : start;
      startAfresh();
    };
  });
}

form.onsubmit = event => event.preventDefault();
form.oninput = () => {
  chosenHour = null;
  startAfresh();
};
byId("more").onclick = showOlder;
byId("rows").onpointerenter = event => (isPointedAt = event.pointerType === "mouse");
byId("rows").onpointerleave = () => (isPointedAt = false);
for (const type of ["touchstart", "scroll"]) addEventListener(type, () => (aimedAt = performance.now()), { passive: true });
restoreFilters();
repeat(refresh, PAUSE_MS);
