// The list of conversations, and the way to the plugins.

import { promptsOf, state, update } from "./state.js";
import { html, icon, useEffect, useMemo, useRef, useState } from "./ui.js";

const AT_ONCE = 100;

/** @param {Conversation} conversation @param {boolean} isOpen */
function entry({ id, title, running, forkedFrom }, isOpen) {
  const mark = promptsOf(id).some(({ agent }) => agent) ? "waiting" : running ? "running" : forkedFrom && "fork";
  return html`<a key=${id} href="#/chat/${id}" aria-current=${isOpen && "page"} title=${title}>
    <span>${title ?? "Untitled"}</span>${mark && html`<i role="img" aria-label=${mark}>${icon(mark)}</i>`}
  </a>`;
}

/** @param {{isChat: boolean}} props */
export function Sidebar({ isChat }) {
  const { conversations, prompts, menu, offer } = state;
  const open = isChat && state.id;
  const nav = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => void (menu && nav.current?.querySelector("a")?.focus()), [menu]);
  const [shown, show] = useState(AT_ONCE);
  const own = useMemo(() => [...conversations.values()].filter(({ parent }) => !parent).toSorted((a, b) => b.updatedAt - a.updatedAt), [conversations]);
  const list = useMemo(() => own.slice(0, shown).map((it) => entry(it, it.id === open)), [own, shown, prompts, open]);
  const more = own.length > shown && html`<button onClick=${(/** @type {Event} */ click) => (click.stopPropagation(), show(shown * 2))}>Show older</button>`;
  return html`<nav ref=${nav} class="sidebar ${menu && "open"}" onClick=${() => menu && update({ menu: false })}>
    <div class="brand"><img src="/ui/icon.svg" alt="" />Tenon</div>
    ${offer?.chat && html`<a class="new" href="#/">${icon("plus")}New chat</a>`}
    <a href="#/plugins" aria-current=${!isChat && "page"}>${icon("plugins")}Plugins</a>
    ${offer?.chat && list.length > 0 && html`<h2>Conversations</h2><div class="conversations">${list}${more}</div>`}
  </nav>`;
}
