// What the page remembers between statuses: rates, and what has just changed.

export const CHART_MILLIS = 300_000;

/** A failover is over in moments, so its traces stay long enough to be noticed. */
const TRACE_MILLIS = 60_000;

/** Statuses come closer than this even while a member is silent. Further apart, nobody watched. */
const GAP_MILLIS = 5_000;
const HUES = 8;

export class History {
  /** The newest status. All times here are those of the node that gave it. */
  last = null;
  /**
   * Oldest first: { from, to, rates, partial }. `rates` maps an address to its traffic, and is
   * partial if it lacks a server that had shards to serve. No sample covers a gap.
   */
  samples = [];
  /** By address: { server, since }, for servers that have just gone. */
  departed = new Map();

  #hues = new Map();
  #promotedMillis = new Map();
  /** By address: the shards that a server held when it was last up. */
  #held = new Map();

  record(status) {
    status.servers.map((server) => server.address).sort().forEach((address) => this.hue(address));
    const now = status.time_millis;
    // A clock that was set back leaves samples in the future.
    this.samples = this.samples.filter(({ from, to }) => from > now - CHART_MILLIS && to <= now);
    const elapsed = this.last?.cluster_id === status.cluster_id ? now - this.last.time_millis : Infinity;
    if (elapsed > 0 && elapsed <= GAP_MILLIS) {
      this.samples.push(sampleBetween(this.last, status));
    }
    if (elapsed <= TRACE_MILLIS) {
      this.#trace(status);
    } else {
      this.departed.clear();
    }
    this.#rememberCopies(status);
    this.last = status;
  }

  /** The class that gives a server its colour, the same in every panel. */
  hue(address) {
    if (!this.#hues.has(address)) {
      this.#hues.set(address, `hue-${this.#hues.size % HUES}`);
    }
    return this.#hues.get(address);
  }

  /** The sample that ends with the newest status; null after a gap. */
  get current() {
    const sample = this.samples.at(-1);
    return sample?.to === this.last.time_millis ? sample : null;
  }

  justPromoted(shard) {
    return this.last.time_millis - (this.#promotedMillis.get(shard) ?? -Infinity) < TRACE_MILLIS;
  }

  held(address) {
    return this.#held.get(address) ?? new Set();
  }

  #trace(status) {
    const millis = status.time_millis;
    for (const shard of status.shards) {
      const before = this.last.shards[shard.shard];
      if (before && shard.primary && shard.primary !== before.primary) {
        this.#promotedMillis.set(shard.shard, millis);
      }
    }
    for (const server of this.last.servers) {
      this.departed.set(server.address, { server, since: millis });
    }
    status.servers.forEach((server) => this.departed.delete(server.address));
    for (const [address, { since }] of this.departed) {
      if (millis - since > TRACE_MILLIS) {
        this.departed.delete(address);
        this.#held.delete(address);
      }
    }
  }

  #rememberCopies(status) {
    for (const { address } of status.servers.filter(answered)) {
      const own = status.shards.filter((shard) => inSync(shard).includes(address));
      this.#held.set(address, new Set(own.map((shard) => shard.shard)));
    }
  }
}

function sampleBetween(earlier, later) {
  const before = new Map(earlier.servers.filter(answered).map((server) => [server.address, server]));
  const rates = new Map();
  for (const now of later.servers.filter(answered)) {
    const then = before.get(now.address);
    // A restarted server counts from zero again.
    if (then && now.uptime_millis > then.uptime_millis && now.requests >= then.requests) {
      // Only the server knows when it read its counters: a status may wait seconds for another.
      const seconds = (now.uptime_millis - then.uptime_millis) / 1000;
      const requests = now.requests - then.requests;
      rates.set(now.address, {
        keys: (now.rows_moved - then.rows_moved) / seconds,
        requests: requests / seconds,
        micros: requests > 0 ? (now.latency_micros - then.latency_micros) / requests : null,
      });
    }
  }
  const partial = [...earlier.servers, ...later.servers]
    .some((server) => server.primaries > 0 && !rates.has(server.address));
  return { from: earlier.time_millis, to: later.time_millis, rates, partial };
}

/** A member that gave no figures shows an uptime of 0. */
export const answered = (member) => member.state !== "unreachable" && member.uptime_millis > 0;

export const inSync = (shard) => (shard.primary ? [shard.primary, ...shard.backups] : []);
