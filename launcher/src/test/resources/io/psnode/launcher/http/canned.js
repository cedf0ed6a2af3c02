// Runs before the dashboard's own scripts, and gives the test the page's timers and its fetch.

window.canned = (() => {
  // The node's clock is years from the browser's, so nothing that mixes the two can pass.
  const START_MILLIS = Date.UTC(2020, 5, 15, 12);
  const ADDRESSES = ["a:1", "b:1", "c:1"];
  const timers = new Map();
  let elapsed = 0;
  let timerCount = 0;
  let request = null;

  window.setTimeout = (run, millis) => {
    timers.set(++timerCount, { run, due: elapsed + millis });
    return timerCount;
  };
  window.clearTimeout = (id) => timers.delete(id);
  window.fetch = () => new Promise((resolve, reject) => (request = { resolve, reject }));

  function pass(millis) {
    const end = elapsed + millis;
    for (;;) {
      const [id, timer] = [...timers].sort((a, b) => a[1].due - b[1].due)[0] ?? [];
      if (!timer || timer.due > end) {
        break;
      }
      timers.delete(id);
      elapsed = timer.due;
      timer.run();
    }
    elapsed = end;
  }

  /** Each server moves 1,000 keys a second. */
  const server = (address) => ({
    address, name: "", label: "", state: "up", disk_fault: "", rows: 100, primaries: 10, sessions: 2,
    memory_used: 2 ** 28, memory_budget: 2 ** 30, uptime_millis: 1 + elapsed,
    requests: Math.floor(elapsed / 100), rows_moved: elapsed, latency_micros: 20 * elapsed,
    data_folder: { path: "/data", log_bytes: 2 ** 20, log_limit_bytes: 2 ** 22, free_bytes: 2 ** 36 },
  });

  const shard = (_, number) => ({
    shard: number, served: true, keys_per_second: number === 7 ? 520 : 80,
    primary: ADDRESSES[number % 3], backups: [ADDRESSES[(number + 1) % 3]],
    building: [], away: [], loading: [], unreadable: [],
  });

  return {
    pass,
    answer: (status) => request.resolve({ ok: true, json: async () => status }),
    refuse: () => request.reject(new Error("refused")),
    group: (name, mode, ...trainers) => ({
      name, mode, trainers: trainers.map((trainer, rank) => ({ rank, state: "active", step: 9, ...trainer })),
    }),
    replica: (name, state, lag) => ({
      name, state, lag_millis: lag, address: "r:1", namespace: "default", dtype: "int8", tables: 2, rows: 300,
      memory_used: 2 ** 20, memory_budget: 2 ** 30, problem: "",
    }),
    healthy: () => ({
      cluster_name: "ps-node", cluster_id: "x", time_millis: START_MILLIS + elapsed,
      ready: true, waiting_for: "", quorum: true, coordinator: "a:1", copies: 2, tolerates_failures: 1,
      awaited: [], lost_shards: [], unreadable_shards: [], warnings: [], events: [], groups: [], replicas: [],
      servers: ADDRESSES.map(server), schedulers: [], shards: Array.from({ length: 32 }, shard),
      tables: [{
        name: "users", dim: 16, shape: [], optimizer: "adagrad", fingerprint: "", rows: 300, bytes: 4096,
        hot_keys: [{ key: "-9007199254740993123", shard: 7, per_second: 440 }, { key: "5", per_second: 12 }],
      }],
      namespaces: [{
        name: "default", tables: 1, rows: 300, bytes: 4096,
        last_checkpoint: { name: "epoch-3", time_millis: START_MILLIS - 30_000 },
      }],
    }),
  };
})();
