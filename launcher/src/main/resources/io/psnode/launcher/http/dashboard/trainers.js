// Groups of trainers: each running one with its ranks, then those that have ended, most of them folded away.

import { badge, empty, html, meter, note, small, table } from "./dom.js";
import { counted, exact, percent } from "./format.js";
import { inNamespace } from "./tables.js";

/** In the order of urgency. */
const TONES = { dropped: "bad", expected: "warn", active: "good", finished: "quiet" };
const MAX_RANKS_SHOWN = 50;
const MAX_ENDED_SHOWN = 3;

const ranks = (group, state) => group.trainers.filter((trainer) => trainer.state === state);
const running = (group) => ranks(group, "active").length > 0;
const topStep = (group) => Math.max(0, ...group.trainers.map((trainer) => trainer.step));
const kind = (group) => inNamespace(`${group.mode} · ${counted(group.trainers.length, "rank")}`, group.namespace);

export function trainers({ groups }, history, panel) {
  if (groups.length === 0) {
    return empty("No groups. Clients that join none are counted under Members.");
  }
  const ended = groups.filter((group) => !running(group));
  return [
    groups.filter(running).map(runningGroup),
    ended.length > 0 && [
      html("h3", {}, "Not running"),
      endedTable(ended.slice(0, MAX_ENDED_SHOWN)),
      ended.length > MAX_ENDED_SHOWN && folded(ended.slice(MAX_ENDED_SHOWN), panel),
    ],
  ];
}

const endedTable = (groups) => table(["Group", "Finished", "Dropped", "Step"], groups.map(endedRow));

/** It stays as the reader left it, though the panel is drawn anew every second. */
function folded(groups, panel) {
  const troubled = groups.filter((group) => ranks(group, "dropped").length > 0).length;
  const summary = counted(groups.length, "older group") + (troubled > 0 ? `, ${troubled} with dropped ranks` : "");
  return html("details", panel.querySelector("details[open]") ? { open: "" } : {},
    html("summary", {}, summary), endedTable(groups));
}

function runningGroup(group) {
  const urgency = (trainer) => Object.keys(TONES).indexOf(trainer.state);
  const shown = [...group.trainers]
    .sort((a, b) => urgency(a) - urgency(b) || b.slow - a.slow || behind(group, b) - behind(group, a) || a.rank - b.rank)
    .slice(0, MAX_RANKS_SHOWN);
  const hidden = group.trainers.length > shown.length ? ` · ${shown.length} shown` : "";
  return [
    html("h3", {}, group.name, " ", small(kind(group) + hidden)),
    remark(group),
    table(["Trainer", "State", "Waits for others", "Others wait for it", "Steps behind", "Discarded", "Step"],
      shown.map((trainer) => rankRow(group, trainer))),
  ];
}

/** Where ranks wait for each other, a lag says only whose turn it is. */
const behind = (group, trainer) => (group.mode === "async" ? trainer.lag : 0);

function remark(group) {
  if (group.partial) {
    return note("No coordinator answers, so the ranks' progress is not known.");
  }
  const [worst] = group.trainers.filter((trainer) => trainer.slow).sort((a, b) => b.awaited_share - a.awaited_share);
  return Boolean(worst) &&
    note(`Rank ${worst.rank} is slow: the others wait for it ${percent(worst.awaited_share)} of the time.`);
}

function rankRow(group, trainer) {
  const slow = trainer.slow && !group.partial;
  const figures = [
    percent(trainer.waiting_share),
    [percent(trainer.awaited_share), meter(trainer.awaited_share, slow ? "warn" : "")],
    exact(trainer.lag),
    exact(trainer.discarded),
    [exact(trainer.step), meter(trainer.step / Math.max(1, topStep(group)), "")],
  ];
  return [
    [`Rank ${trainer.rank}`, slow && [" ", badge("slow", "warn")]],
    badge(trainer.state, TONES[trainer.state]),
    ...figures.map((figure) => (group.partial ? "–" : figure)),
  ];
}

function endedRow(group) {
  const dropped = ranks(group, "dropped").length;
  return [
    [group.name, small(kind(group))],
    exact(ranks(group, "finished").length),
    dropped > 0 ? badge(exact(dropped), "bad") : "0",
    exact(topStep(group)),
  ];
}
