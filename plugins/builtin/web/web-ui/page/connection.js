// The page's one stream, which is opened again where it left off.

import { events, request } from "./api.js";
import { current, state, update } from "./state.js";
import { syncClients } from "./views.js";

let controller = new AbortController();

/** @param {AbortSignal} signal */
async function readOffer(signal) {
  /** @type {Offer} */
  const offer = await (await request("/api/plugins/offer", { signal })).json();
  update({ offer });
  void syncClients(offer);
  return offer.chat;
}

/** @param {Update} news */
function absorb({ conversations, changed, records, more, reply, progress, error, ...rest }) {
  if (conversations || changed) state.conversations = new Map(conversations?.map((it) => [it.id, it]) ?? state.conversations);
  for (const [id, now] of Object.entries(changed ?? {})) {
    if (now) state.conversations.set(id, now);
    else state.conversations.delete(id);
  }
  if (records) state.log.add(records, !more);
  if (progress) state.log.showProgress(progress);
  if (error) state.log.error = error;
  if (reply !== undefined) {
    const known = (!reply?.fresh && state.reply) || { text: "", reasoning: "" };
    state.reply = reply ? { ...reply, text: known.text + reply.text, reasoning: known.reasoning + reply.reasoning } : undefined;
  }
  update({ ...rest, link: "open" });
}

/** @param {AbortSignal} signal */
async function follow(signal) {
  const chat = await readOffer(signal);
  const { session, next } = state.log;
  const query = session && `?${new URLSearchParams({ session, from: `${next}` })}`;
  for await (const news of events(chat ? `/api/chat/events${query}` : "/api/plugins/events", signal)) {
    absorb(news);
    if ((news.setup || !chat) && (await readOffer(signal)) !== chat) return;
    if (isUnwatched()) controller.abort();
  }
}

/** A browser opens only six connections to a host, so a hidden tab with nothing to wait for gives its own up. */
const isUnwatched = () => document.hidden && !current()?.running;

export async function connect() {
  controller.abort();
  const { signal } = (controller = new AbortController());
  while (!signal.aborted) {
    const failure = await follow(signal).catch((error) => error);
    if (failure && !signal.aborted) update({ link: failure.cause === 401 ? "refused" : "lost" });
    await new Promise((done) => setTimeout(done, failure ? 1000 : 50));
  }
}

document.addEventListener("visibilitychange", () => (isUnwatched() ? controller.abort() : document.hidden || connect()));
