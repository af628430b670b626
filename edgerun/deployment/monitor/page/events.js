// What happened: the history's rows with their thumbnails, filters, counts by hour, and a player for clips.

import { address, arrange, byId, element, getJson, moment, repeat } from "./dom.js";

const PAUSE_MS = 2000;
const ROWS_AT_FIRST = 24;
const MOST_ROWS = 1000;
const HOUR = 3600;
const HOURS = 24;

const form = byId("filters");
const player = byId("player");
const video = player.querySelector("video");
const knownLabels = new Set();
let items = new Map(); // By their content, so that an unchanged one keeps its picture.
let limit = ROWS_AT_FIRST;
let chosenHour = null; // Its start, in Unix seconds.
let history = { is_kept: true, problem: "" };
let hasChosenTable = false;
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

/** Return where the chart begins: at the chosen day's start, or so that it ends with this hour. */
function firstHour() {
  const day = form.elements.day.value;
  return day ? new Date(`${day}T00:00`) / 1000 : new Date().setMinutes(0, 0, 0) / 1000 - (HOURS - 1) * HOUR;
}

async function refresh() {
  const { table, camera, label, search, place, day } = Object.fromEntries(new FormData(form));
  const [, placeKind, placeName] = place?.match(/^(\w+):(.*)$/s) ?? [];
  const filters = { table, camera, label: label.trim(), search: search.trim(), ...(placeKind && { [placeKind]: placeName }) };
  const since = firstHour();
  const wholeDay = { since, until: since + HOURS * HOUR };
  const period = chosenHour ? { since: chosenHour, until: chosenHour + HOUR } : day ? wholeDay : {};
  const turn = ++asked;
  try {
    const [rows, counts] = await Promise.all([
      getJson("events", { ...filters, ...period, limit }),
      getJson("events/hours", { ...filters, ...wholeDay }),
    ]);
    if (turn !== asked) return;
    showRows(table, rows);
    showHours(since, counts);
    byId("history-note").textContent = note(rows);
    if (!rows.length && !hasChosenTable) await fallBackOnTracks(table);
  } catch {
    byId("history-note").textContent = history.problem || "The events cannot be read just now, and may be out of date.";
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
  if (row.type === "cross") return `${who} crossed ${row.line} to the ${row.direction}`;
  if (row.type === "sound") return `${who} was heard`;
  return `${who} ${row.type}`;
}

function item(table, row) {
  const where = [row.camera, moment(row.time ?? row.first_seen), row.recording].filter(Boolean).join(" · ");
  const made = element("li", {}, element("div", {}, element("p", {}, sentence(row)), element("p", { className: "note" }, where)));
  if (row.has_thumbnail) made.prepend(element("img", { src: address(`${table}/${row.id}/thumbnail`), alt: "", loading: "lazy" }));
  if (row.has_clip) made.append(element("button", { onclick: () => play(address(`${table}/${row.id}/clip`), where) }, "Play"));
  return made;
}

function showRows(table, rows) {
  items = new Map(rows.map(row => [JSON.stringify(row), items.get(JSON.stringify(row)) ?? item(table, row)]));
  arrange(byId("rows"), [...items.values()]);
  byId("more").hidden = rows.length < limit || limit === MOST_ROWS;
  for (const { label } of rows) {
    if (label != null && !knownLabels.has(label)) byId("labels").append(new Option(label));
    knownLabels.add(label);
  }
}

function showHours(since, counts) {
  const most = Math.max(1, ...Object.values(counts));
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
      refresh();
    };
  });
}

function play(url, title) {
  player.querySelector("h2").textContent = title;
  player.querySelector(".problem").replaceChildren();
  video.src = url;
  player.showModal();
  video.play().catch(() => {}); // The controls are there if the browser wants a tap first.
}

video.onerror = () => {
  const download = element("a", { href: video.src, download: "clip.mp4" }, "Download it");
  player.querySelector(".problem").replaceChildren("This clip has been deleted, or this browser lacks its codec. ", download);
};
player.onclose = () => video.pause();
player.querySelector(".close").onclick = () => player.close();
form.onsubmit = event => event.preventDefault();
form.oninput = () => {
  limit = ROWS_AT_FIRST;
  chosenHour = null;
  hasChosenTable = true;
  refresh();
};
byId("more").onclick = () => {
  limit = Math.min(2 * limit, MOST_ROWS);
  refresh();
};
byId("hours").append(...Array.from({ length: HOURS }, () => element("button", {}, element("span"), element("i"), element("span"))));
repeat(refresh, PAUSE_MS);
