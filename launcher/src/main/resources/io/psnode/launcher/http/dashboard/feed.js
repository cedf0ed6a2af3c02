// Asks this node for the cluster's status, again and again.

// Together these stay under 3 s, which is how long the page of a frozen node may look live.
const PAUSE_MILLIS = 1_000;
const LATE_MILLIS = 1_700;

/** A late answer is still welcome: a node waits some seconds for a member that is silent. */
const PATIENCE_MILLIS = 15_000;

// Relative, for a proxy's prefix; and without any password in the address, which fetch refuses.
const STATUS_URL = new URL("api/status", location.origin + location.pathname);

async function fetchStatus() {
  const response = await fetch(STATUS_URL, { signal: AbortSignal.timeout(PATIENCE_MILLIS) });
  if (!response.ok) {
    throw new Error((await response.text()).trim());
  }
  return response.json();
}

/** Each request ends in `onStatus` or `onFailure`. A slow one calls `onLate` first. */
export async function follow(listener) {
  const late = setTimeout(listener.onLate, LATE_MILLIS);
  const status = await fetchStatus().catch(listener.onFailure);
  clearTimeout(late);
  setTimeout(() => follow(listener), PAUSE_MILLIS);
  if (status) {
    listener.onStatus(status);
  }
}
