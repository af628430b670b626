// Where the time goes: a table for each camera, one for the models, and one for the devices.

import { byId, element, milliseconds } from "./dom.js";

const PAUSE_MS = 1000; // Figures that change more often cannot be read.
let shown = -PAUSE_MS;

const row = (tag, cells, className = "") => element("tr", { className }, ...cells.map(cell => element(tag, {}, cell)));
const table = (title, headings, rows) => element("table", {}, element("caption", {}, title), row("th", headings), ...rows);

// For a model with `incremental`.
function savings({ computed_share: share, kept_bytes: bytes }) {
  return share === null ? "" : ` (${(100 * share).toFixed(0)}% computed, ${(bytes / 1e6).toFixed(0)} MB kept)`;
}

function cameraTable(camera) {
  const rows = camera.stages.map(stage => {
    const isLimit = stage.kind === camera.limit?.kind && stage.name === camera.limit.name;
    const name = stage.kind === "decode" && camera.decoder ? `decoding (${camera.decoder})` : stage.name;
    const cells = [name + savings(stage) + (isLimit ? ", the limit" : ""), milliseconds(stage.seconds), stage.rate.toFixed(1)];
    return row("td", cells, isLimit ? "limiting" : "");
  });
  if (camera.late) rows.push(row("td", [`${camera.late} skipped for a timeout`, "", ""]));
  return table(camera.name, ["Stage", "Time", "A second"], rows);
}

export function showSpeed({ pipelines, models, devices }) {
  if (performance.now() - shown < PAUSE_MS) return;
  shown = performance.now();
  const modelRows = models.map(model => row("td", [model.name, milliseconds(model.run), milliseconds(model.queue), model.rate.toFixed(1)]));
  const deviceRows = devices.map(device => row("td", [device.name, device.workers, element("meter", { value: device.load }), `${(100 * device.load).toFixed(0)}%`]));
  byId("tables").replaceChildren(
    ...pipelines.map(cameraTable),
    ...(models.length ? [table("Models", ["Model", "Running", "Waiting", "A second"], modelRows)] : []),
    ...(devices.length ? [table("Devices", ["Device", "Workers", "", "Busy"], deviceRows)] : []),
  );
}
