// A camera's latest picture, with what was found drawn over it in the browser, where text keeps its size.

import { element, getJson } from "./dom.js";

export const SHAPE_COLOR = "#ffdc00";
const CAPTION_PX = 18;
const STUCK_MS = 3000;
const PICTURE_PATIENCE_MS = 20000; // A picture takes seconds on a slow link.
const SMALL_PICTURE_PX = 480;
const SLOW_FETCH_MS = 600; // After one that took longer, small pictures are asked for.
const LEAST_KEYPOINT_SCORE = 0.3;
const MOST_BOLD_KEYPOINTS = 100;
const GOLDEN_ANGLE = 222.5; // Degrees. Steps of this keep the colours of neighbouring ids far apart.
const COCO_JOINTS = 17;
const COCO_BONES = [
  [0, 1], [0, 2], [1, 3], [2, 4], [5, 7], [7, 9], [6, 8], [8, 10],
  [5, 6], [5, 11], [6, 12], [11, 12], [11, 13], [13, 15], [12, 14], [14, 16],
];

// A user's step may have left anything in a record.
const list = value => (Array.isArray(value) ? value : []);
const points = value => list(value).filter(point => Number.isFinite(point?.[0]) && Number.isFinite(point?.[1]));
const topClass = result => result?.text ?? list(result?.classes)[0]?.label;

/** A layer over a picture. It takes points in the frame's pixels, or as fractions if its size is 1 by 1. */
export class Overlay {
  constructor(picture) {
    this.svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    this.svg.setAttribute("preserveAspectRatio", "none");
    this.captions = element("div");
    picture.append(this.svg, this.captions);
  }

  clear(width, height) {
    Object.assign(this, { width, height, taken: [] });
    this.svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.svg.replaceChildren();
    this.captions.replaceChildren();
  }

  path(steps, color, className = "") {
    const path = document.createElementNS(this.svg.namespaceURI, "path");
    path.setAttribute("d", steps);
    path.setAttribute("class", className);
    path.style.color = color;
    this.svg.append(path);
  }

  polygon(corners, color, className) {
    if (corners.length > 1) this.path(`M${corners.map(([x, y]) => `${x},${y}`).join("L")}Z`, color, className);
  }

  dots(places, color) {
    const className = places.length > MOST_BOLD_KEYPOINTS ? "fine" : "dots";
    if (places.length) this.path(places.map(([x, y]) => `M${x},${y}h0`).join(""), color, className);
  }

  /** Write above a point, or as near as there is room, within the picture. In a crowd, some are left out. */
  caption(text, [x, y], color) {
    const caption = element("span", { className: "caption" }, text);
    caption.style.background = color;
    this.captions.append(caption);
    const { clientWidth: width, clientHeight: height } = this.captions;
    const left = Math.max(Math.min((x / this.width) * width, width - caption.offsetWidth), 0);
    const right = left + caption.offsetWidth;
    const wanted = Math.max(Math.min((y / this.height) * height, height) - CAPTION_PX, 0);
    const isFree = top => !this.taken.some(other => left < other.right && other.left < right && Math.abs(top - other.top) < CAPTION_PX - 0.5);
    const rows = [0, 1, -1, 2, -2, 3, -3, 4, -4].map(row => wanted + row * CAPTION_PX);
    const top = rows.find(top => top >= 0 && top <= height - CAPTION_PX + 0.5 && isFree(top));
    if (top === undefined) return caption.remove();
    this.taken.push({ left, right, top });
    Object.assign(caption.style, { left: `${(100 * left) / width}%`, top: `${(100 * top) / height}%` });
  }

  /** Draw a zone or a line whose corners are fractions of the picture. A line's caption stands on its right. */
  shape(name, fractions, color) {
    const corners = fractions.map(([across, down]) => [across * this.width, down * this.height]);
    this.polygon(corners, color, "zone");
    if (corners.length !== 2) return this.caption(name, corners[0], color);
    const [[x0, y0], [x1, y1]] = corners;
    const arrow = "→↘↓↙←↖↑↗"[(Math.round(Math.atan2(x1 - x0, y0 - y1) / (Math.PI / 4)) + 8) % 8];
    this.caption(`${name} (right is ${arrow})`, [(x0 + x1) / 2, (y0 + y1) / 2], color);
  }

  object(found) {
    const key = found.track_id ?? [...String(found.label)].reduce((sum, letter) => sum + letter.codePointAt(0), 0);
    const color = `hsl(${(key * GOLDEN_ANGLE) % 360} 100% 72%)`;
    const [left, top, right, bottom] = list(found.box);
    const turned = points(found.corners);
    const corners = turned.length ? turned : points([[left, top], [right, top], [right, bottom], [left, bottom]]);
    list(found.outlines).forEach(outline => this.polygon(points(outline), color, "mask"));
    this.polygon(corners, color);
    this.keypoints(found, color);
    const id = found.track_id == null ? null : `#${found.track_id}`;
    const answers = new Set([...Object.values(found.attributes ?? {}), ...this.results(found.results, color)]);
    const words = [found.track_label ?? found.label, id, found.score?.toFixed?.(2), ...answers];
    if (corners.length) this.caption(words.filter(word => word != null).join(" "), corners[0], color);
  }

  /** Draw the results that have a place, and return the top classes of the others. */
  results(results, color) {
    for (const result of Object.values(results ?? {})) {
      this.keypoints(result, color);
      list(result?.objects).forEach(found => this.object(found ?? {}));
    }
    return Object.values(results ?? {}).map(topClass);
  }

  keypoints(owner, color) {
    const places = points(owner?.keypoints);
    const isSeen = i => !(list(owner.keypoint_scores)[i] < LEAST_KEYPOINT_SCORE);
    for (const bone of places.length === COCO_JOINTS ? COCO_BONES : []) {
      if (bone.every(isSeen)) this.polygon(bone.map(i => places[i]), color);
    }
    this.dots(places.filter((_, i) => isSeen(i)), color);
  }
}

export class View {
  constructor(picture, name, parameters = {}) {
    Object.assign(this, { picture, name, parameters });
    this.image = element("img", { alt: `The latest frame of ${name}`, draggable: false });
    picture.replaceChildren(this.image);
    this.overlay = new Overlay(picture);
    this.shown = null; // The time of the frame that is shown.
    this.isFetching = false;
    this.wantedSince = null;
    this.askedAt = 0;
    this.isLinkSlow = false;
  }

  get size() {
    return this.isLinkSlow || this.picture.clientWidth * devicePixelRatio <= SMALL_PICTURE_PX ? "small" : "";
  }

  wants(camera) {
    return !this.isFetching && camera.last_frame !== this.shown && camera.state !== "no answer";
  }

  get isStuck() {
    return this.wantedSince !== null && performance.now() - this.wantedSince > STUCK_MS;
  }

  /** Fetch the camera's latest frame, unless it is shown or on its way. A request that hangs is given up. */
  async follow(camera) {
    if (camera.last_frame == null) this.clear();
    if (!this.wants(camera)) return;
    this.askedAt = performance.now();
    this.isFetching = true;
    this.wantedSince ??= performance.now();
    try {
      const frame = await getJson("frame", { camera: this.name, size: this.size, ...this.parameters }, PICTURE_PATIENCE_MS);
      this.isLinkSlow = performance.now() - this.askedAt > SLOW_FETCH_MS / (this.isLinkSlow ? 4 : 1);
      if (this.image.isConnected) this.draw(frame);
      this.shown = camera.last_frame;
      this.wantedSince = null;
    } catch {
      // The card says so if this goes on.
    } finally {
      this.isFetching = false;
    }
  }

  clear() {
    this.image.removeAttribute("src");
    this.overlay.clear(1, 1);
    this.shown = this.wantedSince = null;
  }

  draw(frame) {
    this.frame = frame;
    this.picture.style.setProperty("--ratio", frame.width / frame.height);
    this.image.src = `data:image/jpeg;base64,${frame.jpeg}`;
    this.overlay.clear(frame.width, frame.height);
    for (const [name, corners] of [...Object.entries(frame.zones), ...Object.entries(frame.lines)]) {
      this.overlay.shape(name, corners, SHAPE_COLOR);
    }
    frame.objects.forEach(found => this.overlay.object(found));
    const classes = this.overlay.results(frame.results, "#fff").filter(label => label != null);
    if (classes.length) this.overlay.caption(classes.join(", "), [0, 0], "#fff");
  }
}
