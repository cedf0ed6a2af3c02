// The map of shards: a lane for each server, a column for each shard.

import { badge, empty, html, small } from "./dom.js";
import { inSync } from "./history.js";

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
    countLane(status, dense));
}

export const byName = (a, b) =>
  `${a.name} ${a.address}`.localeCompare(`${b.name} ${b.address}`, "en", { numeric: true });

function lane(attributes, label, cells) {
  return html("div", attributes, html("div", {}, label), html("div", { class: "cells" }, cells));
}

function serverLane(server, status, history) {
  const { address, name, state, absent } = server;
  const label = [
    html("i", { class: "swatch" }),
    html("span", { class: "name", title: address }, name || address),
    state !== "up" && badge(absent && state === "unreachable" ? "absent" : state, TONES[state]),
  ];
  const cells = status.shards.map((shard) => {
    const role = roleOf(server, shard, history);
    const title = `Shard ${shard.shard}, epoch ${shard.epoch}: ${role || "no copy"}`;
    return html("i", { class: `cell ${role}`, title });
  });
  return lane({ class: `lane ${history.hue(address)}`, "data-address": address }, label, cells);
}

function roleOf({ address, state }, shard, history) {
  if (state === "left") {
    return "";
  } else if (shard.unreadable.includes(address)) {
    return "unreadable";
  } else if (shard.loading.includes(address)) {
    return "loading";
  } else if (shard.away.includes(address) && !shard.building.includes(address)) {
    return "away";
  } else if (state === "unreachable" || state === "lost") {
    return history.held(address).has(shard.shard) || inSync(shard).includes(address) ? "dead" : "";
  } else if (shard.primary === address) {
    return history.justPromoted(shard.shard) ? "primary promoted" : "primary";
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
    const copies = inSync(shard).filter((address) => reachable.has(address) &&
      !shard.loading.includes(address) && !shard.unreadable.includes(address)).length;
    const tone = copies === 0 ? "bad" : copies < wanted ? "warn" : "good";
    const title = `Shard ${shard.shard}: ${copies} of ${wanted} copies in sync`;
    return html("i", { class: `count ${tone}`, title }, !dense && `${copies}`);
  });
  return lane({ class: "lane" }, small("copies in sync"), cells);
}
