// The list of events, newest first.

import { empty, html } from "./dom.js";
import { moment } from "./format.js";

export function events(status) {
  const items = [...status.events].reverse().map((event) =>
    html("li", { class: event.alarming ? "bad" : "" },
      html("time", {}, moment(event.time_millis, status.time_millis)), html("span", {}, event.text)));
  return items.length === 0 ? empty("Nothing has happened yet.") : html("ol", {}, items);
}
