// A bar for each ID, over the seconds around the frame that is shown.

import { call, clock, page, svg } from "./page.js";

const [MIN_SECONDS, MAX_SECONDS] = [4, 600];
const [MAX_LANE, FOOT] = [18, 16]; // pixels

export class Timeline {
  constructor(element, seek, choose) {
    Object.assign(this, { element, choose, seconds: 30, tracks: [], first: 0, last: -1 });
    element.onpointerdown = (event) => {
      const { left, width } = element.getBoundingClientRect();
      seek(this.first + ((event.clientX - left) / width) * (this.last - this.first));
    };
    element.onwheel = (event) => {
      event.preventDefault();
      this.seconds = Math.min(Math.max(this.seconds * Math.exp(event.deltaY / 400), MIN_SECONDS), MAX_SECONDS);
      this.isStale = true;
      [this.first, this.last] = [0, -1];
      seek(page.frame);
    };
  }

  forget() {
    this.isStale = true;
  }

  // It holds still until the frame nears its end.
  async load(frame) {
    const [start, end] = page.state.span;
    const length = Math.max(Math.min(Math.round(this.seconds * page.state.fps), end - start), 1);
    const margin = length / 20;
    let { first, last } = this;
    if (frame < first + margin * (first > start) || frame > last - margin * (last < end)) {
      first = Math.max(Math.min(frame - Math.round(length / 3), end - length), start);
      last = first + length;
    }
    if (first === this.first && last === this.last && !this.isStale) return;
    this.isStale = false;
    const tracks = await call("tracks/timeline", { first, last });
    Object.assign(this, { first, last, tracks: inLanes(tracks, length / 40), drawn: null });
  }

  draw(frame, chosen) {
    const { width, height } = this.element.getBoundingClientRect();
    const x = (at) => ((at - this.first) / (this.last - this.first)) * width;
    if (frame === undefined) return;
    if (this.drawn !== `${width} ${chosen}`) {
      this.drawn = `${width} ${chosen}`;
      const lane = Math.min((height - FOOT) / (Math.max(0, ...this.tracks.map((each) => each.lane)) + 1), MAX_LANE);
      const times = [0, 1, 2, 3, 4].map((k) => this.first + (k * (this.last - this.first)) / 5);
      this.now = svg("line", { class: "now", y2: height });
      this.element.replaceChildren(
        ...this.tracks.flatMap((track) => this.bars(track, chosen.includes(track.id), x, lane)),
        ...times.map((at) => svg("text", { x: x(at) + 2, y: height - 3, "font-size": 11 }, clock(at))),
        this.now,
      );
    }
    for (const end of ["x1", "x2"]) this.now.setAttribute(end, x(frame));
  }

  bars({ id, colour, runs, lane }, isChosen, x, height) {
    const y = lane * height;
    const attributes = { y, height: 0.85 * height, fill: colour, class: `run ${isChosen ? "chosen" : ""}`, "data-id": id };
    const bars = runs.map(([start, end]) =>
      svg("rect", { ...attributes, x: x(start), width: Math.max(x(end + 1) - x(start), 2), onpointerdown: () => this.choose(id) },
        svg("title", {}, `ID ${id}`)));
    const label = svg("text", { x: x(runs[0][0]) + 2, y: y + 0.8 * height, "font-size": 11 }, String(id));
    return height >= 10 || isChosen ? [...bars, label] : bars;
  }
}

// Each track takes the first lane that is free, with `gap` frames to spare.
function inLanes(tracks, gap) {
  const ends = [];
  for (const track of tracks.sort((a, b) => a.runs[0][0] - b.runs[0][0])) {
    const free = ends.findIndex((end) => end + gap < track.runs[0][0]);
    track.lane = free < 0 ? ends.length : free;
    ends[track.lane] = track.runs.at(-1)[1];
  }
  return tracks;
}
