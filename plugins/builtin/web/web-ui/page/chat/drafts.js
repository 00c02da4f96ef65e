// What the user has written and the host does not have yet: each conversation's draft, and the messages on their way.
// Both are in `localStorage`, so that a closed tab loses neither. A conversation that is yet to begin has the id "".

import { act } from "../api.js";
import { t } from "../i18n.js";
import { changes, state, update } from "../state.js";

const PREFIX = "draft ";

/** The drafts that this tab has changed. @type {Map<string, string>} */
const drafts = new Map();
/** They go one at a time, in order. @type {{session: string, text: string, delivery: string}[]} */
const outbox = [];
/** The id that the new conversation got, until the page shows it. */
let begun = "";
/** A command that has yet to say whether it ran. @type {{session: string, text: string, from: number} | undefined} */
let command;
/** Changing a field while an input method composes in it would cut the text short. */
let composed = Promise.resolve();
/** @type {(() => void) | undefined} */
let endComposition;

/** @param {string[]} texts */
const joined = (texts) => texts.filter(Boolean).join("\n\n");

/** @param {string} session */
export const sendingTo = (session) => outbox.filter((message) => message.session === (session || begun)).map(({ text }) => text);

/** @param {string} session */
export function draftOf(session) {
  const id = session || begun;
  return drafts.get(id) ?? localStorage.getItem(PREFIX + id) ?? "";
}

/** @param {string} session @param {string} text */
export function keepDraft(session, text) {
  const id = session || begun;
  const whole = joined([...sendingTo(id), text]);
  drafts.set(id, text);
  try {
    if (whole) localStorage.setItem(PREFIX + id, whole);
    else localStorage.removeItem(PREFIX + id);
  } catch {
    update({ toast: t("The browser has no room for this draft, so it lasts only as long as this tab.") });
  }
}

/** Puts text back, before what has been written since. @param {string} session @param {string} text */
export async function restore(session, text) {
  await composed;
  keepDraft(session, joined([text, draftOf(session)]));
  update();
}

/** @param {boolean} isComposing */
export function setComposing(isComposing) {
  if (isComposing && !endComposition) {
    composed = new Promise((done) => (endComposition = done));
  } else if (!isComposing && endComposition) {
    // Some browsers change the field only after they have announced the end.
    setTimeout(endComposition);
    endComposition = undefined;
  }
}

/** From now on, "" is another new conversation. */
export function leaveNewChat() {
  begun = "";
}

/** A command that the user stops was not refused. */
export function forgetCommand() {
  command = undefined;
}

/** If the host refuses it, the text goes back into the draft. @param {string} session @param {string} text @param {string} delivery */
export async function send(session, text, delivery) {
  const draft = draftOf(session);
  outbox.push({ session: session || begun, text, delivery });
  keepDraft(session, draft);
  update();
  if (outbox.length > 1) return;
  while (outbox.length) await deliverFirst();
}

async function deliverFirst() {
  const { session, text, delivery } = outbox[0];
  const from = session === state.log.session ? state.log.next : 0;
  const sent = await act("chat/send", { text, delivery, ...(session ? { session } : { model: state.model }) });
  if (!sent) return takeBack(session);
  outbox.shift();
  if (session) keepDraft(session, draftOf(session));
  else begin(sent.session);
  if (text.trim().startsWith("/")) command = { session: sent.session, text, from };
  update();
  dispatchEvent(new Event("sent"));
}

/** Later messages go back too, since they were written to follow the refused one. @param {string} session */
async function takeBack(session) {
  await composed;
  const texts = sendingTo(session);
  outbox.splice(0, outbox.length, ...outbox.filter((message) => message.session !== session));
  keepDraft(session, joined([...texts, draftOf(session)]));
  update();
}

/** What was written meanwhile belongs to the new conversation, unless the user has gone elsewhere. @param {string} session */
function begin(session) {
  const draft = draftOf("");
  const isInView = state.page === "chat" && !state.log.session;
  for (const message of outbox) message.session ||= session;
  keepDraft("", isInView ? "" : draft);
  keepDraft(session, isInView ? draft : "");
  if (!isInView) return;
  begun = session;
  location.hash = `#/chat/${session}`;
}

changes.addEventListener("change", () => {
  const { session, lastCommand: ran } = state.log;
  if (command?.session !== session || !ran || ran.seq < command.from) return;
  if (command.text.trim().split(/\s/)[0] !== `/${ran.name}`) return;
  if (ran.failed) void restore(session, command.text);
  command = undefined;
});

// Another tab has changed a draft.
addEventListener("storage", ({ key }) => {
  if (!key?.startsWith(PREFIX)) return;
  drafts.delete(key.slice(PREFIX.length));
  update();
});
