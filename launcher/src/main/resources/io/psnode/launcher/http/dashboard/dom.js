// Builds the page. Strings only ever become text nodes, so no name can turn into markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") {
      // The content policy forbids the style attribute, but not this.
      Object.entries(value).forEach(([key, text]) => element.style.setProperty(key, text));
    } else {
      element.setAttribute(name, value);
    }
  }
  element.append(...flattened(children));
  return element;
}

const flattened = (content) => [content].flat(Infinity).filter((child) => child !== false);

/** An element. Children are nodes, strings, lists of them, or false for none. */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Changes only what differs, so that selections, tooltips and scroll positions last. */
export function show(id, content) {
  patch(document.getElementById(id), flattened(content));
}

function patch(parent, wanted) {
  const present = [...parent.childNodes];
  present.slice(wanted.length).forEach((extra) => extra.remove());
  wanted.forEach((node, i) => {
    const old = present[i];
    if (!old) {
      parent.append(node);
    } else if (old.isEqualNode(node)) {
      return;
    } else if (old.cloneNode(false).isEqualNode(node.cloneNode(false))) {
      patch(old, [...node.childNodes]);
    } else {
      old.replaceWith(node);
    }
  });
}

/** Each cell carries its heading, for narrow screens, where a row becomes a card. */
export function table(headings, rows) {
  const cell = (content, i) => html("td", { "data-heading": headings[i] }, content);
  return html("table", {},
    html("thead", {}, html("tr", {}, headings.map((heading) => html("th", {}, heading)))),
    html("tbody", {}, rows.map((cells) => html("tr", {}, cells.map(cell)))));
}

export function meter(share, className) {
  const width = `${Math.min(100, Math.ceil(100 * share))}%`;
  return html("span", { class: `meter ${className}` }, html("i", { style: { width } }));
}

export const badge = (text, tone) => html("span", { class: `badge ${tone}` }, text);
export const small = (text) => html("small", {}, text);
export const note = (text) => html("p", { class: "note" }, text);
export const empty = (text) => html("p", { class: "empty" }, text);
