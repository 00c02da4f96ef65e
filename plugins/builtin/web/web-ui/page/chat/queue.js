// The messages that wait in the host, and stopping the turn that they wait for.

import { act } from "../api.js";
import { current, state, update } from "../state.js";
import { forgetCommand, restore, send } from "./drafts.js";

let isStopping = false;

/** A fork does not inherit them. */
export const queued = () => [...state.log.queued.values()].filter(({ seq }) => seq >= (current()?.seedLength ?? 0));

/** After a crash, the log only says so once the next turn is due. @param {QueuedMessage} message */
export const isHeld = (message) => message.isHeld || (!current()?.running && message.wasSentInTurn && message.delivery !== "inject");

/** Says whether the host gave it back. @param {import("./log.js").Log} log @param {QueuedMessage} message */
async function withdraw(log, { seq }) {
  const isWithdrawn = Boolean(await act("chat/withdraw", { session: log.session, seq }));
  if (isWithdrawn) log.queued.delete(seq);
  update();
  return isWithdrawn;
}

/** @param {QueuedMessage} message */
export async function withdrawToDraft(message, log = state.log) {
  if (await withdraw(log, message)) await restore(log.session, message.text);
}

/** @param {QueuedMessage} message */
export async function sendHeld(message, log = state.log) {
  if (await withdraw(log, message)) await send(log.session, message.text, "followup");
}

/** Stops the open conversation's turn. What waited for it goes back into the draft. */
export async function stop() {
  if (isStopping || !current()?.running) return;
  const { log } = state;
  const waiting = queued().filter((message) => !message.isHeld);
  isStopping = true;
  forgetCommand();
  if (await act("chat/stop", { session: log.session })) {
    for (const message of waiting.toReversed()) await withdrawToDraft(message, log);
  }
  isStopping = false;
}
