// The frame around the tabs: which is open, which view and frame are shown, and saving.

import { CameraTab } from "./camera.js";
import { $, FLOOR, call, clock, html, latest, page, request, say } from "./page.js";
import { Stage } from "./stage.js";
import { TracksTab } from "./tracks.js";
import { ZonesTab } from "./zones.js";

addEventListener("unhandledrejection", (event) => say(event.reason.message, true));
page.state = await (await request("state")).json();

const [view, floor] = [new Stage($("#view")), new Stage($("#floor"))];
const shown = () => [view, floor].filter((stage) => stage.isShown);
const app = { view, floor, shown, seek, play, showFrame: latest(showFrame) };
const tabs = { zones: new ZonesTab(app), camera: new CameraTab(app), tracks: new TracksTab(app) };
const [first, last] = page.state.span;
let [tabName, playing] = ["zones", null];

async function showFrame() {
  const [frame, name] = [page.frame, tabName];
  const parts = shown().map((stage) => stage.load(stage === floor ? page.state.floor.version : frame));
  for (const show of await Promise.all([...parts, tabs[name].loadFrame?.(frame)])) {
    if (name === tabName) show?.();
  }
  $("#clock").textContent = `${clock(frame)}, frame ${frame}`;
  history.replaceState(null, "", playing ? location.hash : `#${tabName}/${page.view}/${frame}`);
}

function seek(frame) {
  playing = null;
  $("#play").textContent = "Play";
  $("#scrubber").value = page.frame = Math.min(Math.max(Math.round(frame), first), last);
  return app.showFrame();
}

// Frames are skipped if they cannot be fetched in time. It stops at `end`, and then shows `rest`.
async function play(end = last, rest = end) {
  const run = (playing = {});
  let [position, before] = [page.frame, performance.now()];
  $("#play").textContent = "Pause";
  while (playing === run && position < end) {
    const now = await new Promise(requestAnimationFrame);
    position += (Math.min(Math.max(now - before, 0), 200) / 1000) * page.state.fps * $("#speed").value;
    before = now;
    if (playing !== run || Math.floor(position) === page.frame) continue;
    $("#scrubber").value = page.frame = Math.min(Math.floor(position), end, last);
    await app.showFrame();
  }
  if (playing === run) await seek(rest);
}

async function open(name, number = page.view) {
  [tabName, page.view] = [name, number];
  const { views, is_rig } = page.state;
  view.use(number, views[number].size);
  floor.use(FLOOR, page.state.floor.size);
  const hasFloor = is_rig || name === "camera" || (name === "zones" && views[0].calibrated);
  floor.element.toggleAttribute("hidden", !hasFloor);
  $("#timeline").toggleAttribute("hidden", name !== "tracks" || !page.state.tracks);
  for (const key in tabs) {
    $(`#${key}`).hidden = key !== name;
    $(`[data-tab=${key}]`).ariaSelected = key === name;
  }
  [...$("#views").children].forEach((button, k) => (button.ariaPressed = k === number));
  for (const stage of [view, floor]) {
    stage.under.replaceChildren();
    stage.over.replaceChildren();
    stage.element.classList.remove("pointing");
    stage.onClick = (pixel) => tabs[name].click?.(stage, pixel);
    stage.onHover = (pixel) => tabs[name].hover?.(stage, pixel);
    stage.onZoom = () => tabs[name].draw();
  }
  say("");
  showOutput();
  await Promise.all([app.showFrame(), tabs[name].open()]);
}

function showOutput() {
  const { outputs } = page.state;
  const output = outputs[tabName];
  $("#output").textContent = output ? `${output.unsaved ? "Not yet saved to" : "Saves to"} ${output.path}` : "";
  $("#save").disabled = !output;
  for (const key in outputs) {
    $(`[data-tab=${key}]`).textContent = key[0].toUpperCase() + key.slice(1) + (outputs[key].unsaved ? " •" : "");
  }
}

async function save(name = tabName, replace = false) {
  say("Saving…");
  try {
    await tabs[name].send?.finished();
    const advice = await call(`${name}/save`, { replace });
    say(`Saved ${page.state.outputs[name].path}. ${advice}`);
  } catch (error) {
    if (error.status !== 409) throw error;
    const dialog = $("#conflict");
    say("Not saved.", true);
    dialog.querySelector("p").textContent = `${error.message} To keep both, rename that file and save again.`;
    dialog.returnValue = "";
    dialog.onclose = () => dialog.returnValue === "replace" && save(name, true);
    dialog.showModal();
  }
}

function press(event) {
  const key = (event.ctrlKey || event.metaKey ? "ctrl+" : "") + event.key.toLowerCase();
  const isTyping = event.target.matches("input:not([type=range]), select") || $("#conflict").open;
  const isUntouched = event.target.value === event.target.defaultValue;
  if (key === "enter" && isTyping && !event.target.form) return event.target.blur();
  const step = event.shiftKey ? page.state.fps : 1;
  const action = {
    "ctrl+s": () => (document.activeElement.blur(), $("#save").click()),
    " ": () => $("#play").click(),
    arrowleft: () => seek(page.frame - step),
    arrowright: () => seek(page.frame + step),
    ...tabs[tabName].keys,
  }[key];
  if (action && (!isTyping || key === "ctrl+s" || (key === "ctrl+z" && isUntouched))) {
    event.preventDefault();
    action();
  }
}

page.onState = showOutput;
app.isOpen = (tab) => tabs[tabName] === tab;
document.title = `${page.state.title} - trackkit studio`;
$("#title").textContent = page.state.title;
Object.assign($("#scrubber"), { min: first, max: last, oninput: (event) => seek(event.target.value) });
$("#play").onclick = () => (playing ? seek(page.frame) : play());
$("#back").onclick = () => seek(page.frame - 1);
$("#forward").onclick = () => seek(page.frame + 1);
$("#save").onclick = () => save();
addEventListener("keydown", press);
// A double click must not delete the next row too.
$("aside").addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), true);
for (const name in tabs) $(`[data-tab=${name}]`).onclick = () => open(name);
if (page.state.is_rig) {
  $("#views").append(...page.state.views.map(({ name }, k) =>
    html("button", { onclick: () => open(tabName, k) },
      html("img", { src: `image?surface=${k}&frame=${first}`, alt: "" }), name)));
}

const [name, number, frame] = location.hash.slice(1).split("/");
$("#scrubber").value = page.frame = Math.min(Math.max(Number(frame) || first, first), last);
await open(Object.hasOwn(tabs, name) ? name : "zones", page.state.views[Number(number)] ? Number(number) : 0);
