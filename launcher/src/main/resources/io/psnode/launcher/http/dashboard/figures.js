// The headline figures. One that is not known is a dash, and one that misses a part says so.

import { badge, html, small } from "./dom.js";
import { ago, bytes, compact, counted, micros, percent, sum } from "./format.js";
import { answered } from "./history.js";
import { memoryShare, memoryTone } from "./members.js";
import { inNamespace } from "./tables.js";

export function figures(status, history) {
  return [...traffic(history.current), rows(status), fullest(status), tolerance(status), checkpoint(status)];
}

function figure(name, { value = "–", note = "", tone = "", partial = false }) {
  return html("div", { class: tone },
    html("dt", {}, name, " ", partial && badge("partial", "warn")),
    html("dd", {}, html("b", {}, value), small(note)));
}

function traffic(sample) {
  if (!sample) {
    return ["Keys a second", "Mean latency"].map((name) => figure(name, { note: "being measured" }));
  }
  const { partial } = sample;
  const rates = [...sample.rates.values()];
  const requests = sum(rates, (rate) => rate.requests);
  const busyMicros = sum(rates, (rate) => rate.requests * (rate.micros ?? 0));
  return [
    figure("Keys a second", {
      value: compact(Math.round(sum(rates, (rate) => rate.keys))),
      note: `in ${compact(Math.round(requests))} requests`,
      partial,
    }),
    figure("Mean latency", {
      value: requests > 0 ? micros(busyMicros / requests) : "–",
      note: "inside the servers",
      partial,
    }),
  ];
}

function rows({ tables, partial }) {
  const value = compact(sum(tables, (table) => table.rows));
  return figure("Rows", { value, note: `in ${counted(tables.length, "table")}`, partial });
}

function fullest({ servers }) {
  const [server] = servers.filter(answered).sort((a, b) => memoryShare(b) - memoryShare(a));
  return figure("Fullest server", !server ? { note: "no server answers" } : {
    value: percent(memoryShare(server)),
    note: `${bytes(server.memory_used)} of ${bytes(server.memory_budget)}`,
    tone: memoryTone(server),
    partial: servers.some((each) => !each.absent && !answered(each)),
  });
}

function tolerance({ ready, tolerates_failures: spare }) {
  return figure("Can lose", !ready ? { note: "training is held up" } : {
    value: counted(spare, "member"),
    note: "and go on training",
    tone: spare > 0 ? "" : "warn",
  });
}

function checkpoint(status) {
  const shown = newestCheckpoint(status);
  const note = [shown.note, "the last save failed"].filter(Boolean).join(" · ");
  return figure("Last checkpoint", status.save_failed ? { ...shown, note, tone: "bad" } : shown);
}

function newestCheckpoint(status) {
  const [newest] = status.namespaces.filter((each) => each.last_checkpoint)
    .sort((a, b) => b.last_checkpoint.time_millis - a.last_checkpoint.time_millis);
  if (newest) {
    const { name, time_millis: millis } = newest.last_checkpoint;
    return { value: ago(millis, status.time_millis), note: inNamespace(name, newest.name) };
  }
  // A new cluster learns of its checkpoints as it restores them.
  return status.ready || status.tables.length > 0 ? { value: "none" } : { note: "not known yet" };
}
