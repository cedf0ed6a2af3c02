// The top of the page: one verdict on the cluster, and its headline figures.

import { html, small } from "./dom.js";
import { ago, bytes, compact, counted, micros, sum } from "./format.js";
import { answered } from "./history.js";

/** Returns { tone, word, detail }. The worst news comes first. */
export function verdictOf(status) {
  const members = [...status.servers, ...status.schedulers];
  const away = members.filter((member) => member.state === "unreachable");
  const troubles = [
    ...away.map((member) => `${member.name || member.address} is ${member.absent ? "absent" : "unreachable"}.`),
    ...members.filter((member) => member.disk_fault)
      .map((member) => `The disk of ${member.name || member.address} takes no writes.`),
    status.under_replicated > 0 && `${counted(status.under_replicated, "shard")} short of a copy.`,
  ].filter(Boolean).join(" ");
  if (!status.ready) {
    const detail = `Waiting for ${status.waiting_for}. ${troubles}`;
    if (status.lost_shards.length > 0) {
      return { tone: "bad", word: "Shards lost", detail };
    } else if (status.unreadable_shards.length > 0) {
      return { tone: "bad", word: "Shards unreadable", detail };
    } else if (!status.quorum && status.awaited.length > 0) {
      return { tone: "bad", word: "No quorum", detail };
    }
    return status.shards.length === 0
      ? { tone: "quiet", word: "Starting", detail }
      : { tone: "bad", word: "Interrupted", detail };
  } else if (troubles) {
    return { tone: "warn", word: "Degraded", detail: `${troubles} Every shard is served.` };
  } else if (status.moving > 0) {
    const detail = `${counted(status.moving, "shard")} on the move. Every shard is served.`;
    return { tone: "good", word: "Rebalancing", detail };
  }
  const detail = `${counted(status.shards.length, "shard")} on ${counted(status.servers.length, "server")}.`;
  return { tone: "good", word: "Healthy", detail };
}

export function banner({ tone, word, detail }, warnings) {
  return html("div", { class: tone },
    html("strong", {}, word), " ", detail,
    html("ul", {}, warnings.map((warning) => html("li", {}, `Warning: ${warning}`))));
}

export function figures(status, history) {
  const rates = [...history.rates.values()];
  const requests = sum(rates, (rate) => rate.requests);
  const busyMicros = sum(rates, (rate) => rate.requests * (rate.micros ?? 0));
  const fullest = status.servers.filter(answered)
    .sort((a, b) => memoryShare(b) - memoryShare(a))[0];
  const spare = status.tolerates_failures;
  const checkpoint = status.namespaces.flatMap((each) => each.last_checkpoint ?? [])
    .sort((a, b) => b.time_millis - a.time_millis)[0];
  return [
    figure("Keys a second", compact(Math.round(sum(rates, (rate) => rate.keys))),
      `in ${compact(Math.round(requests))} requests`),
    figure("Mean latency", requests > 0 ? micros(busyMicros / requests) : "–", "inside the servers"),
    figure("Rows", compact(sum(status.tables, (table) => table.rows)),
      `in ${counted(status.tables.length, "table")}${status.partial ? ", partly counted" : ""}`,
      status.partial ? "warn" : ""),
    fullest
      ? figure("Fullest server", `${Math.round(100 * memoryShare(fullest))}%`,
        `${bytes(fullest.memory_used)} of ${bytes(fullest.memory_budget)}`, memoryTone(fullest))
      : figure("Fullest server", "–", "no server answers"),
    figure("Can lose", counted(spare, "member"), "and go on training", spare > 0 ? "" : "warn"),
    figure("Last checkpoint", checkpoint ? ago(checkpoint.time_millis) : "none", checkpoint?.name ?? ""),
  ];
}

function figure(name, value, note, tone = "") {
  return html("div", { class: tone },
    html("dt", {}, name), html("dd", {}, html("b", {}, value), small(note)));
}

export const memoryShare = (server) => server.memory_used / server.memory_budget;

export function memoryTone(server) {
  const share = memoryShare(server);
  return share > 0.9 ? "bad" : share > 0.75 ? "warn" : "";
}
