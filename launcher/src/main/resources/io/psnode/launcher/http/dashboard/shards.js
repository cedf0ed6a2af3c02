// The map of shards: a lane for each server, a column for each shard.

import { badge, empty, html, small } from "./dom.js";
import { compact } from "./format.js";
import { inSync } from "./history.js";
import { byName } from "./members.js";

const MAX_COLUMNS = 64;
const TONES = { leaving: "warn", unreachable: "bad", lost: "bad", left: "quiet" };

export function shardMap(status, history) {
  if (status.shards.length === 0) {
    return empty("No shards have been placed yet.");
  }
  const gone = [...history.departed.values()].map(({ server }) =>
    ({ ...server, state: server.state === "leaving" ? "left" : "lost" }));
  const servers = [...status.servers, ...gone].sort(byName);
  const dense = status.shards.length > MAX_COLUMNS;
  const style = { "--columns": Math.min(MAX_COLUMNS, status.shards.length) };
  return html("div", { class: dense ? "dense" : "", style },
    servers.map((server) => serverLane(server, status, history)),
    countLane(status, dense),
    loadLane(status));
}

function lane(attributes, label, cells) {
  return html("div", attributes, html("div", {}, label), html("div", { class: "cells" }, cells));
}

function serverLane(server, status, history) {
  const { address, name, state, absent, replaced } = server;
  const label = [
    html("i", { class: "swatch" }),
    html("span", { class: "name", title: address }, name || address),
    state !== "up" && badge(state !== "unreachable" ? state : replaced ? "replaced" : absent ? "absent" : state, TONES[state]),
  ];
  const cells = status.shards.map((shard) => {
    const role = roleOf(server, shard, status, history);
    const title = `Shard ${shard.shard}, epoch ${shard.epoch}: ${role || "no copy"}`;
    return html("i", { class: `cell ${role}`, title });
  });
  return lane({ class: `lane ${history.hue(address)}`, "data-address": address }, label, cells);
}

function roleOf({ address, state }, shard, status, history) {
  if (state === "left") {
    return "";
  } else if (status.lost_shards.includes(shard.shard) && inSync(shard).includes(address)) {
    // A lost shard is given new copies at once, but they hold none of its rows.
    return "dead";
  } else if (shard.unreadable.includes(address)) {
    return "unreadable";
  } else if (shard.loading.includes(address)) {
    return "loading";
  } else if (shard.away.includes(address) && !shard.building.includes(address)) {
    return "away";
  } else if (state === "unreachable" || state === "lost") {
    return history.held(address).has(shard.shard) || inSync(shard).includes(address) ? "dead" : "";
  } else if (shard.primary === address) {
    return !shard.served ? "primary unserved" : history.justPromoted(shard.shard) ? "primary promoted" : "primary";
  } else if (shard.backups.includes(address)) {
    return "backup";
  }
  return shard.building.includes(address) ? "building" : "";
}

function countLane(status, dense) {
  const staying = status.servers.filter((server) => server.state !== "leaving" || !server.ephemeral);
  const wanted = Math.max(1, Math.min(status.copies, staying.length));
  const reachable = new Set(status.servers
    .filter((server) => server.state !== "unreachable" && !server.disk_fault)
    .map((server) => server.address));
  const cells = status.shards.map((shard) => {
    const lost = status.lost_shards.includes(shard.shard);
    const copies = lost ? 0 : inSync(shard).filter((address) => reachable.has(address) &&
      !shard.loading.includes(address) && !shard.unreadable.includes(address)).length;
    const tone = copies === 0 || !shard.served ? "bad" : copies < wanted ? "warn" : "good";
    const news = lost ? "lost" : `${copies} of ${wanted} copies in sync${shard.served ? "" : ", not served"}`;
    return html("i", { class: `count ${tone}`, title: `Shard ${shard.shard}: ${news}` }, !dense && `${copies}`);
  });
  return lane({ class: "lane" }, small("copies in sync"), cells);
}

function loadLane({ shards }) {
  const loadOf = (shard) => shard.keys_per_second ?? 0;
  const [busiest] = [...shards].sort((a, b) => loadOf(b) - loadOf(a));
  const peak = loadOf(busiest);
  const cells = shards.map((shard) => {
    const title = `Shard ${shard.shard}: ${compact(loadOf(shard))} keys a second`;
    const style = { height: `${Math.ceil(100 * loadOf(shard) / (peak || 1))}%` };
    return typeof shard.keys_per_second === "number"
      ? html("i", { class: "load", title }, html("i", { style }))
      : html("i", { class: "load unknown", title: `Shard ${shard.shard}: not measured yet` });
  });
  const label = peak > 0 ? `load: up to ${compact(peak)} keys/s, on shard ${busiest.shard}` : "load";
  return lane({ class: "lane" }, small(label), cells);
}
