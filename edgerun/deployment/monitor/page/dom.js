// Names and labels come from users' files, so they only ever go into the page as text.

const PATIENCE_MS = 4000;

export const byId = id => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Set the text of the parent's descendants, by their classes. Unchanged text is left, so it can be selected. */
export function fill(parent, texts) {
  for (const [name, text] of Object.entries(texts)) {
    const target = parent.querySelector("." + name);
    if (target.textContent !== String(text)) target.textContent = text;
  }
}

/** Fill an element with parts between separators. Each part keeps its own direction of writing, and leaves the order alone. */
export function fillParts(target, entries, separator) {
  const nodes = entries.flatMap(([name, rest], i) => [i ? separator : "", element("bdi", {}, name), rest]);
  if (target.textContent !== nodes.map(node => node.textContent ?? node).join("")) target.replaceChildren(...nodes);
}

/** Make the parent hold just these children in this order, and leave it alone if it does. */
export function arrange(parent, children) {
  const isSame = parent.children.length === children.length && children.every((one, i) => parent.children[i] === one);
  if (!isSame) parent.replaceChildren(...children);
}

/** Return an address on the monitor. It drops any password that the page's own has, which fetch would refuse. */
export function address(path, parameters = {}) {
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== "" && value != null));
  return url;
}

export async function getJson(path, parameters, patienceMs = PATIENCE_MS) {
  const response = await fetch(address(path, parameters), { signal: AbortSignal.timeout(patienceMs) });
  if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
  return response.json();
}

/** Call an async function for ever, with a pause after each call, but not while the page is hidden. */
export async function repeat(work, pauseMs) {
  try {
    if (!document.hidden) await work();
  } finally {
    setTimeout(repeat, pauseMs, work, pauseMs);
  }
}

export function milliseconds(seconds) {
  return seconds == null ? "–" : `${(1000 * seconds).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
}

/** Write Unix seconds as a time of day, with the date unless that is today's. */
export function moment(seconds) {
  const date = new Date(1000 * seconds);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString();
}
