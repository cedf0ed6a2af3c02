// Numbers and times as people read them. "Now" is always the node's: a browser's clock may be off.

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

function scaled(value, base, units) {
  const power = Math.floor(Math.log(Math.max(1, value)) / Math.log(base));
  const unit = Math.min(power, units.length - 1);
  return `${THREE_DIGITS.format(value / base ** unit)} ${units[unit]}`;
}

export const compact = (value) => COMPACT.format(value);
export const exact = (value) => value.toLocaleString("en");
export const bytes = (value) => scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
export const micros = (value) => scaled(value, 1000, ["µs", "ms", "s"]);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, noun) => `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;
export const clock = (millis) => new Date(millis).toLocaleTimeString("en-GB");
export const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);

/** The time of day, with the date unless it is today's. */
export function moment(millis, nowMillis) {
  const date = new Date(millis);
  const today = date.toDateString() === new Date(nowMillis).toDateString();
  const day = date.toLocaleDateString("en-GB", { day: "numeric", month: "short" });
  return today ? clock(millis) : `${day} ${clock(millis)}`;
}

export function ago(millis, nowMillis) {
  const seconds = Math.max(0, (nowMillis - millis) / 1000);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]]
    .find(([length]) => seconds >= 2 * length) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit} ago`;
}
