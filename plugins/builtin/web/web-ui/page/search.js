// The conversations that a search finds: by their titles at once, and by what was said in them when the host answers.

import { get } from "./api.js";
import { t } from "./i18n.js";
import { Recent } from "./list.js";
import { html, useEffect, useMemo, useState } from "./ui.js";

const PAUSE_MS = 150;

/** @param {string} text @param {string[]} words */
function marked(text, words) {
  const pattern = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  return text.split(new RegExp(`(${pattern})`, "i")).map((part, index) => (index % 2 ? html`<mark>${part}</mark>` : part));
}

/** @param {{all: Line[], open: string, query: string}} props */
export function Results({ all, open, query }) {
  const [answer, setAnswer] = useState({ query: "", matches: /** @type {{session: string, excerpt: string}[]} */ ([]), more: false, error: "" });
  useEffect(() => {
    const controller = new AbortController();
    const ask = async () => {
      const found = await get(`chat/search?${new URLSearchParams({ q: query })}`, controller.signal).catch(({ message }) => ({ error: message }));
      if (!controller.signal.aborted) setAnswer({ query, matches: [], more: false, error: "", ...found });
    };
    const timer = setTimeout(ask, PAUSE_MS);
    return () => {
      clearTimeout(timer);
      controller.abort();
    };
  }, [query]);

  const isAnswered = answer.query === query;
  const found = useMemo(() => {
    const words = query.toLowerCase().split(/\s+/);
    const excerpts = new Map(isAnswered ? answer.matches.map(({ session, excerpt }) => [session, marked(excerpt, words)]) : []);
    const lines = all.filter(({ id, title }) => excerpts.has(id) || words.every((word) => title?.toLowerCase().includes(word)));
    return lines.map((line) => ({ ...line, excerpt: excerpts.get(line.id) }));
  }, [all, query, answer]);

  let remark = answer.error;
  if (!isAnswered) remark = t("Searching…");
  else if (answer.more) remark = t("Older conversations match too. Add a word to narrow the search.");
  else if (!found.length) remark ||= t("No conversation has these words.");
  return html`<${Recent} key=${query} all=${found} open=${open} /><p role="status">${remark}</p>`;
}
