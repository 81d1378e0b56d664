// Gives labels, takes them back, and says what each did.

import { labelPath } from "./api.js";
import { fill, h } from "./dom.js";
import { percent } from "./format.js";
import { toast, toastError } from "./overlays.js";
import { button, tag } from "./parts.js";
import { pickInDialog } from "./picker.js";
import { by, session } from "./session.js";

const MOST_BUTTONS = 6;

/** With no worker, feedback waits on its stream. That is no failure, and not worth a long wait. */
async function give(api, method, path, { query, json } = {}) {
  try {
    return await api.send(method, path, {
      json,
      query: { ...query, timeout: session.unattended ? 1 : null },
    });
  } catch (error) {
    if (error.status !== 504) throw error;
    return { id: error.body.id, entry: error.body.entry, queued: true };
  }
}

/** Each label's chance, leaving out that a learned text is remembered. Null if there is nothing to go on. */
async function chances(api, item) {
  const scores = (await api.classify(item, true).catch(() => null))?.explanation?.scores;
  if (!scores) return null;
  const top = Math.max(...Object.values(scores));
  const odds = Object.entries(scores).map(([label, score]) => [label, Math.exp(score - top)]);
  const total = odds.reduce((sum, [, one]) => sum + one, 0);
  return new Map(odds.map(([label, one]) => [label, one / total]));
}

/** The server may have to load or compile the model, which can go on while the person reads. */
export const warmUp = (api) => chances(api, { text: "hello" });

/** Label a message, or a text that has no id. Return the receipt, with what `undo` and `effect` need. */
export async function teach(api, item, label) {
  const { id, text = "", values, queue } = item;
  // The id alone would mean the latest edit, which may not be what the person read.
  const json = { label, text, values, by: by(), sample: queue === "audit" ? queue : undefined };
  const before = await chances(api, item);
  const receipt = await (id === undefined
    ? give(api, "POST", "examples", { json })
    : give(api, "PUT", labelPath(id), { json }));
  const after = receipt.queued ? null : await chances(api, item);
  const [was, is] = [before, after].map((all) => all && (all.get(receipt.label) ?? 0));
  // The label is learned even if this fails, and the frame's poll will bring it.
  if (!session.labels.includes(label)) await api.refreshLabels().catch(() => {});
  return { ...json, ...receipt, id: id ?? receipt.id, was, is };
}

export function undo(api, { id, by, entry }) {
  return give(api, "DELETE", labelPath(id), { query: { by, since: entry.split("-")[0] } });
}

export const retract = (api, id) => give(api, "DELETE", labelPath(id));

export function effect({ label, now, outcome, queued, text, values, was, is }) {
  if (queued) return h("span", "Queued as ", tag(label), " until a worker runs.");
  if (outcome === "unchanged") return h("span", "It was already ", tag(label));
  const evidence = [text && "words", values && "values"].filter(Boolean).join(" and ");
  const [from, to] = [was, is].map((chance) => percent(chance, percent(was) === percent(is) ? 1 : 0));
  const change = was === null ? `is now ${to}` : from === to ? `stays at ${to}` : `went from ${from} to ${to}`;
  const clauses = [
    is !== null && `By the ${evidence} alone, its chance ${change}.`,
    now !== label && (now ? ["The model still says ", tag(now)] : "The model has no answer yet."),
  ];
  return h(
    "span",
    ["Learned as ", tag(label), "."],
    clauses.map((clause) => clause && [" ", h("span.clause", clause)]),
  );
}

/**
 * Buttons that label `item` in one click, with an undo. `shown` is the label that it has so far,
 * which the person can confirm. `changed` is called after each change.
 */
export function corrector(api, item, shown, changed = () => {}) {
  const node = h("div.corrector", { role: "group", "aria-label": "Set the label" });
  const given = [];

  async function act(change) {
    if (node.ariaBusy) return;
    node.ariaBusy = "true";
    await change().then(changed, toastError);
    node.ariaBusy = null;
    draw();
  }

  const choose = (label) =>
    act(async () => {
      given.push(await teach(api, { ...item, id: given[0]?.id ?? item.id }, label));
      toast(effect(given.at(-1)));
    });

  const takeBack = () =>
    act(async () => {
      await undo(api, given.at(-1));
      given.pop();
      toast("Undone.");
    });

  function draw() {
    const last = given.at(-1);
    const few = session.labels.length <= MOST_BUTTONS;
    const offered = new Set([...(few ? session.labels : [shown]), last?.label].filter(Boolean));
    fill(
      node,
      [...offered].map((label) =>
        button(tag(label), () => choose(label), ".small", {
          "aria-pressed": String(label === last?.label),
          "data-key": `label ${label}`,
        }),
      ),
      !(few && session.closed) &&
        button("Other…", () => pickInDialog(api, item, choose), ".small.quiet", { "data-key": "other" }),
      last?.entry && button("Undo", takeBack, ".small.link", { "data-key": "undo" }),
    );
  }

  draw();
  return node;
}
