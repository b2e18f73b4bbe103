// Pointing at floor points and giving their positions. The server fits the camera.

import { $, FLOOR, call, html, isPoint, latest, page, refill, say } from "./page.js";
import { path } from "./stage.js";

export class CameraTab {
  constructor(app) {
    this.app = app;
    this.points = []; // rows of pixel x, pixel y, ground x, ground y
    this.fit = this.chosen = null;
    this.send = latest(async () => {
      await call("camera/set_points", { view: this.view, points: this.points, revision: this.fit.revision });
      await this.refresh();
    });
    this.keys = { delete: () => this.chosen !== null && this.remove(this.chosen) };
    $("#rectangle").onsubmit = (event) => {
      event.preventDefault();
      const [a, b] = [event.target.first.valueAsNumber, event.target.second.valueAsNumber];
      [[0, 0], [a, 0], [a, b], [0, b]].forEach((place, k) => this.points[k].splice(2, 2, ...place));
      this.send();
    };
  }

  async open() {
    const view = page.view;
    await this.send.finished();
    this.fit = await call("camera/show", { view });
    [this.view, this.points, this.chosen] = [view, this.fit.points, null];
    this.show();
  }

  async refresh() {
    this.fit = await call("camera/show", { view: this.view });
    this.show();
    await this.app.showFrame();
  }

  async click(stage, pixel) {
    say("");
    if (stage.surface !== FLOOR) {
      this.chosen = this.points.push([...rounded(pixel), null, null]) - 1;
      this.show();
      $("#points .chosen input").focus();
    } else if (this.chosen === null) {
      return say("First click a point in the view, and then its place on the floor.");
    } else {
      this.points[this.chosen].splice(2, 2, ...(await call("camera/metres_at", { surface: FLOOR, pixel })));
      this.show();
    }
    await this.send();
  }

  remove(k) {
    this.points.splice(k, 1);
    this.chosen = null;
    this.send();
  }

  show() {
    if (!this.app.isOpen(this)) return;
    const { view, floor } = this.app;
    view.under.replaceChildren(...this.fit.grid.map((line) => path(line.pixels, { class: `grid ${line.axis}` })));
    view.element.classList.add("pointing");
    floor.element.classList.add("pointing");
    refill($("#points tbody"), this.points.map((_, k) => this.row(k)));
    $("#points").hidden = !this.points.length;
    $("#rectangle").hidden = this.points.length < 4;
    $("#problem").textContent = this.fit.problem;
    $("#camera-hint").textContent = this.hint();
    this.draw();
  }

  hint() {
    const placed = this.points.filter(isPoint).length;
    const grid = `The ${this.fit.step} m grid should lie flat on the floor; x is red and y green.`;
    if (placed >= 4) return `${grid} ${placed === 4 ? "Four points always fit; a fifth shows the errors." : "Drag a point to move it."}`;
    const how = "four or more points on the floor, well spread, and type their positions or click them on the plan. "
      + "A rectangle's four corners will do. Scroll to zoom.";
    return this.fit.grid.length ? `${grid} To calibrate anew, click ${how}` : `Click ${how}`;
  }

  row(k) {
    const point = this.points[k];
    const field = (axis, column) => html("input", {
      type: "number",
      step: "any",
      value: point[column],
      "aria-label": `${axis} of point ${k + 1}`,
      onchange: ({ target }) => {
        point[column] = target.value === "" ? null : target.valueAsNumber;
        this.send();
      },
    });
    const error = this.points.filter(isPoint).length > 4 ? this.fit.errors[k] : null;
    const cells = [
      String(k + 1), field("x", 2), field("y", 3), error == null ? "" : `${error.toFixed(2)} m`,
      html("button", { "aria-label": `Remove point ${k + 1}`, onclick: () => this.remove(k) }, "×"),
    ];
    const onpointerdown = () => ((this.chosen = k), this.draw());
    return html("tr", { class: k === this.chosen && "chosen", onpointerdown }, ...cells.map((each) => html("td", {}, each)));
  }

  draw() {
    if (!this.fit) return;
    const { view, floor } = this.app;
    const marker = (stage, pixel, k, onpointerdown) => [
      stage.handle(pixel, { class: `handle ${k === this.chosen ? "chosen" : ""}`, onpointerdown }),
      stage.label(pixel, String(k + 1)),
    ];
    view.over.replaceChildren(...this.points.flatMap((point, k) => marker(view, point, k, (event) => this.drag(event, k))));
    floor.over.replaceChildren(...this.fit.on_floor.flatMap((pixel, k) => (isPoint(pixel) ? marker(floor, pixel, k) : [])));
    [...$("#points tbody").children].forEach((row, k) => row.classList.toggle("chosen", k === this.chosen));
  }

  drag(press, k) {
    this.chosen = k;
    this.app.view.drag(press, (pixel) => {
      this.points[k].splice(0, 2, ...rounded(pixel));
      this.draw();
      this.send();
    }, () => this.draw());
  }
}

const rounded = (pixel) => pixel.map((value) => Math.round(10 * value) / 10);
