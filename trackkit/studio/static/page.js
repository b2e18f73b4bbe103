// What the tabs share: the server's state, calls to it, and building elements.

export const FLOOR = -1;
export const page = { state: null, view: 0, frame: 1, onState: () => {} };
export const $ = (selector) => document.querySelector(selector);

export class Refusal extends Error {
  constructor(status, text) {
    super(text);
    this.status = status;
  }
}

export async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Refusal(0, "The studio has stopped. Start it again, and open its new link.");
  });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

export async function call(action, values = {}) {
  const response = await request(action, { method: "POST", body: JSON.stringify(values) });
  const { result, state } = await response.json();
  page.state = state;
  page.onState();
  return result;
}

export function say(text, isBad = false) {
  $("#message").textContent = text;
  $("#message").className = isBad ? "bad" : "";
}

// Runs one at a time. Calls that come meanwhile become one more run, which sees the latest state.
export function latest(task) {
  let running = null;
  let isWanted = false;
  return () => {
    isWanted = true;
    running ??= (async () => {
      try {
        while (isWanted) {
          isWanted = false;
          await task();
        }
      } finally {
        running = null;
      }
    })();
    return running;
  };
}

// Children that are strings become text, never markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Replaces a list's rows, and keeps the caret in the field of the same label, with what it holds.
export function refill(list, rows) {
  const field = list.contains(document.activeElement) ? document.activeElement : null;
  const label = field?.getAttribute("aria-label");
  const isUntouched = field?.value === field?.defaultValue;
  if (field) field.onchange = null;
  list.replaceChildren(...rows);
  const twin = [...list.querySelectorAll("input")].find((each) => each.ariaLabel === label);
  if (!twin) return;
  twin.focus();
  if (isUntouched) twin.select();
  else if (field.value !== twin.value) {
    twin.value = field.value;
    twin.onblur = twin.onchange; // a value set by script fires no change
  }
}

export function clock(frame) {
  const seconds = (frame - 1) / page.state.fps;
  const text = new Date(1000 * Math.abs(seconds)).toISOString().slice(11, 21).replace(/^00:/, "");
  return seconds < 0 ? `-${text}` : text;
}

export const isPoint = (pixel) => pixel.every((value) => value !== null);
