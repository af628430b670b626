// The moment of a row: its clip from just before it, with its track's box over the video, or else its picture.

import { address, byId, getJson } from "./dom.js";
import { Overlay } from "./view.js";

const BOX_COLOR = "#58d68d";
const CUTTING_PATIENCE_MS = 20000;
const LONGEST_GAP = 2; // Seconds between two places of a track. In a longer gap, it has no box...
const LINGERING = 0.25; // ...but for this long.
const H265 = 'video/mp4; codecs="hvc1.1.6.L93.B0"';

const player = byId("player");
const picture = player.querySelector(".picture");
const video = player.querySelector("video");
const overlay = new Overlay(picture);
let places = []; // Each is a time in the video, and a box in fractions.
let turn = 0;

export async function show(path, row, title) {
  const own = ++turn;
  places = [];
  player.querySelector("h2").textContent = title;
  Object.assign(byId("whole-clip"), { href: address(`${path}/clip`), hidden: !row.has_clip });
  byId("still").hidden = row.has_clip || !row.has_thumbnail;
  if (!byId("still").hidden) byId("still").src = address(`${path}/thumbnail`);
  picture.hidden = true;
  complain(row.has_clip ? "" : "It has no clip.");
  player.showModal();
  if (!row.has_clip) return;
  try {
    const playback = await getJson(`${path}/playback`, {}, CUTTING_PATIENCE_MS);
    if (own !== turn) return;
    if (playback.codec === "hevc" && !video.canPlayType(H265)) {
      return complain("This clip is in H.265, which this browser cannot play. Download it, or set the camera to H.264.");
    }
    places = playback.places;
    picture.hidden = false;
    video.src = `${address(`${path}/excerpt`)}#t=${Math.max(playback.start, 0)}`;
    video.play().catch(() => {}); // The controls are there if the browser wants a tap first.
    drawForEver(own);
  } catch {
    if (own === turn) complain("This clip has been deleted, or is not written yet.");
  }
}

function complain(text) {
  player.querySelector(".problem").textContent = text;
}

/** Return the box at a time, from the places before and after it. */
function boxAt(time) {
  const index = places.findLastIndex(([moment]) => moment <= time);
  if (index < 0) return null;
  const [[start, ...box], [end, ...next] = [Infinity]] = [places[index], places[index + 1]];
  const usualGap = (places.at(-1)[0] - places[0][0]) / places.length;
  if (end - start > Math.max(LONGEST_GAP, 3 * usualGap)) return time - start < LINGERING ? box : null;
  return box.map((side, i) => side + ((next[i] - side) * (time - start)) / (end - start));
}

function drawForEver(own) {
  overlay.clear(1, 1);
  if (own !== turn) return;
  const box = boxAt(video.currentTime);
  if (box) overlay.polygon([[box[0], box[1]], [box[2], box[1]], [box[2], box[3]], [box[0], box[3]]], BOX_COLOR);
  requestAnimationFrame(() => drawForEver(own));
}

video.onloadedmetadata = () => picture.style.setProperty("--ratio", video.videoWidth / video.videoHeight);
video.onerror = () => complain("This browser cannot play the clip. Download it instead.");
player.onclose = () => {
  turn += 1;
  video.pause();
};
player.querySelector(".close").onclick = () => player.close();
