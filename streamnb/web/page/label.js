// Label: one queued message at a time.

import { tokenForm } from "./account.js";
import { isOutage } from "./api.js";
import { fill, h, onChange } from "./dom.js";
import { number } from "./format.js";
import { button, empty, heading, key, loading, message, panel, problem, segments, tag } from "./parts.js";
import { picker } from "./picker.js";
import { Review } from "./review.js";
import { headline, leading } from "./scores.js";
import { link, session } from "./session.js";
import { effect, warmUp } from "./teaching.js";
import { newest, poll } from "./timing.js";

// The keys of `streamnb review`.
const KEYS = "1234567890abcdefghijklmnoprtvwxyz";
const RECONNECTED = { message: "The connection is back. Your last step may not be saved, so take it again." };
const QUEUES = {
  audit: ["Audit", "Drawn at random to measure the model, so its guess is hidden."],
  unsure: ["Unsure", "The model was torn, so your label teaches it the most."],
};

export function labelView(root, api, signal) {
  if (!session.canTeach) {
    const help = "Your token can watch the model. To label messages, enter the one that can teach.";
    return fill(root, heading("Label"), h("div.card", empty("This token can only read", help, tokenForm())));
  }
  const review = new Review(api, signal);
  warmUp(api);
  const [trouble, asideTrouble] = [problem(), problem()];
  const question = h("div.question", { tabindex: -1, "aria-live": "polite" }, loading());
  const [answers, actions, score, waiting] = [h("div.answers"), h("div.actions"), h("div"), h("dl.counts")];
  const [history, said] = [h("div"), h("p.unseen", { role: "status" })];
  const desk = h(
    "section.card.desk",
    { "aria-label": "Message to label" },
    question,
    trouble.node,
    answers,
    actions,
  );
  // The list only grows, so that a key never changes its meaning under someone's fingers.
  let labels = [];
  let search;
  let busy = false;
  let metOutage = false;
  let turn = Promise.resolve();

  const keyed = () => (labels.length <= KEYS.length ? labels : []);

  /** Changes run one at a time. `step` may leave the hand empty, and the next message is then taken. */
  function change(step) {
    turn = turn.then(async () => {
      busy = true;
      desk.ariaBusy = true;
      try {
        await step?.();
        await review.take();
        trouble.report(null);
        metOutage = false;
      } catch (error) {
        trouble.report(error);
        metOutage = isOutage(error);
      }
      busy = false;
      desk.ariaBusy = false;
      if (signal.aborted) return;
      drawDesk(review.item, review.done.length);
      if (step) refreshAside();
    });
    return turn;
  }

  // A key pressed too early is dropped, or it would label a message that nobody has read.
  const finish = (label) => !busy && review.item && change(() => review.finish(label));
  const skip = () => finish();
  const agree = () => review.item?.guess && finish(review.item.guess);
  const undo = () => (review.item && busy) || change(() => review.canUndo && review.undo());

  const drawDesk = onChange((item) => {
    const focused =
      desk.contains(document.activeElement) || !document.activeElement.matches("input, select, dialog *");
    labels = [...new Set([...labels, ...session.labels])];
    const typing = !keyed().length;
    search = item && picker(finish, { browse: typing });
    if (!typing) search?.node.append(key("/"));
    fill(question, item ? ask(item) : nothingWaiting());
    fill(answers, item && [h("div.choices", keyed().map(choice)), search.node]);
    fill(
      actions,
      item && button(["Skip", key(typing ? "→" : "s")], skip, "", { "aria-keyshortcuts": "ArrowRight" }),
      button(["Undo", key(typing ? "←" : "u")], undo, "", {
        "aria-keyshortcuts": "ArrowLeft",
        disabled: !review.canUndo,
      }),
      item?.guess && button(["Agree", key("Enter")], agree, ".primary", { "aria-keyshortcuts": "Enter" }),
    );
    drawHistory();
    if (typing && item?.queue === "unsure") search.suggest(api, item);
    // On a phone, the keyboard would cover the message.
    const target = typing && item && matchMedia("(hover: hover)").matches ? search.input : question;
    if (focused) target.focus({ preventScroll: true });
  });

  function choice(label, at) {
    return button([key(KEYS[at]), tag(label)], () => finish(label), "", { "aria-keyshortcuts": KEYS[at] });
  }

  function drawHistory() {
    const told = ({ receipt }) => (receipt ? effect(receipt) : "Skipped.");
    const rows = review.done
      .slice(-5)
      .reverse()
      .map((one) =>
        h("li", message({ ...one.item, text: one.item.text.slice(0, 300) }), h("p.muted", told(one))),
      );
    fill(
      history,
      rows.length
        ? h("ul.rows.brief", rows)
        : h("p.muted", "Each label's effect on the model will show here."),
    );
    fill(said, rows.length > 0 && told(review.done.at(-1)));
  }

  const drawAside = onChange((queues, metrics, labelled) => {
    const counts = { "Audit queue": queues.audit, "Unsure queue": queues.unsure, "You labelled": labelled };
    fill(
      waiting,
      Object.entries(counts).map(([name, count]) => h("div", h("dt", name), h("dd", number(count)))),
    );
    fill(score, headline(metrics[leading(metrics)]));
  });

  const refreshAside = newest(
    () => Promise.all([api.get("review"), api.get("metrics/latest")]),
    ([{ audit, unsure }, metrics]) => {
      drawAside({ audit, unsure }, metrics, review.labelled);
      if (metOutage && review.item) trouble.report(RECONNECTED);
    },
    asideTrouble.polled,
  );

  function onkeydown(event) {
    const { target } = event;
    if (event.defaultPrevented || event.repeat || event.isComposing) return;
    if (event.ctrlKey || event.metaKey || event.altKey || target.closest("dialog, select")) return;
    const searching = target === search?.input;
    let action;
    if (searching && event.key === "Escape") action = stopSearching;
    else if (searching && (target.value || event.key.length === 1)) return;
    else if (event.key === "Enter") action = !target.closest("a, button") && agree;
    else if (event.key.startsWith("Arrow"))
      action = desk.contains(target) && { ArrowRight: skip, ArrowLeft: undo }[event.key];
    // With no keys for labels, whoever types a name must not skip at its first "s".
    else if (/^[^ /]$/.test(event.key) && search && !keyed().length) return search.input.focus();
    else if (event.key.length === 1) {
      const pressed = event.key.toLowerCase();
      const label = keyed()[KEYS.indexOf(pressed)];
      action = label ? () => finish(label) : { s: skip, u: undo, "/": () => search?.input.focus() }[pressed];
    }
    if (!action) return;
    event.preventDefault();
    action();
  }

  function stopSearching() {
    search.input.value = "";
    search.draw();
    question.focus();
  }

  const chooseQueue = (queue) =>
    change(async () => {
      review.queues = queue === "both" ? Object.keys(QUEUES) : [queue];
      if (!review.queues.includes(review.item?.queue)) await review.putBack();
    });

  fill(
    root,
    heading(
      "Label",
      segments("Queue", { both: "Both queues", audit: "Audit", unsure: "Unsure" }, chooseQueue),
    ),
    h(
      "div.split",
      desk,
      h(
        "div.stack",
        panel("Progress", score, waiting, asideTrouble.node),
        panel("Your latest", history, said),
      ),
    ),
  );
  addEventListener("keydown", onkeydown, { signal });
  poll(
    signal,
    2000,
    async () => {
      if (!review.item && !busy) await change();
      await refreshAside();
    },
    () => {},
  );
}

function ask(item) {
  const [name, why] = QUEUES[item.queue];
  return [
    h("p.why", h(`span.badge.${item.queue}`, name), h("span.muted", why)),
    message(item, 1500),
    h("p.guess.muted", item.guess && ["The model said ", tag(item.guess)]),
  ];
}

function nothingWaiting() {
  const help = `New messages appear here by themselves. Send one with \`streamnb send --model ${session.model} "…"\`.`;
  return empty(
    "Nothing is waiting for a label",
    help,
    h("a", { href: link("live") }, "Correct recent messages in Live"),
  );
}
