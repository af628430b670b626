// A card for each camera, which is known by its name and never by its position.

import { arrange, byId, fill, milliseconds, moment } from "./dom.js";
import { enlarge, followEnlarged } from "./editor.js";
import { View } from "./view.js";

const cards = new Map();

class Card {
  constructor(name) {
    this.element = byId("camera").content.firstElementChild.cloneNode(true);
    const picture = this.element.querySelector(".picture");
    this.view = new View(picture, name);
    picture.onclick = () => enlarge(name);
    picture.onkeydown = event => event.key === "Enter" && enlarge(name);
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
      labels: isCurrent ? inView(camera) : "",
      counts: isCurrent ? counts(camera) : "",
      fps: isRunning ? camera.fps.toFixed(1) : "–",
      latency: isRunning ? milliseconds(camera.latency) : "–",
      frames: camera.frames,
      dropped: camera.dropped,
      limit: isRunning ? `The rate is set by ${limit(camera)}.` : lastFrame,
    });
    this.view.follow(camera);
  }
}

function inView(camera) {
  const numbers = new Map();
  for (const label of camera.labels) numbers.set(label, (numbers.get(label) ?? 0) + 1);
  const listed = [...numbers].map(([label, number]) => (number > 1 ? `${label} × ${number}` : label));
  return listed.join(", ") || (camera.finds_objects ? "No objects" : "");
}

function counts(camera) {
  const zones = Object.entries(camera.zones).map(([name, count]) => `${name}: ${count ?? "–"}`);
  const lines = Object.entries(camera.lines).map(([name, total]) => `${name}: ${total?.left ?? "–"} left, ${total?.right ?? "–"} right`);
  return [...zones, ...lines].join(" · ");
}

function limit(camera) {
  const { kind, name } = camera.limit;
  const stage = camera.stages.find(one => one.kind === kind && one.name === name);
  return stage ? `${kind === "decode" ? "" : `the ${kind} `}${name}, at ${milliseconds(stage.seconds)} a frame` : name;
}

export function showCameras(cameras) {
  for (const name of cards.keys()) {
    if (!cameras.some(camera => camera.name === name)) cards.delete(name);
  }
  for (const camera of cameras) {
    if (!cards.has(camera.name)) cards.set(camera.name, new Card(camera.name));
    cards.get(camera.name).show(camera);
  }
  arrange(byId("cameras"), cameras.map(camera => cards.get(camera.name).element));
  followEnlarged(cameras);
}

/** edgerun does not answer, so nothing is known of the cameras that had not ended. */
export function showSilence() {
  const cameras = [...byId("cameras").children].map(element => [...cards.values()].find(card => card.element === element).camera);
  const hasEnded = camera => ["finished", "failed"].includes(camera.state);
  showCameras(cameras.map(camera => (hasEnded(camera) ? camera : { ...camera, state: "no answer", problem: "" })));
}
