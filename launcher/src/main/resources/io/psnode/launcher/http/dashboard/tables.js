// Tables, and the namespaces that own them.

import { badge, empty, html, meter, note, small, table } from "./dom.js";
import { ago, bytes, compact, exact } from "./format.js";

export const inNamespace = (text, namespace) => (namespace === "default" ? text : `${text} · in ${namespace}`);

export function tables(status) {
  const rows = [...status.tables].sort((a, b) => b.bytes - a.bytes).map((each) => {
    const shape = each.shape.length > 0 ? `dense ${each.shape.join(" × ")}` : `dim ${each.dim}`;
    return [
      [each.name, small(inNamespace(`${shape} · ${each.optimizer}`, each.namespace))],
      exact(each.rows),
      each.skipped > 0 ? badge(compact(each.skipped), "warn") : "0",
      compact(each.evicted),
      size(each, status.tables),
      each.hot_keys.length > 0 ? html("ol", { class: "keys" }, each.hot_keys.map(hotKey)) : "–",
    ];
  });
  return rows.length === 0
    ? none(status, "No tables yet. A client creates them.")
    : totals(status, ["Name", "Rows", "Skipped", "Evicted", "Size", "Hottest keys"], rows);
}

function hotKey({ key, shard, per_second: rate }) {
  return html("li", { title: `In shard ${shard}` }, key, " ", small(`${compact(rate)}/s`));
}

export function namespaces(status) {
  const rows = status.namespaces.map(({ last_checkpoint: last, ...each }) => [
    each.name,
    exact(each.tables),
    exact(each.rows),
    exact(each.groups),
    last ? [ago(last.time_millis, status.time_millis), small(last.name)] : "none",
    size(each, status.namespaces),
  ]);
  return rows.length === 0
    ? none(status, "No namespace is in use yet.")
    : totals(status, ["Name", "Tables", "Rows", "Groups", "Last checkpoint", "Size"], rows);
}

function size(one, all) {
  return [bytes(one.bytes), meter(one.bytes / Math.max(1, ...all.map((each) => each.bytes)), "")];
}

/** A cluster that is not ready may be about to restore some. */
const none = (status, text) => empty(status.ready ? text : "Not known until the cluster is ready.");

function totals(status, headings, rows) {
  return [status.partial && note("Partial figures: they do not count each shard once."), table(headings, rows)];
}
