// Asks this node for the cluster's status once a second, and draws it.

import { latencyChart, throughputChart } from "./charts.js";
import { show } from "./dom.js";
import { clock } from "./format.js";
import { History } from "./history.js";
import { events, folders, members, namespaces, tables, trainers } from "./lists.js";
import { shardMap } from "./shards.js";
import { banner, figures, verdictOf } from "./summary.js";

const PAUSE_MILLIS = 1_000;
const PATIENCE_MILLIS = 15_000;

// Relative, for a proxy's prefix; and without any password in the address, which fetch refuses.
const STATUS_URL = new URL("api/status", location.origin + location.pathname);

const history = new History();
let lastAnswerMillis = null;

async function fetchStatus() {
  const response = await fetch(STATUS_URL, { signal: AbortSignal.timeout(PATIENCE_MILLIS) });
  if (!response.ok) {
    throw new Error((await response.text()).trim());
  }
  return response.json();
}

function announce(verdict, warnings, stale) {
  document.title = `${verdict.word} · ps-node`;
  document.querySelector("main").classList.toggle("stale", stale);
  show("verdict", banner(verdict, warnings));
}

function draw(status) {
  announce(verdictOf(status), status.warnings, false);
  const name = status.cluster_name === "ps-node" ? "" : status.cluster_name;
  show("cluster-name", document.createTextNode(name));
  show("figures", figures(status, history));
  show("shards", shardMap(status, history));
  show("throughput", throughputChart(document.getElementById("throughput"), history, status.events));
  show("latency", latencyChart(document.getElementById("latency"), history, status.events));
  show("members", members(status, history));
  show("folders", folders(status));
  show("events", events(status));
  show("namespaces", namespaces(status));
  show("tables", tables(status));
  show("trainers", trainers(status));
}

function drawSilence(error) {
  const since = lastAnswerMillis === null ? "" : ` The page shows ${clock(lastAnswerMillis)}.`;
  const detail = `This node gives no status (${error.message}).${since}` +
    " The cluster may be fine: every member serves this page.";
  announce({ tone: "bad", word: "No answer", detail }, [], true);
}

async function poll() {
  // Servers read their counters when asked. The answer comes seconds later if one is silent.
  const askedMillis = Date.now();
  const status = await fetchStatus().catch(drawSilence);
  setTimeout(poll, PAUSE_MILLIS);
  if (status) {
    lastAnswerMillis = askedMillis;
    history.record(status, askedMillis);
    draw(status);
  }
}

poll();
