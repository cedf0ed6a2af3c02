// The members, and their data folders.

import { badge, html, meter, small, table } from "./dom.js";
import { bytes, compact, exact, micros } from "./format.js";
import { answered } from "./history.js";

const MEMBER_TONES = { up: "good", leaving: "warn", unreachable: "bad" };

export const byName = (a, b) =>
  `${a.name} ${a.address}`.localeCompare(`${b.name} ${b.address}`, "en", { numeric: true });

export const memoryShare = (server) => server.memory_used / server.memory_budget;

export function memoryTone(server) {
  const share = memoryShare(server);
  return share > 0.9 ? "bad" : share > 0.75 ? "warn" : "";
}

export function members(status, history) {
  const rows = [
    ...[...status.servers].sort(byName).map((server) => {
      const hue = history.hue(server.address);
      return [...identity(server, status, hue, []), ...load(server, history, hue)];
    }),
    ...[...status.schedulers].sort(byName).map((scheduler) =>
      [...identity(scheduler, status, "", ["scheduler"]), "–", "–", answered(scheduler) ? exact(scheduler.sessions) : "–", "–"]),
  ];
  return table(["Node", "State", "Rows", "Keys/s", "Clients", "Memory"], rows);
}

function identity({ address, name, label, state, absent, replaced }, status, hue, roles) {
  const notes = [name && address, ...roles, address === status.coordinator && "coordinator", label];
  return [
    [html("i", { class: `swatch ${hue}` }), name || address, small(notes.filter(Boolean).join(" · "))],
    badge(replaced ? "replaced" : absent ? "absent" : state, MEMBER_TONES[state]),
  ];
}

function load(server, history, hue) {
  if (!answered(server)) {
    return ["–", "–", "–", "–"];
  }
  const rate = history.current?.rates.get(server.address);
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
  return table(["Node", "Disk", "Snapshots", "Free", "Unsynced", "Writes waited", "Log"], rows);
}

function diskBadge({ ephemeral, disk_fault: fault, data_folder: folder }) {
  if (fault) {
    return badge("takes no writes", "bad");
  } else if (!folder) {
    return badge(ephemeral ? "ephemeral" : "no answer", "quiet");
  } else if (folder.damaged_copies > 0) {
    return badge("had damage", "warn");
  }
  return folder.slow ? badge("slow", "warn") : badge("fine", "good");
}
