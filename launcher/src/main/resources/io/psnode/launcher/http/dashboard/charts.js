// The two charts, drawn from the samples that this page has taken since it was opened.

import { empty, svg } from "./dom.js";
import { clock, compact, micros, sum } from "./format.js";
import { CHART_MILLIS } from "./history.js";

const MARGIN = { left: 50, right: 4, top: 8, bottom: 20 };
const SPANS_MILLIS = [60_000, 120_000, CHART_MILLIS];

/** `box` is the element that the chart is to fill. */
export function throughputChart(status, history, box) {
  const keysOf = (sample, addresses) => sum(addresses, (address) => sample.rates.get(address)?.keys ?? 0);
  return chart(status, history, box, {
    peakOf: (sample) => keysOf(sample, [...sample.rates.keys()]),
    format: compact,
    valueOf: (rate) => rate.keys,
    draw: ({ x, y }, addresses) => addresses.map((address, i) => {
      // A rate holds for its whole interval, so a pause shows as a step, not as a slope.
      const edge = (run, stacked) => run.flatMap((sample) =>
        [sample.from, sample.to].map((millis) => `${x(millis)},${y(keysOf(sample, stacked))}`));
      const outline = (run) => [...edge(run, addresses.slice(0, i + 1)), ...edge(run, addresses.slice(0, i)).reverse()];
      const d = unbrokenRuns(history.samples).map((run) => `M${outline(run).join(" ")}Z`).join("");
      return svg("path", { class: `area ${history.hue(address)}`, d });
    }),
  });
}

export function latencyChart(status, history, box) {
  return chart(status, history, box, {
    peakOf: ({ rates }) => Math.max(0, ...[...rates.values()].map((rate) => rate.micros ?? 0)),
    format: micros,
    valueOf: (rate) => rate.micros,
    draw: ({ x, y }, addresses) => addresses.map((address) => {
      const valueIn = ({ rates }) => rates.get(address)?.micros ?? null;
      const point = (sample) => `${x(sample.to)},${y(valueIn(sample))}`;
      // "h0" makes a dot of a run that has one point.
      const d = unbrokenRuns(history.samples.filter((sample) => valueIn(sample) !== null))
        .map((run) => `M${run.map(point).join(" ")}h0`).join("");
      return svg("path", { class: `line ${history.hue(address)}`, d });
    }),
  });
}

/** Splits samples wherever one does not begin at the end of the one before. */
function unbrokenRuns(samples) {
  const runs = [];
  samples.forEach((sample, i) => {
    if (sample.from !== samples[i - 1]?.to) {
      runs.push([]);
    }
    runs.at(-1).push(sample);
  });
  return runs;
}

function chart(status, { samples }, box, { peakOf, format, valueOf, draw }) {
  const peak = Math.max(0, ...samples.map(peakOf));
  if (peak === 0) {
    return empty("No requests in the time that this page has watched.");
  }
  const frame = frameOf(box, samples[0].from, status.time_millis, peak);
  const addresses = [...new Set(samples.flatMap(({ rates }) => [...rates.keys()]))].sort();
  const describe = ({ to, rates, partial }) => [
    partial ? `${clock(to)}, partial: a server gave no figures` : clock(to),
    ...[...rates].filter(([, rate]) => valueOf(rate) !== null)
      .map(([address, rate]) => `${address}: ${format(valueOf(rate))}`),
  ].join("\n");
  return svg("svg", { role: "img", "aria-label": `Chart that peaks at ${format(peak)}` },
    axes(frame, format),
    draw(frame, addresses),
    samples.map((sample) => band(frame, sample, sample.partial ? "moment partial" : "moment", describe(sample))),
    gaps(samples, frame.end).map((gap) => band(frame, gap, "gap", "The page had no figures in this time")),
    alarms(frame, status.events));
}

function gaps(samples, end) {
  return samples.map((sample, i) => ({ from: sample.to, to: samples[i + 1]?.from ?? end }))
    .filter(({ from, to }) => from < to);
}

function band({ x, y }, { from, to }, className, title) {
  const box = { x: x(from), y: MARGIN.top, width: x(to) - x(from), height: y(0) - MARGIN.top };
  return svg("rect", { class: className, ...box }, svg("title", {}, title));
}

function frameOf(box, start, end, peak) {
  const span = SPANS_MILLIS.find((millis) => end - start <= millis) ?? CHART_MILLIS;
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
