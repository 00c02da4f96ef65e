// Conversations as lines, under their dates.

import { language, t } from "./i18n.js";
import { promptsOf, state } from "./state.js";
import { html, icon, useMemo, useState } from "./ui.js";

const AT_ONCE = 100;
const DAY_MS = 86_400_000;

/** @param {Intl.DateTimeFormatOptions} options */
const formatter = (options) => {
  /** @type {Intl.DateTimeFormat | undefined} */
  let made;
  return (/** @type {number} */ time) => (made ??= new Intl.DateTimeFormat(language, options)).format(time);
};
const clock = formatter({ timeStyle: "short" });
const day = formatter({ month: "short", day: "numeric" });
const month = formatter({ year: "numeric", month: "long" });

/** @param {number} time */
const daysAgo = (time) => Math.round((new Date().setHours(0, 0, 0, 0) - new Date(time).setHours(0, 0, 0, 0)) / DAY_MS);

/** The user's conversations, the last changed first. The forks that stem from one are numbered by age. @returns {Line[]} */
export function useConversations() {
  const { conversations } = state;
  return useMemo(() => {
    const own = [...conversations.values()].filter(({ parent }) => !parent);
    const [origins, counts] = [new Map(), new Map()];
    const lines = own.sort((a, b) => a.createdAt - b.createdAt).map((conversation) => {
      if (!conversation.forkedFrom) return conversation;
      const origin = origins.get(conversation.forkedFrom) ?? conversation.forkedFrom;
      origins.set(conversation.id, origin);
      counts.set(origin, (counts.get(origin) ?? 0) + 1);
      return { ...conversation, fork: counts.get(origin) };
    });
    return lines.sort((a, b) => b.updatedAt - a.updatedAt);
  }, [conversations]);
}

/** @param {Line} conversation @param {boolean} isOpen @param {boolean} isTabStop */
function line({ id, title, running, updatedAt, fork, excerpt }, isOpen, isTabStop) {
  const isWaiting = promptsOf(id).some(({ agent }) => agent);
  const mark = html`<i role="img" aria-label=${isWaiting ? t("Waits for you") : t("At work")}>${icon(isWaiting ? "waiting" : "running")}</i>`;
  const time = html`<time>${daysAgo(updatedAt) > 1 ? day(updatedAt) : clock(updatedAt)}</time>`;
  return html`<a key=${id} href="#/chat/${id}" aria-current=${isOpen && "page"} tabindex=${isTabStop ? 0 : -1} title=${title}>
    <span>${title ?? t("Untitled")}</span>
    ${fork && html`<small class="fork">${t("fork {number}", { number: fork })}</small>`}
    ${isWaiting || running ? mark : time}
    ${excerpt && html`<small class="excerpt">${excerpt}</small>`}
  </a>`;
}

/** @param {{all: Line[], open: string}} props */
export function Recent({ all, open }) {
  const [limit, setLimit] = useState(AT_ONCE);
  const lines = useMemo(() => {
    const shown = all.slice(0, limit);
    const tabStop = shown.find(({ id }) => id === open) ?? shown[0];
    let lastPeriod = "";
    return shown.flatMap((conversation) => {
      const period = [t("Today"), t("Yesterday")][Math.max(0, daysAgo(conversation.updatedAt))] ?? month(conversation.updatedAt);
      const heading = period === lastPeriod ? [] : [html`<h2 key=${period}>${period}</h2>`];
      lastPeriod = period;
      return [...heading, line(conversation, conversation.id === open, conversation === tabStop)];
    });
  }, [all, limit, open, state.prompts, new Date().getDate()]);
  /** @param {{target: HTMLElement}} click */
  function showOlder({ target }) {
    /** @type {HTMLElement} */ (target.previousElementSibling).focus();
    setLimit(limit * 2);
  }
  return [lines, all.length > limit && html`<button tabindex="-1" onClick=${showOlder}>${t("Show older")}</button>`];
}
