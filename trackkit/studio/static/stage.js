// A picture that zooms and pans, with layers drawn over it in its own pixels.

import { isPoint, request, svg } from "./page.js";

const CLICK_SLACK = 4; // screen pixels that a click may move
const MAX_ZOOM = 30;

export class Stage {
  constructor(element) {
    this.element = element;
    this.picture = svg("image", { preserveAspectRatio: "none" });
    this.under = svg("svg"); // which clips to the picture
    this.over = svg("g");
    this.onClick = this.onHover = this.onZoom = () => {};
    element.append(this.picture, this.under, this.over);
    element.onwheel = (event) => this.zoom(event);
    element.onpointerdown = (event) => this.pan(event);
    element.onpointermove = (event) => this.onHover(this.pixelOf(event));
    new ResizeObserver(() => this.onZoom()).observe(element);
  }

  get isShown() {
    return !this.element.hasAttribute("hidden");
  }

  // Picture pixels in one of the screen's.
  get unit() {
    return 1 / (this.element.getScreenCTM()?.a || 1);
  }

  use(surface, size) {
    if (surface === this.surface) return;
    [this.surface, this.size, this.url] = [surface, size, null];
    for (const layer of [this.picture, this.under]) {
      layer.setAttribute("width", size[0]);
      layer.setAttribute("height", size[1]);
    }
    this.look([0, 0, ...size]);
  }

  // Fetches a frame, and returns what shows it, so that it can appear together with its boxes.
  async load(frame) {
    const url = `image?surface=${this.surface}&frame=${frame}`;
    if (url === this.url) return () => {};
    const image = new Image();
    image.src = URL.createObjectURL(await (await request(url)).blob());
    await image.decode();
    return () => {
      URL.revokeObjectURL(this.picture.getAttribute("href"));
      this.picture.setAttribute("href", image.src);
      this.url = url;
    };
  }

  look([x, y, width, height]) {
    const clamp = (value, most) => Math.min(Math.max(value, 0), most);
    this.box = [clamp(x, this.size[0] - width), clamp(y, this.size[1] - height), width, height];
    this.element.setAttribute("viewBox", this.box.join(" "));
  }

  pixelOf(event) {
    const point = new DOMPoint(event.clientX, event.clientY);
    const { x, y } = point.matrixTransform(this.element.getScreenCTM().inverse());
    return [x, y];
  }

  zoom(event) {
    event.preventDefault();
    const [x, y] = this.pixelOf(event);
    const [left, top, width, height] = this.box;
    const most = this.size[0] / width;
    const k = Math.min(Math.max(Math.exp(event.deltaY / 400), most / MAX_ZOOM), most);
    this.look([x + k * (left - x), y + k * (top - y), k * width, k * height]);
    this.onZoom();
  }

  pan(event) {
    const [x, y] = this.pixelOf(event);
    const move = ([u, v]) => this.look([this.box[0] + x - u, this.box[1] + y - v, ...this.box.slice(2)]);
    const isInside = x >= 0 && y >= 0 && x <= this.size[0] && y <= this.size[1];
    this.drag(event, move, (hasMoved) => !hasMoved && isInside && this.onClick([x, y]));
  }

  // Follows the pointer from this press: `move(pixel)`, and at last `end(hasMoved)`.
  drag(press, move, end) {
    if (press.button !== 0) return;
    press.stopPropagation();
    const listening = new AbortController();
    const options = { signal: listening.signal };
    let hasMoved = false;
    addEventListener("pointermove", (event) => {
      const apart = Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY);
      hasMoved ||= apart > CLICK_SLACK;
      if (hasMoved) move(this.pixelOf(event));
    }, options);
    addEventListener("pointerup", () => {
      listening.abort();
      end(hasMoved);
    }, options);
  }

  handle([cx, cy], attributes = {}) {
    return svg("circle", { cx, cy, r: 6 * this.unit, class: "handle", ...attributes });
  }

  label([x, y], text) {
    const unit = this.unit;
    return svg("text", { x: x + 7 * unit, y: Math.max(y - 7 * unit, 14 * unit), "font-size": 13 * unit }, text);
  }
}

// An open path, broken where a point cannot be shown.
export function path(pixels, attributes) {
  const steps = pixels.map((pixel, k) =>
    isPoint(pixel) ? `${k && isPoint(pixels[k - 1]) ? "L" : "M"}${pixel}` : "");
  return svg("path", { d: steps.join(""), ...attributes });
}
