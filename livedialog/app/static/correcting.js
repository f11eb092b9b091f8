// Picks a stretch on the report's timeline, and corrects it.

import { refresh } from "./fresh.js";
import { attempt, post, say } from "./requests.js";

const STEP_S = 0.25;
const { path } = document.getElementById("session").dataset;
const outline = Object.assign(document.createElement("span"), { className: "flag spanning picked", hidden: true });
let picked, isChecking = false, queue = Promise.resolve();

function listed() {
  const { all, doubtful } = JSON.parse(document.getElementById("stretches").textContent);
  const named = ([start_s, end_s, speaker]) => ({ start_s, end_s, speaker });
  return { all: all.map(named), doubtful: doubtful.map(named) };
}

function pick(stretch) {
  picked = stretch;
  outline.hidden = !picked;
  outline.style.setProperty("--time", picked?.start_s);
  outline.style.setProperty("--until", picked?.end_s);
  const output = document.querySelector("#tools output");
  output.value = picked ? `${clock(picked.start_s, 1)} to ${clock(picked.end_s, 1)} is` : output.dataset.hint;
  for (const button of document.querySelectorAll("[data-for-pick]")) button.disabled = !picked;
}

function visit(stretch, orElse) {
  if (!stretch) return say(orElse);
  pick(stretch);
  timeline.goTo(stretch.start_s);
  player.moveTo(stretch.start_s);
  player.play(0, stretch.start_s, stretch.end_s);
  timeline.track.focus({ preventScroll: true });
}

function step(direction) {
  const from = picked?.start_s ?? timeline.now() - 0.001, { all } = listed();
  isChecking = false;
  visit(direction > 0 ? all.find((each) => each.start_s > from) : all.findLast((each) => each.start_s < from), "There is no more.");
}

// The most doubtful comes first. One that is answered leaves the list, and one that is not is passed.
function nextDoubt() {
  const { doubtful } = listed(), place = doubtful.findIndex((each) => each.start_s === picked?.start_s);
  isChecking = doubtful.length > 0;
  visit(doubtful[(place + 1) % doubtful.length], "Nothing is in doubt.");
}

function grow(seconds) {
  const { start_s, end_s } = picked ?? { start_s: timeline.now(), end_s: timeline.now() };
  const end = Math.min(end_s + seconds, timeline.end);
  pick(end > start_s ? { start_s, end_s: end } : undefined);
}

function correct(button) {
  const { correct: action, speaker } = button.dataset, span = [picked?.start_s, picked?.end_s];
  const [route, values] = {
    assign: ["edit", { assign: [[speaker, ...span]] }],
    exclude: ["edit", { exclude: [span] }],
    by_voice: ["edit", { by_voice: true }],
    swap: ["names", { voices: JSON.parse(button.dataset.voices ?? "[]") }],
    undo: ["undo"],
  }[action];
  async function work() {
    if (button.dataset.saying) say(button.dataset.saying);
    await post(`${path}/${route}`, values);
    await refresh();
    say(button.dataset.said);
    if (isChecking && "forPick" in button.dataset) nextDoubt();
  }
  queue = queue.then(() => attempt(document.getElementById("session"), work)); // no key is lost
}

addEventListener("pick", ({ detail: { time, until, height } }) => {
  isChecking = false;
  if (until !== undefined) return pick({ start_s: Math.min(time, until), end_s: Math.max(time, until) });
  const lane = Math.floor(height * document.querySelectorAll("#timeline .names span").length);
  const slack = (3 * timeline.span()) / timeline.track.clientWidth;
  const isThere = (each) => each.start_s - slack <= time && time <= each.end_s + slack;
  const { all, doubtful } = listed(), there = all.filter(isThere);
  pick(doubtful.find(isThere) ?? there.find((each) => each.speaker === lane) ?? there[0]);
});
addEventListener("fresh", () => pick(picked));

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.correct) correct(button);
  if (button?.id === "next-doubt") nextDoubt();
});

// Before the timeline's own keys, which would take the arrows.
addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase(), isCommand = event.ctrlKey || event.metaKey;
  if (event.target.closest("input, select, dialog") || event.altKey || (isCommand && (key !== "z" || event.shiftKey))) return;
  const button = document.querySelector(`[aria-keyshortcuts~="${CSS.escape(key)}"]`);
  const onTrack = {
    arrowdown: () => step(1),
    arrowup: () => step(-1),
    escape: () => pick(),
    ...(picked && { enter: () => player.play(0, picked.start_s, picked.end_s) }),
    ...(event.shiftKey && { arrowright: () => grow(STEP_S), arrowleft: () => grow(-STEP_S) }),
  };
  const action = button ? () => event.repeat || button.click() : event.target === timeline.track && onTrack[key];
  if (!action) return;
  event.preventDefault();
  action();
}, true);

document.getElementById("timeline").dataset.picks = "";
timeline.track.append(outline);
pick();
