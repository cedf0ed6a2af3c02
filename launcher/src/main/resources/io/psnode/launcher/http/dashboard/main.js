// Draws each status as it comes, and says so when none does.

import { latencyChart, throughputChart } from "./charts.js";
import { show } from "./dom.js";
import { events } from "./events.js";
import { follow } from "./feed.js";
import { figures } from "./figures.js";
import { History } from "./history.js";
import { folders, members } from "./members.js";
import { replicas } from "./replicas.js";
import { shardMap } from "./shards.js";
import { namespaces, tables } from "./tables.js";
import { trainers } from "./trainers.js";
import { banner, failedVerdict, joined, lateVerdict, verdictOf } from "./verdict.js";

/** By the id of the element that it fills: a function of the status, the history and that element. */
const PANELS = {
  figures,
  shards: shardMap,
  throughput: throughputChart,
  latency: latencyChart,
  members,
  events,
  trainers,
  replicas,
  tables,
  namespaces,
  folders,
};

const main = document.querySelector("main");
const history = new History();

function announce(verdict) {
  document.title = `${verdict.word} · ps-node`;
  main.classList.toggle("stale", Boolean(verdict.stale));
  show("verdict", banner(verdict));
}

function draw(status) {
  history.record(status);
  announce(verdictOf(status));
  const name = status.cluster_name === "ps-node" ? "" : status.cluster_name;
  show("cluster-name", document.createTextNode(name));
  // A node outside the cluster knows nothing of it, and empty panels would say that there is nothing.
  main.hidden = !joined(status);
  for (const [id, panel] of Object.entries(PANELS)) {
    show(id, panel(status, history, document.getElementById(id)));
  }
}

/** A node that has already failed to answer keeps that worse verdict. */
function markLate() {
  if (!main.classList.contains("stale")) {
    announce(lateVerdict(history.last));
  }
}

follow({
  onStatus: draw,
  onLate: markLate,
  onFailure: (error) => announce(failedVerdict(history.last, error)),
});
