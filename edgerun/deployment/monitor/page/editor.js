// The enlarged picture, on which zones and lines are drawn by mouse or touch, and their YAML.

import { byId, fill } from "./dom.js";
import { Overlay, View } from "./view.js";

const DRAWN_COLOR = "#4de0d8";
const SNAP = 0.015; // A point this near the picture's edge goes onto it, as a share of the side.
const SAME_POINT_PX = 14;
const USUAL_INDENT = 6; // Spaces before a step's dash.
const HINTS = {
  zone: "Tap each corner. Then tap the first again, or Finish.",
  line: "Tap its two ends, or drag from one to the other.",
  done: "Paste this at the start of a new line below the pipeline's last step, and reload edgerun. Its other zones and lines stay.",
};

const dialog = byId("enlarged");
const picture = dialog.querySelector(".picture");
const drawings = new Map(); // By camera: its shapes, each a kind, a name and corners as fractions.
let view = null;
let overlay = null;
let draft = null; // The shape that is being drawn.
let pipeline = null; // Its status.

const shapes = () => drawings.get(view.name);

export function enlarge(name) {
  if (!drawings.has(name)) drawings.set(name, []);
  view = new View(picture, name, { size: "large" });
  overlay = new Overlay(picture);
  draft = pipeline = null;
  dialog.querySelector("h2").textContent = name;
  dialog.showModal();
  redraw();
}

export function followEnlarged(cameras) {
  if (!dialog.open) return;
  const camera = cameras.find(one => one.name === view.name);
  dialog.dataset.state = camera?.state ?? "removed";
  fill(dialog, { state: view.isStuck && ["running", "degraded"].includes(camera?.state) ? "no picture" : dialog.dataset.state });
  if (!camera) return;
  pipeline = camera;
  view.follow(camera);
  const isDeployed = shape => Object.hasOwn(camera[`${shape.kind}s`], shape.name);
  if (shapes().some(isDeployed)) {
    drawings.set(view.name, shapes().filter(shape => !isDeployed(shape)));
    redraw();
  } else if (byId("yaml").value !== yaml()) redraw();
}

function start(kind) {
  draft = { kind, corners: [] };
  redraw();
}

/** Return the name, or else the first free one with a number after it. */
function freeName(name, taken, isNumbered = false) {
  let number = isNumbered ? 1 : 2;
  if (!isNumbered && !taken.includes(name)) return name;
  while (taken.includes(`${name}${number}`)) number += 1;
  return `${name}${number}`;
}

function finish() {
  const taken = [...Object.keys({ ...pipeline?.zones, ...pipeline?.lines }), ...shapes().map(shape => shape.name)];
  const typed = byId("shape-name").value.trim();
  shapes().push({ ...draft, name: freeName(typed || draft.kind, taken, !typed) });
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

/** Return a further step for each kind of shape that has been drawn. Names are quoted as in JSON, which YAML reads too. */
function yaml() {
  const existing = pipeline?.steps ?? [];
  const lines = [["zone", "zones", "polygons"], ["line", "lines", "lines"]].flatMap(([kind, type, key]) => {
    const drawn = shapes().filter(shape => shape.kind === kind);
    if (!drawn.length) return [];
    const name = freeName(type, existing.map(step => step.name));
    const placed = existing.filter(step => step.anchor);
    const anchor = (placed.findLast(step => step.has_lines === (kind === "line")) ?? placed.at(-1))?.anchor;
    return [
      `- type: ${type}`,
      ...(name === type ? [] : [`  name: ${name}`]),
      ...(anchor ? [`  anchor: ${anchor}`] : []),
      `  ${key}:`,
      ...drawn.map(shape => `    ${JSON.stringify(shape.name)}: ${JSON.stringify(shape.corners).replaceAll(",", ", ")}`),
    ];
  });
  return lines.map(line => `${" ".repeat(pipeline?.indent ?? USUAL_INDENT)}${line}\n`).join("");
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
