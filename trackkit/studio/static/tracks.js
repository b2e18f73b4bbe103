// Watching and correcting tracks. The server finds the doubtful moments and makes the edits.

import { $, call, clock, html, page, refill, say, svg } from "./page.js";
import { Timeline } from "./timeline.js";

const REPLAY_SECONDS = 1.5; // before and after a doubtful moment
const QUESTIONS = {
  break: ([a, b]) => `Does ${a} go on as ${b}?`,
  swap: ([a, b]) => `Did ${a} and ${b} swap?`,
  jump: ([a]) => `Does ${a} jump to another object?`,
  brief: ([a]) => `Is ${a} real? It is very brief.`,
};

export class TracksTab {
  constructor(app) {
    this.app = app;
    this.objects = new Map(); // by stage, in the frame that is shown
    this.chosen = [];
    this.doubts = [];
    this.doubt = this.replayed = null; // the one that was visited last, and its frame while it plays
    this.timeline = new Timeline($("#timeline"), app.seek, (id) => this.choose(id));
    const pair = () => ({ a: this.chosen[0], b: this.chosen[1], frame: this.replayed ?? this.frame });
    $("#merge").onclick = () => this.edit("merge", { kept: this.chosen[0], other: this.chosen[1] });
    $("#swap").onclick = () => this.edit("swap", pair());
    $("#split").onclick = () => this.edit("split", { track: this.chosen[0], frame: pair().frame });
    $("#delete").onclick = () => this.edit("delete", { track: this.chosen[0] });
    $("#undo-tracks").onclick = () => this.edit("undo");
    $("#next-doubt").onclick = () => this.visit(this.doubts.findIndex((doubt) => !doubt.checked));
    $("#relabel").onsubmit = (event) => {
      event.preventDefault();
      this.edit("relabel", { track: this.chosen[0], name: event.target.label.value });
    };
    const buttons = { m: "merge", w: "swap", s: "split", delete: "delete", n: "next-doubt", "ctrl+z": "undo-tracks" };
    this.keys = { escape: () => this.click() };
    for (const [key, id] of Object.entries(buttons)) this.keys[key] = () => $(`#${id}`).click();
  }

  async open() {
    $("#editing").hidden = !page.state.tracks;
    this.draw();
    if (!page.state.tracks) return;
    if (!this.doubts.length) $("#doubts").replaceChildren(html("li", {}, "Looking for them…"));
    await this.app.showFrame();
    await this.listDoubts();
  }

  async loadFrame(frame) {
    if (!page.state.tracks) return null;
    const at = async (stage) => [stage, await call("tracks/at", { surface: stage.surface, frame })];
    const [objects] = await Promise.all([Promise.all(this.app.shown().map(at)), this.timeline.load(frame)]);
    return () => {
      [this.objects, this.frame] = [new Map(objects), frame];
      this.draw();
    };
  }

  click() {
    this.chosen = [];
    this.draw();
  }

  choose(id) {
    this.chosen = this.chosen.includes(id) ? this.chosen.filter((each) => each !== id) : [...this.chosen, id].slice(-2);
    this.draw();
  }

  async edit(action, values) {
    document.activeElement.blur();
    this.click();
    say(await call(`tracks/${action}`, values));
    this.timeline.forget();
    await Promise.all([this.app.showFrame(), this.listDoubts()]);
  }

  async listDoubts() {
    this.doubts = await call("tracks/doubts");
    const rows = this.doubts.map(({ kind, frame, ids, checked }, k) => {
      const isSettled = new Set(ids).size < (["break", "swap"].includes(kind) ? 2 : 1);
      const attributes = { class: checked && "checked", "aria-pressed": String(k === this.doubt), onclick: () => this.visit(k) };
      return html("li", {}, html("button", attributes, `${clock(frame)}  ${isSettled ? "Corrected" : QUESTIONS[kind](ids)}`));
    });
    refill($("#doubts"), rows.length ? rows : [html("li", {}, "None were found.")]);
  }

  // Replays the moment, and comes to rest on the frame from which an edit would count.
  async visit(k) {
    if (k < 0) return say("You have seen them all.");
    const { frame, ids } = this.doubts[k];
    const reach = Math.ceil(REPLAY_SECONDS * page.state.fps);
    [this.doubt, this.chosen, this.doubts[k].checked] = [k, [...new Set(ids)], true];
    this.replayed = frame;
    say("");
    await call("tracks/check", { doubt: k });
    await Promise.all([this.listDoubts(), this.app.seek(frame - reach)]);
    $("#doubts [aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
    if (this.doubt !== k) return;
    await this.app.play(frame + reach, frame);
    if (this.doubt === k) this.replayed = null;
  }

  draw() {
    if (!page.state.tracks) {
      $("#tracks-hint").textContent = "To check and correct tracks, start the studio with --tracks FILE.";
      return;
    }
    for (const [stage, objects] of this.objects) {
      stage.over.replaceChildren(...objects.flatMap((each) => this.marks(stage, each)));
    }
    const [a, b] = this.chosen;
    const count = this.chosen.length;
    this.timeline.draw(this.frame, this.chosen);
    $("#merge").disabled = $("#swap").disabled = count !== 2;
    $("#split").disabled = $("#delete").disabled = $("#relabel button").disabled = count !== 1;
    $("#undo-tracks").disabled = !page.state.tracks.edits;
    if ($("#classes").children.length !== page.state.tracks.classes.length) {
      $("#classes").replaceChildren(...page.state.tracks.classes.map((name) => html("option", {}, name)));
    }
    $("#tracks-hint").textContent = [
      "Press Next to replay a doubtful moment, or click a box or a bar of the timeline to choose its ID.",
      `ID ${a} is chosen. To merge or swap, choose another, in any frame.`,
      `IDs ${a} and ${b} are chosen. Click one to let it go.`,
    ][count];
  }

  marks(stage, { id, colour, box, class: label }) {
    const pad = box[0] === box[2] ? 6 * stage.unit : 0; // a position has no size
    const [x, y, width, height] = [box[0] - pad, box[1] - pad, box[2] - box[0] + 2 * pad, box[3] - box[1] + 2 * pad];
    const state = this.chosen.includes(id) ? "chosen" : this.chosen.length ? "dimmed" : "";
    const onpointerdown = (event) => stage.drag(event, () => {}, (hasMoved) => !hasMoved && this.choose(id));
    return [
      svg("rect", { x, y, width, height, rx: pad, stroke: colour, class: `box ${state}`, "data-id": id, onpointerdown }),
      stage.label([x - 7 * stage.unit, y + 3 * stage.unit], state === "chosen" ? `${id} ${label}` : String(id)),
    ];
  }
}
