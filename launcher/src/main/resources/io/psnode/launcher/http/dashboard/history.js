// What the page remembers between statuses: rates, and what has just changed.

export const CHART_MILLIS = 300_000;

/** A failover is over in moments, so its traces stay long enough to be noticed. */
const TRACE_MILLIS = 60_000;
const HUES = 8;

export class History {
  /** Oldest first: { from, to, rates }, where rates maps an address to its traffic. */
  samples = [];
  /** By address: { server, since }, for servers that have just gone. */
  departed = new Map();

  #last = null;
  #lastMillis = 0;
  #hues = new Map();
  #promotedMillis = new Map();
  /** By address: the shards that a server held when it was last up. */
  #held = new Map();

  record(status, millis) {
    status.servers.map((server) => server.address).sort().forEach((address) => this.hue(address));
    if (this.#last?.cluster_id === status.cluster_id) {
      this.#sample(status, millis);
      this.#trace(status, millis);
    }
    this.#rememberCopies(status);
    this.#last = status;
    this.#lastMillis = millis;
  }

  /** The class that gives a server its colour, the same in every panel. */
  hue(address) {
    if (!this.#hues.has(address)) {
      this.#hues.set(address, `hue-${this.#hues.size % HUES}`);
    }
    return this.#hues.get(address);
  }

  /** The newest rates, by address. */
  get rates() {
    return this.samples.at(-1)?.rates ?? new Map();
  }

  justPromoted(shard) {
    return this.#lastMillis - (this.#promotedMillis.get(shard) ?? 0) < TRACE_MILLIS;
  }

  held(address) {
    return this.#held.get(address) ?? new Set();
  }

  #sample(status, millis) {
    const seconds = (millis - this.#lastMillis) / 1000;
    const before = new Map(this.#last.servers.map((server) => [server.address, server]));
    const rates = new Map();
    for (const now of status.servers.filter(answered)) {
      const then = before.get(now.address);
      // A restarted server counts from zero again.
      if (then && answered(then) && now.requests >= then.requests) {
        const requests = now.requests - then.requests;
        rates.set(now.address, {
          keys: (now.rows_moved - then.rows_moved) / seconds,
          requests: requests / seconds,
          micros: requests > 0 ? (now.latency_micros - then.latency_micros) / requests : null,
        });
      }
    }
    this.samples = this.samples.filter((sample) => sample.from > millis - CHART_MILLIS);
    this.samples.push({ from: this.#lastMillis, to: millis, rates });
  }

  #trace(status, millis) {
    for (const shard of status.shards) {
      const before = this.#last.shards[shard.shard];
      if (before && shard.primary && shard.primary !== before.primary) {
        this.#promotedMillis.set(shard.shard, millis);
      }
    }
    for (const server of this.#last.servers) {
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

/** A server that gave no figures shows a budget of 0. */
export const answered = (server) => server.state !== "unreachable" && server.memory_budget > 0;

export const inSync = (shard) => (shard.primary ? [shard.primary, ...shard.backups] : []);
