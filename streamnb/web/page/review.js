// One person's pass through the review queues: what is in hand, and what can be undone.

import { teach, undo } from "./teaching.js";

const MOST_UNDONE = 50;
const RETRY_MS = 2000;

export class Review {
  queues = ["audit", "unsure"];
  /** The last is on show. There are several after an undo. */
  inHand = [];
  /** `{item, receipt}`, oldest first. A skip has no receipt. */
  done = [];
  labelled = 0;

  constructor(api, signal) {
    this.api = api;
    this.signal = signal;
    signal.addEventListener("abort", () => this.putBack());
  }

  get item() {
    return this.inHand.at(-1);
  }

  get canUndo() {
    const last = this.done.at(-1);
    return Boolean(last && (!last.receipt || last.receipt.entry));
  }

  async take() {
    for (let tries = this.queues.length; tries && !this.item && !this.signal.aborted; tries--) {
      const [queue] = this.queues;
      this.queues.push(this.queues.shift());
      const item = await this.api.send("POST", "review/next", { query: { queue } });
      if (item) this.hold(item);
    }
  }

  /** Label the message on show, or with no label, skip it. */
  async finish(label) {
    // Out of hand first: to leave the view now must not put a labelled message back.
    const item = this.inHand.pop();
    try {
      const receipt = label && (await teach(this.api, item, label));
      this.done = [...this.done, { item, receipt }].slice(-MOST_UNDONE);
      if (receipt) this.labelled++;
    } catch (error) {
      this.hold(item);
      throw error;
    }
  }

  async undo() {
    const { item, receipt } = this.done.at(-1);
    if (receipt) {
      await undo(this.api, receipt);
      this.labelled--;
    }
    this.done.pop();
    this.hold(item);
  }

  hold(item) {
    this.inHand.push(item);
    if (this.signal.aborted) this.putBack();
  }

  /** Taking a message hides it from everyone else, so one left undecided must go back. */
  putBack() {
    const returns = this.inHand
      .splice(0)
      .map(({ id, queue, priority }) => this.sendBack({ id, queue, priority }));
    return Promise.allSettled(returns);
  }

  /** Through an outage, it goes on trying for as long as the page is open. */
  async sendBack(json) {
    try {
      await this.api.send("POST", "review/put-back", { json, keepalive: true });
    } catch (error) {
      if (!error.status || error.status >= 500) setTimeout(() => this.sendBack(json), RETRY_MS);
    }
  }
}
