// Ties the connection, the timeline and the controls to the panels.

import { drawBars } from "./bars.js";
import { RECENT_SECONDS, drawRecent, drawScores } from "./charts.js";
import { Connection } from "./connection.js";
import { decodePictures, drawPictures } from "./pictures.js";
import { byId, precise, short, whole } from "./text.js";
import { Timeline } from "./timeline.js";

const STATES = {
  waiting: "Waiting for the run",
  paused: "View paused",
  ended: "Run ended",
  lost: "Reconnecting",
  full: "Too many viewers",
};

let timeline = new Timeline();
let run = null;
let state = "waiting";
let scores = [];
let withSaliency = false;
let saliencySince = 0;
let drawing = false;
let outdated = false;

const connection = new Connection({
  hello(described) {
    if (described) {
      // A resumed run keeps its id, and with it the frames to scrub through.
      if (described.id !== run?.id) timeline = new Timeline();
      run = described;
      byId("game").textContent = titleOf(run.game);
      document.title = `${titleOf(run.game)} · live run`;
    }
    setState(described ? "live" : "waiting");
  },
  frame(frame) {
    timeline.add(frame);
    if (!timeline.paused) redraw();
  },
  scores(points) {
    scores = points;
    drawScores(scores);
  },
  closed: setState,
});

// The emulator's names look like "space_invaders".
function titleOf(game) {
  return game.replaceAll("_", " ").replace(/(^| )[a-z]/g, (start) => start.toUpperCase());
}

function setState(next) {
  state = next;
  const shown = state === "live" && timeline.paused ? "paused" : state;
  const text = STATES[shown] ?? (run.training ? "Training" : "Playing");
  byId("status").dataset.state = shown;
  // Screen readers announce every change.
  if (byId("status").textContent !== text) byId("status").textContent = text;
}

// Decoding takes a moment. Frames that arrive meanwhile are passed over, and all panels show the same one.
async function redraw() {
  outdated = true;
  if (drawing) return;
  drawing = true;
  try {
    while (outdated && timeline.current) {
      outdated = false;
      drawControls();
      const [frame, recent, speed] = [timeline.current, timeline.recent(RECENT_SECONDS), timeline.stepsPerSecond()];
      const pictures = await decodePictures(frame);
      drawFigures(frame, speed);
      drawBars(run, frame, recent.slice(-30));
      drawPictures(frame, pictures, withSaliency);
      drawRecent(run, recent);
      drawHint(frame);
      for (const picture of Object.values(pictures)) picture.close();
    }
  } finally {
    drawing = false;
  }
}

function drawFigures(frame, speed) {
  byId("step").textContent = whole(frame.step);
  byId("episode").textContent = whole(frame.episode);
  byId("epsilon").textContent = precise(frame.epsilon);
  byId("speed").textContent = whole(speed);
  byId("score").textContent = short(frame.score);
  byId("progress").hidden = !run.nb_steps;
  byId("progress").value = run.nb_steps ? frame.step / run.nb_steps : 0;
}

function drawControls() {
  const { paused, frames, index, current } = timeline;
  byId("pause").disabled = false;
  byId("pause").ariaPressed = paused;
  Object.assign(byId("scrub"), { disabled: false, max: frames.length - 1, value: index });
  byId("position").textContent = paused ? `−${(frames.at(-1).time - current.time).toFixed(1)} s` : "now";
  setState(state);
}

function drawHint(frame) {
  const missing = withSaliency && !frame.saliency && !frame.files.saliency;
  const still = timeline.paused || state !== "live";
  byId("hint").hidden = !(missing && (still || performance.now() - saliencySince > 3000));
  byId("hint").textContent = still ? "This frame came without saliency" : "This agent offers no saliency";
}

function togglePause() {
  timeline.togglePause();
  redraw();
}

function seek(index) {
  timeline.seek(index);
  redraw();
}

function toggleSaliency() {
  withSaliency = !withSaliency;
  saliencySince = performance.now();
  byId("saliency").ariaPressed = withSaliency;
  connection.askForSaliency(withSaliency);
  redraw();
}

const KEYS = {
  " ": togglePause,
  s: toggleSaliency,
  ArrowLeft: () => seek(timeline.index - 1),
  ArrowRight: () => seek(timeline.index + 1),
};

byId("pause").onclick = togglePause;
byId("saliency").onclick = toggleSaliency;
byId("scrub").onpointerdown = () => seek(timeline.index);
byId("scrub").oninput = ({ target }) => seek(target.valueAsNumber);
document.onkeydown = (event) => {
  const pressesButton = event.key === " " && event.target instanceof HTMLButtonElement;
  if (!KEYS[event.key] || pressesButton || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEYS[event.key]();
};

const sizes = new ResizeObserver(() => {
  drawScores(scores);
  redraw();
});
sizes.observe(byId("stage"));
sizes.observe(byId("history"));
