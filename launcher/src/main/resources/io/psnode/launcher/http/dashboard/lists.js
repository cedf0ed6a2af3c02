// Members, data folders, events, namespaces, tables and trainers.

import { badge, empty, html, meter, small, table } from "./dom.js";
import { ago, bytes, compact, counted, exact, micros, moment } from "./format.js";
import { answered } from "./history.js";
import { byName } from "./shards.js";
import { memoryShare, memoryTone } from "./summary.js";

const MEMBER_TONES = { up: "good", leaving: "warn", unreachable: "bad" };
const TRAINER_TONES = { dropped: "bad", expected: "warn", active: "good", finished: "quiet" };
const MAX_TRAINERS_SHOWN = 50;

export function members(status, history) {
  const rows = [
    ...[...status.servers].sort(byName).map((server) => {
      const hue = history.hue(server.address);
      return [...identity(server, status, hue, []), ...load(server, history, hue)];
    }),
    ...[...status.schedulers].sort(byName).map((scheduler) =>
      [...identity(scheduler, status, "", ["scheduler"]), "", "", exact(scheduler.sessions), ""]),
  ];
  return rows.length === 0
    ? empty("This node has not joined a cluster.")
    : table(["Node", "State", "Rows", "Keys/s", "Clients", "Memory"], rows);
}

function identity({ address, name, label, state, absent }, status, hue, roles) {
  const notes = [name && address, ...roles, address === status.coordinator && "coordinator", label];
  return [
    [html("i", { class: `swatch ${hue}` }), name || address, small(notes.filter(Boolean).join(" · "))],
    badge(absent ? "absent" : state, MEMBER_TONES[state]),
  ];
}

function load(server, history, hue) {
  if (!answered(server)) {
    return ["–", "–", "–", "–"];
  }
  const rate = history.rates.get(server.address);
  return [
    compact(server.rows),
    rate ? compact(Math.round(rate.keys)) : "–",
    exact(server.sessions),
    [
      `${bytes(server.memory_used)} of ${bytes(server.memory_budget)}`,
      meter(memoryShare(server), `${hue} ${memoryTone(server)}`),
    ],
  ];
}

export function folders(status) {
  const rows = [...status.servers, ...status.schedulers].sort(byName).map((member) => {
    const folder = member.data_folder;
    const node = [member.name || member.address, small(folder?.path ?? "")];
    return folder
      ? [
        node,
        diskBadge(member),
        bytes(folder.snapshot_bytes),
        bytes(folder.free_bytes),
        bytes(folder.unsynced_bytes),
        folder.waited_millis > 0 ? micros(1000 * folder.waited_millis) : "0",
        [
          `${bytes(folder.log_bytes)} of ${bytes(folder.log_limit_bytes)}`,
          meter(folder.log_bytes / Math.max(1, folder.log_limit_bytes), ""),
        ],
      ]
      : [node, diskBadge(member), "–", "–", "–", "–", "–"];
  });
  return rows.length === 0
    ? empty("This node has not joined a cluster.")
    : table(["Node", "Disk", "Snapshots", "Free", "Unsynced", "Writes waited", "Log"], rows);
}

function diskBadge({ ephemeral, disk_fault: fault, data_folder: folder }) {
  if (fault) {
    return badge("takes no writes", "bad");
  } else if (!folder) {
    return badge(ephemeral ? "ephemeral" : "no answer", "quiet");
  }
  return folder.slow ? badge("slow", "warn") : badge("fine", "good");
}

export function events(status) {
  const items = [...status.events].reverse().map((event) =>
    html("li", { class: event.alarming ? "bad" : "" },
      html("time", {}, moment(event.time_millis)), html("span", {}, event.text)));
  return items.length === 0 ? empty("Nothing has happened yet.") : html("ol", {}, items);
}

export function namespaces(status) {
  const largest = Math.max(1, ...status.namespaces.map((each) => each.bytes));
  const rows = status.namespaces.map((each) => [
    each.name,
    exact(each.tables),
    exact(each.rows),
    exact(each.groups),
    each.last_checkpoint ? [ago(each.last_checkpoint.time_millis), small(each.last_checkpoint.name)] : "none",
    [bytes(each.bytes), meter(each.bytes / largest, "")],
  ]);
  return rows.length === 0
    ? empty("None is in use yet.")
    : table(["Name", "Tables", "Rows", "Groups", "Last checkpoint", "Size"], rows);
}

const prefix = (namespace) => (namespace === "default" ? "" : `in ${namespace} · `);

export function tables(status) {
  const largest = Math.max(1, ...status.tables.map((each) => each.bytes));
  const rows = [...status.tables].sort((a, b) => b.bytes - a.bytes).map((each) => {
    const shape = each.shape.length > 0 ? `dense ${each.shape.join(" × ")}` : `dim ${each.dim}`;
    return [
      [each.name, small(`${prefix(each.namespace)}${shape} · ${each.optimizer}`)],
      exact(each.rows),
      each.skipped > 0 ? badge(compact(each.skipped), "warn") : "0",
      compact(each.evicted),
      [bytes(each.bytes), meter(each.bytes / largest, "")],
    ];
  });
  return rows.length === 0
    ? empty("No tables yet. A client creates them.")
    : [
      ...(status.partial ? [empty("Partial figures: they do not count each shard once.")] : []),
      table(["Name", "Rows", "Skipped", "Evicted", "Size"], rows),
    ];
}

export function trainers(status) {
  return status.groups.length === 0
    ? empty("No groups. Clients that join none are counted under Members.")
    : status.groups.flatMap(group);
}

function group({ name, namespace, mode, trainers: all }) {
  const urgency = (trainer) => Object.keys(TRAINER_TONES).indexOf(trainer.state);
  const worstLag = Math.max(0, ...all.map((trainer) => trainer.lag));
  const topStep = Math.max(1, ...all.map((trainer) => trainer.step));
  const rows = [...all]
    .sort((a, b) => urgency(a) - urgency(b) || b.lag - a.lag || a.rank - b.rank)
    .slice(0, MAX_TRAINERS_SHOWN)
    .map((trainer) => {
      const slowest = worstLag > 0 && trainer.lag === worstLag;
      return [
        [`Rank ${trainer.rank} `, slowest && badge("slowest", "warn")],
        badge(trainer.state, TRAINER_TONES[trainer.state]),
        exact(trainer.lag),
        exact(trainer.discarded),
        [exact(trainer.step), meter(trainer.step / topStep, slowest ? "warn" : "")],
      ];
    });
  const hidden = all.length > rows.length ? `, ${rows.length} shown` : "";
  return [
    html("h3", {}, name, " ", small(`${prefix(namespace)}${mode} · ${counted(all.length, "rank")}${hidden}`)),
    table(["Trainer", "State", "Steps behind", "Discarded", "Step"], rows),
  ];
}
