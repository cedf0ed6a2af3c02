// The two charts, drawn from the samples that this page has taken since it was opened.

import { empty, svg } from "./dom.js";
import { clock, compact, micros, sum } from "./format.js";
import { CHART_MILLIS } from "./history.js";

const MARGIN = { left: 50, right: 4, top: 8, bottom: 20 };
const SPANS_MILLIS = [60_000, 120_000, CHART_MILLIS];

/** `box` is the element that the chart is to fill. */
export function throughputChart(box, history, events) {
  const totals = history.samples.map(({ rates }) => sum([...rates.values()], (rate) => rate.keys));
  return chart(box, history, events, {
    peak: Math.max(0, ...totals),
    format: compact,
    valueOf: (rate) => rate.keys,
    draw({ x, y }, addresses) {
      let floor = history.samples.map(() => 0);
      // A rate holds for its whole interval, so a pause shows as a gap, not as a slope.
      const edge = (levels) => history.samples.flatMap(({ from, to }, i) =>
        [`${x(from)},${y(levels[i])}`, `${x(to)},${y(levels[i])}`]);
      return addresses.map((address) => {
        const top = history.samples.map(({ rates }, i) => floor[i] + (rates.get(address)?.keys ?? 0));
        const points = [...edge(top), ...edge(floor).reverse()].join(" ");
        floor = top;
        return svg("polygon", { class: `area ${history.hue(address)}`, points });
      });
    },
  });
}

export function latencyChart(box, history, events) {
  const peaks = history.samples.map(({ rates }) =>
    Math.max(0, ...[...rates.values()].map((rate) => rate.micros ?? 0)));
  return chart(box, history, events, {
    peak: Math.max(0, ...peaks),
    format: micros,
    valueOf: (rate) => rate.micros,
    draw: ({ x, y }, addresses) => addresses.map((address) => {
      const values = history.samples.map(({ rates }) => rates.get(address)?.micros ?? null);
      const d = values.map((value, i) => {
        const point = `${x(history.samples[i].to)},${y(value)}`;
        const joined = i > 0 && values[i - 1] !== null;
        return value === null ? "" : joined ? `L${point}` : `M${point}h0`;
      }).join("");
      return svg("path", { class: `line ${history.hue(address)}`, d });
    }),
  });
}

function chart(box, history, events, { peak, format, valueOf, draw }) {
  const { samples } = history;
  if (peak === 0) {
    return empty("No requests in the time that this page has watched.");
  }
  const frame = frameOf(box, samples, peak);
  const addresses = [...new Set(samples.flatMap(({ rates }) => [...rates.keys()]))].sort();
  const describe = ({ to, rates }) => [clock(to), ...[...rates]
    .filter(([, rate]) => valueOf(rate) !== null)
    .map(([address, rate]) => `${address}: ${format(valueOf(rate))}`)].join("\n");
  return svg("svg", { role: "img", "aria-label": `Chart that peaks at ${format(peak)}` },
    axes(frame, format),
    draw(frame, addresses),
    samples.map((sample) => svg("rect", {
      class: "moment",
      x: frame.x(sample.from),
      y: MARGIN.top,
      width: frame.x(sample.to) - frame.x(sample.from),
      height: frame.y(0) - MARGIN.top,
    }, svg("title", {}, describe(sample)))),
    alarms(frame, events));
}

function frameOf(box, samples, peak) {
  const end = samples.at(-1).to;
  const span = SPANS_MILLIS.find((millis) => end - samples[0].from <= millis) ?? CHART_MILLIS;
  const magnitude = 10 ** Math.floor(Math.log10(peak / 4));
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((size) => 4 * size >= peak);
  const steps = Math.ceil(peak / step);
  const width = box.clientWidth - MARGIN.left - MARGIN.right;
  const height = box.clientHeight - MARGIN.top - MARGIN.bottom;
  return {
    end,
    span,
    levels: Array.from({ length: steps + 1 }, (_, i) => i * step),
    x: (millis) => MARGIN.left + width * Math.max(0, 1 - (end - millis) / span),
    y: (value) => MARGIN.top + height * (1 - value / (steps * step)),
  };
}

function axes({ x, y, end, span, levels }, format) {
  const label = (left, top, anchor, text) => svg("text", { x: left, y: top, "text-anchor": anchor }, text);
  return [
    levels.map((level) => [
      svg("line", { class: "rule", x1: MARGIN.left, x2: x(end), y1: y(level), y2: y(level) }),
      label(MARGIN.left - 6, y(level) + 4, "end", level === 0 ? "0" : format(level)),
    ]),
    [["start", span], ["middle", span / 2], ["end", 0]].map(([anchor, back]) =>
      label(x(end - back), y(0) + 16, anchor, clock(end - back))),
  ];
}

function alarms({ x, y, end, span }, events) {
  return events
    .filter((event) => event.alarming && event.time_millis > end - span && event.time_millis <= end)
    .map((event) => svg("line",
      { class: "alarm", x1: x(event.time_millis), x2: x(event.time_millis), y1: MARGIN.top, y2: y(0) },
      svg("title", {}, event.text)));
}
