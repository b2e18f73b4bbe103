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

let queue = Promise.resolve();

// Calls reach the server in the order in which they were made.
export function call(action, values = {}) {
  const body = JSON.stringify(values);
  const answer = queue.then(async () => {
    const { result, state } = await (await request(action, { method: "POST", body })).json();
    page.state = state;
    page.onState();
    return result;
  });
  queue = answer.catch(() => {});
  return answer;
}

export function say(text, isBad = false) {
  $("#message").textContent = text;
  $("#message").className = isBad ? "bad" : "";
}

// Runs one at a time. Calls that come meanwhile become one more run, which sees the latest state.
export function latest(task) {
  let running = null;
  let isWanted = false;
  const run = () => {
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
  return Object.assign(run, { finished: () => running });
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

// Brings a list's rows up to date in place, so that a field keeps its caret and what is typed.
export function refill(list, rows) {
  while (list.childNodes.length > rows.length) list.lastChild.remove();
  rows.forEach((row, k) => {
    const old = list.childNodes[k];
    if (!old) return list.append(row);
    if (old.nodeName !== row.nodeName || !row.attributes) return old.isEqualNode(row) || old.replaceWith(row);
    const { value } = row;
    for (const { name } of [...old.attributes]) if (!row.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of row.attributes) old.setAttribute(name, value);
    for (const name of ["onchange", "onclick", "onpointerdown"]) old[name] = row[name];
    refill(old, [...row.childNodes]);
    if (old.matches("input, select") && old !== document.activeElement) old.value = value;
  });
}

export function clock(frame) {
  const seconds = (frame - 1) / page.state.fps;
  const text = new Date(1000 * Math.abs(seconds)).toISOString().slice(11, 21).replace(/^00:/, "");
  return seconds < 0 ? `-${text}` : text;
}

export const isPoint = (pixel) => pixel.every((value) => value !== null);
