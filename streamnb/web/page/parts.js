// Small pieces that several views show.

import { isOutage } from "./api.js";
import { fill, h } from "./dom.js";
import { number, visible } from "./format.js";
import { session } from "./session.js";

const MOOD_HUES = new Map([
  ["negative", 25],
  ["neutral", 250],
  ["positive", 150],
]);

// Steps of the golden angle keep neighbours apart, however many labels there are.
export const hue = (label) => MOOD_HUES.get(label) ?? (265 + session.labels.indexOf(label) * 137.5) % 360;

export const plain = (text) => h("bdi", visible(text));

export function tag(label) {
  if (!label) return h("span.tag.none", "no label");
  // A long name may wrap after an underscore.
  const parts = visible(label)
    .split(/(?<=[^_]_)/)
    .map((part, at) => [at > 0 && h("wbr"), part]);
  return h("span.tag", { "--hue": hue(label) }, h("bdi", parts));
}

/** A message's text and values. A long one is cut until the person asks for the rest. */
export function message({ text = "", values }, longest = 400) {
  const numbers = Object.entries(values ?? {}).map(([name, value]) => `${name} = ${value}`);
  const whole = visible([text, numbers.join(", ")].filter(Boolean).join("\n"));
  const node = h("p.message", { dir: "auto", tabindex: -1 });
  const expand = () => {
    fill(node, whole);
    node.focus({ preventScroll: true });
  };
  if (!whole.trim()) fill(node, h("span.muted", "(no text)"));
  else if (whole.length <= longest) fill(node, whole);
  else
    fill(
      node,
      whole.slice(0, longest),
      "… ",
      button(`Show all ${number(whole.length)} characters`, expand, ".link"),
    );
  return node;
}

export function button(content, onclick, classes = "", attributes = {}) {
  return h(`button${classes}`, { type: "button", onclick, ...attributes }, content);
}

export const key = (name) => h("kbd", { "aria-hidden": "true" }, name);

export const field = (name, control) => h("label.field", h("span", name), control);

/** The server's sentences put commands and names in backticks. */
export const sentence = (text) =>
  visible(text)
    .split("`")
    .map((part, at) => (at % 2 ? h("code", part) : part));

export const empty = (title, help, ...more) => h("div.empty", h("h3", title), h("p", sentence(help)), more);

export const loading = () => h("p.loading", "Loading…");

export const heading = (title, ...tools) => h("div.heading", h("h1", title), h("div.tools", tools));

export function panel(title, ...children) {
  return h("section.card", { "aria-label": title }, h("h2", title), children);
}

export function table(columns, rows) {
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        columns.map((name) => h("th", { scope: "col" }, name)),
      ),
    ),
    h("tbody", rows),
  );
}

export const meter = (share) => h("span.meter", { "--share": share ?? 0, "aria-hidden": "true" });

/** A place for a failure. `report` takes an error, or null to clear it. */
export function problem() {
  const node = h("p.problem", { role: "alert" });
  let shown;
  const report = (error) => {
    const text = error && error.name !== "AbortError" ? error.message : "";
    if (text !== shown) fill(node, sentence(text));
    shown = text;
  };
  // The banner already tells of an outage, and a poll mends itself.
  return { node, report, polled: (error) => report(isOutage(error) ? null : error) };
}

export function labelFilter(onchange, signal) {
  const select = h(
    "select",
    { "aria-label": "Show one label", onchange },
    h("option", { value: "" }, "All labels"),
  );
  const addNew = () => {
    const listed = new Set([...select.options].map((option) => option.value));
    const fresh = session.labels.filter((label) => !listed.has(label));
    select.append(...fresh.map((label) => h("option", { value: label }, visible(label))));
  };
  addEventListener("labels", addNew, { signal });
  addNew();
  return select;
}

export function segments(name, choices, onchange) {
  const radios = Object.entries(choices).map(([value, text], at) =>
    h(
      "label",
      h("input", { type: "radio", name, value, checked: !at, onchange: () => onchange(value) }),
      text,
    ),
  );
  return h("div.segments", { role: "radiogroup", "aria-label": name }, radios);
}
