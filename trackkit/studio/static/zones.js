// Drawing, dragging and naming lines and zones. The server places and counts them.

import { $, call, html, isPoint, latest, page, refill, say, svg } from "./page.js";
import { path } from "./stage.js";

const CLOSE = 10; // screen pixels within which a click is on a corner
const HINTS = {
  line: "Click the line's two ends. Esc cancels.",
  zone: "Click each corner, then the first again (or press Enter). Esc cancels.",
  none: "Add a line to count crossings, or a zone to count who is inside. Scroll to zoom.",
  some: "Drag a shape or its corners; right-click a corner to remove it. An arrow shows the first direction.",
};

export class ZonesTab {
  constructor(app) {
    this.app = app;
    this.shapes = new Map(); // by stage, in its pixels
    this.counts = {};
    this.renames = new Map(); // for a drag or a click that began under the old name
    this.chosen = this.draft = null;
    this.recount = latest(async () => {
      this.counts = await call("zones/counts");
      this.showCounts();
    });
    $("#add-line").onclick = () => this.begin("line");
    $("#add-zone").onclick = () => this.begin("zone");
    $("#undo-zones").onclick = () => this.act("undo");
    this.keys = {
      escape: () => this.begin(null),
      enter: () => this.draft?.pixels.length > 2 && this.finish(),
      delete: () => this.chosen !== null && this.act("delete", { name: this.chosen }),
      "ctrl+z": () => this.act("undo"),
    };
  }

  async open() {
    this.draft = null;
    await this.refresh();
    for (const stage of page.state.tracks ? this.app.shown() : []) {
      const paths = await call("tracks/paths", { surface: stage.surface });
      if (!this.app.isOpen(this)) return;
      stage.under.replaceChildren(...paths.map((each) => path(each.pixels, { class: "path", stroke: each.colour })));
    }
  }

  async refresh() {
    const shapes = new Map();
    for (const stage of this.app.shown()) {
      const shown = await call("zones/show", { surface: stage.surface });
      shapes.set(stage, shown.shapes);
      $("#undo-zones").disabled = !shown.can_undo;
    }
    this.shapes = shapes;
    this.draw();
    refill($("#shapes"), shapes.get(this.app.view).map((shape) => this.card(shape)));
    this.showCounts("Counting…");
    this.recount();
  }

  async act(action, values) {
    say("");
    const isRefused = action === "rename" && this.shapes.get(this.app.view).some(({ name }) => name === values.to);
    if (this.renames.has(values?.name)) values.name = this.renames.get(values.name);
    this.renames = new Map(action === "rename" && !isRefused ? [[values.name, values.to]] : []);
    try {
      const result = await call(`zones/${action}`, values);
      this.chosen = result ?? values?.to ?? this.chosen;
    } catch (error) {
      this.renames.clear();
      throw error;
    } finally {
      await this.refresh();
    }
  }

  begin(kind) {
    this.draft = kind && kind !== this.draft?.kind ? { kind, stage: null, pixels: [] } : null;
    this.draw();
  }

  click(stage, pixel) {
    const draft = this.draft;
    if (!draft) return this.choose(null);
    if (draft.stage !== stage) Object.assign(draft, { stage, pixels: [] });
    const isOn = (corner) => corner && Math.hypot(corner[0] - pixel[0], corner[1] - pixel[1]) < CLOSE * stage.unit;
    const isRepeat = isOn(draft.pixels[0]) || isOn(draft.pixels.at(-1));
    if (!isRepeat) draft.pixels.push(pixel);
    const isDone = draft.kind === "line" ? draft.pixels.length === 2 : isRepeat && draft.pixels.length > 2;
    return isDone ? this.finish() : this.draw();
  }

  hover(stage, pixel) {
    if (this.draft?.stage !== stage) return;
    this.draft.next = pixel;
    this.draw();
  }

  async finish() {
    const { kind, stage, pixels } = this.draft;
    this.draft = null;
    await this.act("add", { kind, surface: stage.surface, pixels });
    $("#shapes .chosen input")?.select();
  }

  choose(name) {
    this.chosen = name;
    for (const card of $("#shapes").children) card.classList.toggle("chosen", card.dataset.name === name);
    this.draw();
  }

  draw() {
    if (!this.app.isOpen(this)) return;
    const draft = this.draft;
    for (const [stage, shapes] of this.shapes) {
      const visible = shapes.filter((shape) => shape.pixels.every(isPoint));
      stage.over.replaceChildren(...visible.flatMap((shape) => this.outline(stage, shape)));
      stage.element.classList.toggle("pointing", Boolean(draft));
      if (draft?.stage !== stage) continue;
      stage.over.append(path([...draft.pixels, draft.next ?? draft.pixels[0]], { class: "draft" }));
      stage.over.append(...draft.pixels.map((pixel) => stage.handle(pixel)));
    }
    for (const kind of ["line", "zone"]) $(`#add-${kind}`).ariaPressed = draft?.kind === kind;
    $("#zones-hint").textContent = HINTS[draft?.kind ?? (this.shapes.get(this.app.view)?.length ? "some" : "none")];
  }

  outline(stage, shape) {
    const { name, pixels, arrow } = shape;
    const isChosen = name === this.chosen;
    const numbers = pixels.map((_, k) => k);
    const dragging = (corners) => (this.draft ? null : (event) => this.drag(event, stage, shape, corners));
    const shifted = (by) => pixels.map(([x, y]) => [x + by[0], y + by[1]]);
    const parts = [
      svg("polygon", { points: pixels, class: `shape ${isChosen ? "chosen" : ""}`, onpointerdown: dragging(shifted) }),
      stage.label(pixels[0], name),
    ];
    if (arrow?.every(isPoint)) parts.push(arrowAlong(arrow, stage.unit));
    pixels.forEach((corner, k) => {
      const remove = (event) => {
        event.preventDefault();
        this.act("move", { name, surface: stage.surface, pixels: numbers.toSpliced(k, 1) });
      };
      const moved = dragging((by) => numbers.with(k, shifted(by)[k]));
      parts.push(stage.handle(corner, { onpointerdown: moved, oncontextmenu: remove }));
      if (!isChosen || shape.directions) return;
      const next = pixels[(k + 1) % pixels.length];
      const [x, y] = [(corner[0] + next[0]) / 2, (corner[1] + next[1]) / 2];
      const added = dragging((by) => numbers.toSpliced(k + 1, 0, [x + by[0], y + by[1]]));
      parts.push(stage.handle([x, y], { class: "handle between", onpointerdown: added }));
    });
    return parts;
  }

  // `cornersAfter(shift)` gives the new corners, with a number for each that stays.
  drag(press, stage, shape, cornersAfter) {
    const [before, start] = [shape.pixels, stage.pixelOf(press)];
    let corners;
    const move = ([x, y]) => {
      corners = cornersAfter([x - start[0], y - start[1]]);
      Object.assign(shape, { pixels: corners.map((each) => before[each] ?? each), arrow: null });
      this.draw();
    };
    stage.drag(press, move, (hasMoved) =>
      hasMoved && this.act("move", { name: shape.name, surface: stage.surface, pixels: corners }));
    this.choose(shape.name);
  }

  card({ name, directions, anchor, ground }) {
    const field = (label, value, onchange) =>
      html("input", { value, "aria-label": `${label} of ${name}`, onchange: (event) => onchange(event.target.value) });
    const button = (text, action, values) => html("button", { onclick: () => this.act(action, { name, ...values }) }, text);
    const settings = (directions ?? []).map((word, k) =>
      field(`Direction ${k + 1}`, word, (value) => this.act("change", { name, directions: directions.with(k, value) })));
    if (directions) settings.push(button("Flip", "move", { surface: page.view, pixels: [1, 0] }));
    if (!ground) {
      const options = ["feet", "centre"].map((each) => html("option", { selected: each === anchor }, each));
      const onchange = (event) => this.act("change", { name, anchor: event.target.value });
      settings.push(html("select", { title: "The point of a box that counts", onchange }, ...options));
    }
    return html("li", { "data-name": name, class: name === this.chosen && "chosen", onpointerdown: () => this.choose(name) },
      html("div", { class: "row" }, field("Name", name, (to) => this.act("rename", { name, to })), button("Delete", "delete")),
      html("div", { class: "row" }, ...settings),
      html("p", { class: "count" }));
  }

  showCounts(waiting = "") {
    for (const card of page.state.tracks ? $("#shapes").children : []) {
      const rows = Object.hasOwn(this.counts, card.dataset.name) ? this.counts[card.dataset.name] : waiting;
      card.querySelector(".count").textContent = typeof rows === "string" ? rows : rows.map(sentence).join("\n");
      card.querySelector(".count").ariaBusy = Boolean(waiting);
    }
  }
}

function sentence(row) {
  const parts = [`${row.in} ${row.in_name}`, `${row.out} ${row.out_name}`];
  if (row.kind === "zone") parts.push(`at most ${row.peak} at once`);
  if (row.mean_dwell) parts.push(`${row.mean_dwell.toFixed(1)} s a visit`);
  return `${row.class === "all" ? "" : `${row.class}: `}${parts.join(", ")}`;
}

function arrowAlong([[x, y], ahead], unit) {
  const angle = Math.atan2(ahead[1] - y, ahead[0] - x);
  const from = ([u, v], turn, length) => [u + length * unit * Math.cos(angle + turn), v + length * unit * Math.sin(angle + turn)];
  const head = from([x, y], 0, 28);
  return path([[x, y], head, from(head, 2.6, 10), head, from(head, -2.6, 10)], { class: "arrow" });
}
