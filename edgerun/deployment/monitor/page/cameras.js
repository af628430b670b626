// A card for each camera, which is known by its name and never by its position.

import { arrange, byId, fill, fillParts, milliseconds, moment } from "./dom.js";
import { enlarge, followEnlarged } from "./editor.js";
import { View } from "./view.js";

const MOST_FETCHES = 2; // At once. More would share a slow link until none arrived.
const cards = new Map();
const inSight = new WeakSet();
const watcher = new IntersectionObserver(entries => {
  for (const { target, isIntersecting } of entries) isIntersecting ? inSight.add(target) : inSight.delete(target);
});

class Card {
  constructor(name) {
    this.element = byId("camera").content.firstElementChild.cloneNode(true);
    const picture = this.element.querySelector(".picture");
    this.view = new View(picture, name);
    picture.onclick = () => enlarge(name);
    picture.onkeydown = event => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault(); // Or the same key would press the dialog's Close.
      enlarge(name);
    };
    watcher.observe(this.element);
  }

  show(camera) {
    this.camera = camera;
    const isRunning = ["running", "degraded"].includes(camera.state);
    const isCurrent = isRunning || camera.state === "finished";
    const lastFrame = camera.last_frame ? `The last frame was at ${moment(camera.last_frame)}.` : "There has been no frame yet.";
    const pictureProblem = this.view.isStuck && isRunning ? "The picture is not arriving; trying again." : "";
    this.element.dataset.state = camera.state;
    fill(this.element, {
      name: camera.name,
      state: camera.state,
      problem: camera.problem || pictureProblem,
      fps: isRunning ? camera.fps.toFixed(1) : "–",
      latency: isRunning ? milliseconds(camera.latency) : "–",
      frames: camera.frames,
      dropped: camera.dropped,
      limit: isRunning ? `The rate is set by ${limit(camera)}.` : lastFrame,
    });
    fillParts(this.element.querySelector(".labels"), isCurrent ? inView(camera) : [], ", ");
    fillParts(this.element.querySelector(".counts"), isCurrent ? counts(camera) : [], " · ");
    if (camera.last_frame == null) this.view.clear();
  }
}

/** Fetch pictures for the cards that can be seen or have none yet, and first for those that have waited longest. */
function fetchPictures() {
  const all = [...cards.values()];
  const isWanted = card => card.view.shown === null || (inSight.has(card.element) && !document.querySelector("dialog[open]"));
  const waiting = all.filter(card => card.view.wants(card.camera) && isWanted(card)).sort((a, b) => a.view.askedAt - b.view.askedAt);
  const room = MOST_FETCHES - all.filter(card => card.view.isFetching).length;
  for (const card of waiting.slice(0, Math.max(room, 0))) {
    card.view.follow(card.camera).then(() => card.view.shown === card.camera.last_frame && fetchPictures());
  }
}

function inView(camera) {
  const numbers = new Map();
  for (const label of camera.labels) numbers.set(label, (numbers.get(label) ?? 0) + 1);
  const listed = [...numbers].map(([label, number]) => [label, number > 1 ? ` × ${number}` : ""]);
  return listed.length || !camera.has_looked ? listed : [["No objects", ""]];
}

function counts(camera) {
  const zones = Object.entries(camera.zones).map(([name, count]) => [name, `: ${count ?? "–"}`]);
  const ways = total => Object.entries(total ?? {}).filter(([key]) => key !== "labels").map(([way, count]) => `${count} ${way}`);
  const lines = Object.entries(camera.lines).map(([name, total]) => [name, `: ${ways(total).join(", ") || "–"}`]);
  return [...zones, ...lines];
}

function limit(camera) {
  const { kind, name } = camera.limit;
  const stage = camera.stages.find(one => one.kind === kind && one.name === name);
  return stage ? `${kind === "decode" ? "" : `the ${kind} `}${name}, at ${milliseconds(stage.seconds)} a frame` : name;
}

export function showCameras(cameras) {
  for (const name of cards.keys()) {
    if (!cameras.some(camera => camera.name === name)) {
      watcher.unobserve(cards.get(name).element);
      cards.delete(name);
    }
  }
  for (const camera of cameras) {
    if (!cards.has(camera.name)) cards.set(camera.name, new Card(camera.name));
    cards.get(camera.name).show(camera);
  }
  arrange(byId("cameras"), cameras.map(camera => cards.get(camera.name).element));
  fetchPictures();
  followEnlarged(cameras);
}

/** edgerun does not answer, so nothing is known of the cameras that had not ended. */
export function showSilence() {
  const cameras = [...byId("cameras").children].map(element => [...cards.values()].find(card => card.element === element).camera);
  const hasEnded = camera => ["finished", "failed"].includes(camera.state);
  showCameras(cameras.map(camera => (hasEnded(camera) ? camera : { ...camera, state: "no answer", problem: "" })));
}
