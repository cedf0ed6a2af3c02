// The line at the top: one verdict, as { tone, word, detail, warnings, stale }.

import { html } from "./dom.js";
import { clock, counted } from "./format.js";

export const joined = (status) => status.servers.length + status.schedulers.length > 0;

export function verdictOf(status) {
  const verdict = status.ready ? whileServing(status) : whileWaiting(status);
  return { ...verdict, warnings: status.warnings };
}

/** The worst news comes first. */
function whileWaiting(status) {
  const detail = `Waiting for ${status.waiting_for}. ${troubles(status)}`;
  if (!joined(status)) {
    return { tone: "quiet", word: "Joining", detail: `${detail}Until then, this node knows nothing of the cluster.` };
  } else if (status.lost_shards.length > 0) {
    return { tone: "bad", word: "Shards lost", detail };
  } else if (status.unreadable_shards.length > 0) {
    return { tone: "bad", word: "Shards unreadable", detail };
  } else if (!status.quorum && status.awaited.length > 0) {
    return { tone: "bad", word: "No quorum", detail: `This is one node's own view. ${detail}` };
  }
  return status.shards.length === 0
    ? { tone: "quiet", word: "Starting", detail }
    : { tone: "bad", word: "Interrupted", detail };
}

function whileServing(status) {
  const served = (news) => `${news} Every shard is served.`;
  if (status.save_failed) {
    return { tone: "bad", word: "Save failed", detail: served(troubles(status)) };
  } else if (troubles(status)) {
    return { tone: "warn", word: "Degraded", detail: served(troubles(status)) };
  } else if (status.warnings.length > 0) {
    return { tone: "warn", word: "Needs attention", detail: served(`${counted(status.warnings.length, "warning")}.`) };
  } else if (status.moving > 0) {
    return { tone: "good", word: "Rebalancing", detail: served(`${counted(status.moving, "shard")} on the move.`) };
  }
  const detail = `${counted(status.shards.length, "shard")} on ${counted(status.servers.length, "server")}.`;
  return { tone: "good", word: "Healthy", detail };
}

const missing = ({ replaced, absent }) => (replaced ? "replaced by a new node" : absent ? "absent" : "unreachable");

function troubles(status) {
  const members = [...status.servers, ...status.schedulers];
  return [
    ...members.filter((member) => member.state === "unreachable")
      .map((member) => `${member.name || member.address} is ${missing(member)}.`),
    ...members.filter((member) => member.disk_fault)
      .map((member) => `The disk of ${member.name || member.address} takes no writes.`),
    status.under_replicated > 0 && `${counted(status.under_replicated, "shard")} short of a copy.`,
    status.save_failed && "The last checkpoint could not be saved.",
  ].filter(Boolean).join(" ");
}

/** `last` is the status that the page still shows, or null. */
export const lateVerdict = (last) =>
  silence("warn", "Stale", "This node's answer is late: it is frozen, busy, or waiting for a silent member.", last);

export const failedVerdict = (last, error) =>
  silence("bad", "No answer", `This node gives no status (${error.message}).`, last);

function silence(tone, word, cause, last) {
  const since = last ? ` The page shows ${clock(last.time_millis)}.` : "";
  const detail = `${cause}${since} The cluster may be fine: every member serves this page.`;
  return { tone, word, detail, warnings: [], stale: true };
}

export function banner({ tone, word, detail, warnings }) {
  return html("div", { class: tone },
    html("p", {}, html("strong", {}, word), " ", detail),
    html("ul", {}, warnings.map((warning) => html("li", {}, `Warning: ${warning}`))));
}
