import { showCameras, showSilence } from "./cameras.js";
import { byId, getJson, moment, repeat } from "./dom.js";
import { offerFilters } from "./events.js";
import { showSpeed } from "./speed.js";

const STATUS_PAUSE_MS = 200;
let answered = null; // When, in Unix seconds.

repeat(async () => {
  let status = null;
  try {
    status = await getJson("status", { page: 1 });
    answered = Date.now() / 1000;
  } catch (error) {
    const isRefused = /^(401|429)/.test(error.message);
    const since = answered ? ` since ${moment(answered)}` : "";
    byId("offline").textContent = isRefused ? "edgerun refuses the password; load the page again" : `No answer from edgerun${since}`;
    showSilence();
  }
  byId("offline").hidden = status !== null;
  document.body.classList.toggle("is-offline", status === null);
  if (status) {
    showCameras(status.pipelines);
    showSpeed(status);
    offerFilters(status);
  }
}, STATUS_PAUSE_MS);
