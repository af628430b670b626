// The enlarged picture, on which zones and lines are drawn by mouse or touch, and their YAML.

import { byId, fill } from "./dom.js";
import { Overlay, View } from "./view.js";

const DRAWN_COLOR = "#4de0d8";
const SNAP = 0.015; // A point this near the picture's edge goes onto it, as a share of the side.
const SAME_POINT_PX = 14;
const HINTS = {
  zone: "Tap each corner. Then tap the first again, or Finish.",
  line: "Tap its two ends, or drag from one to the other.",
  done: "Put this among the pipeline's steps, after its track step, and reload edgerun.",
};

const dialog = byId("enlarged");
const picture = dialog.querySelector(".picture");
const drawings = new Map(); // By camera: its shapes, each a kind, a name and corners as fractions.
let view = null;
let overlay = null;
let draft = null; // The shape that is being drawn.

const shapes = () => drawings.get(view.name);

export function enlarge(name) {
  if (!drawings.has(name)) drawings.set(name, []);
  view = new View(picture, name, { large: 1 });
  overlay = new Overlay(picture);
  draft = null;
  dialog.querySelector("h2").textContent = name;
  dialog.showModal();
  redraw();
}

export function followEnlarged(cameras) {
  if (!dialog.open) return;
  const camera = cameras.find(one => one.name === view.name);
  dialog.dataset.state = camera?.state ?? "removed";
  fill(dialog, { state: view.isStuck && ["running", "degraded"].includes(camera?.state) ? "no picture" : dialog.dataset.state });
  if (camera) view.follow(camera);
}

function start(kind) {
  draft = { kind, corners: [] };
  redraw();
}

/** A name that is in use replaces that shape. */
function finish() {
  const taken = new Set(allShapes().map(shape => shape.name));
  let number = 1;
  while (taken.has(`${draft.kind}${number}`)) number += 1;
  shapes().push({ ...draft, name: byId("shape-name").value.trim() || `${draft.kind}${number}` });
  byId("shape-name").value = "";
  draft = null;
  redraw();
}

function undo() {
  if (draft?.corners.length) draft.corners.pop();
  else if (draft) draft = null;
  else shapes().pop();
  redraw();
}

function addCorner(event) {
  const area = picture.getBoundingClientRect();
  const share = (offset, side) => (offset / side < SNAP ? 0 : offset / side > 1 - SNAP ? 1 : +(offset / side).toFixed(3));
  const corner = [share(event.clientX - area.left, area.width), share(event.clientY - area.top, area.height)];
  const isAt = other => other && Math.hypot((other[0] - corner[0]) * area.width, (other[1] - corner[1]) * area.height) < SAME_POINT_PX;
  if (draft.corners.length > 2 && isAt(draft.corners[0])) return finish();
  if (!isAt(draft.corners.at(-1))) draft.corners.push(corner);
  if (draft.kind === "line" && draft.corners.length === 2) return finish();
  redraw();
}

/** Return the shapes that the pipeline has, and then those that were drawn. */
function allShapes() {
  const existing = kind => Object.entries(view.frame?.[`${kind}s`] ?? {}).map(([name, corners]) => ({ kind, name, corners }));
  return [...existing("zone"), ...existing("line"), ...shapes()];
}

/** Return a step for each kind of shape that has been drawn. Names are quoted as in JSON, which YAML reads too. */
function yaml() {
  const steps = [["zone", "zones", "polygons"], ["line", "lines", "lines"]].map(([kind, type, key]) => {
    if (!shapes().some(shape => shape.kind === kind)) return "";
    const byName = new Map(allShapes().filter(shape => shape.kind === kind).map(shape => [shape.name, shape.corners]));
    const entries = [...byName].map(([name, corners]) => `    ${JSON.stringify(name)}: ${JSON.stringify(corners).replaceAll(",", ", ")}\n`);
    return `- type: ${type}\n  ${key}:\n${entries.join("")}`;
  });
  return steps.join("");
}

function redraw() {
  overlay.clear(view.frame?.width ?? 1, view.frame?.height ?? 1);
  for (const shape of shapes()) overlay.shape(shape.name, shape.corners, DRAWN_COLOR);
  const corners = (draft?.corners ?? []).map(([across, down]) => [across * overlay.width, down * overlay.height]);
  overlay.polygon(corners, DRAWN_COLOR, "zone");
  overlay.dots(corners, DRAWN_COLOR);
  picture.classList.toggle("is-drawing", draft !== null);
  byId("finish").disabled = corners.length < 3;
  byId("undo").disabled = !draft && !shapes().length;
  byId("hint").textContent = HINTS[draft?.kind ?? (shapes().length ? "done" : "")] ?? "";
  byId("yaml").value = yaml();
  byId("yaml").hidden = byId("copy").hidden = !shapes().length;
  byId("copy").textContent = "Copy the YAML";
}

/** The newer clipboard interface needs HTTPS, which a board on a home network seldom has. */
function copy() {
  byId("yaml").select();
  byId("copy").textContent = document.execCommand("copy") ? "Copied" : "It is selected; copy it by hand";
}

picture.onpointerdown = event => draft?.kind === "line" && !draft.corners.length && addCorner(event);
picture.onpointerup = event => draft && addCorner(event);
dialog.querySelector(".close").onclick = () => dialog.close();
byId("draw-zone").onclick = () => start("zone");
byId("draw-line").onclick = () => start("line");
byId("finish").onclick = finish;
byId("undo").onclick = undo;
byId("copy").onclick = copy;
