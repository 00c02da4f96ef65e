// All that the page shows. Change it, then call `update`.

import { Log } from "./chat/log.js";

/** @type {State} */
export const state = { link: "connecting", page: "chat", id: "", conversations: new Map(), prompts: [], log: new Log(""), menu: false };

export const changes = new EventTarget();

/** @param {Partial<State>} [change] */
export function update(change) {
  Object.assign(state, change);
  changes.dispatchEvent(new Event("change"));
}

export const current = () => state.conversations.get(state.log.session);

/** @param {string} session */
export const promptsOf = (session) =>
  state.prompts.filter(({ agent }) => !agent || agent.session === session || agent.ancestors.includes(session));
