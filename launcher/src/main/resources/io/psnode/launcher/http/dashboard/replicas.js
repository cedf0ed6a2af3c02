// The replicas that report to the cluster, and how far behind they are.

import { badge, empty, meter, small, table } from "./dom.js";
import { bytes, compact, counted, micros } from "./format.js";
import { byName, memoryShare, memoryTone } from "./members.js";
import { inNamespace } from "./tables.js";

/** From here on the status warns. */
const LAGGING_MILLIS = 10000;

export function replicas(status) {
  const rows = [...status.replicas].sort(byName).map((each) => [
    [each.name || each.address, small(each.name ? each.address : "")],
    state(each),
    each.lag_millis === undefined ? "–" : micros(1000 * each.lag_millis),
    [counted(each.tables, "table"), small(inNamespace(each.dtype, each.namespace))],
    compact(each.rows),
    [`${bytes(each.memory_used)} of ${bytes(each.memory_budget)}`, meter(memoryShare(each), memoryTone(each))],
  ]);
  return rows.length === 0
    ? empty("No replica follows this cluster. Start one with --role replica.")
    : table(["Replica", "State", "Lag", "Serves", "Rows", "Memory"], rows);
}

function state(replica) {
  if (replica.state !== "ready") {
    return badge(replica.state, replica.state === "silent" ? "bad" : "quiet");
  }
  return replica.lag_millis > LAGGING_MILLIS ? badge("lagging", "warn") : badge("ready", "good");
}
