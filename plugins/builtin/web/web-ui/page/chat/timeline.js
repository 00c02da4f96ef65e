// The scrolling list. Only the blocks of rows near the viewport are in the document.

import { t } from "../i18n.js";
import { current, promptsOf, state } from "../state.js";
import { html, icon, useEffect, useLayoutEffect, useRef, useState } from "../ui.js";
import { Entry } from "./items.js";
import { joinAnswer } from "./log.js";
import { Queue } from "./messages.js";
import { CopyAnswer, LiveReply } from "./reply.js";

const BLOCK = 25;
const GUESSED_ROW_PX = 48;

/** @param {{items: Item[], from: number}} props */
function Block({ items, from }) {
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  const isRecent = items.length - from <= 2 * BLOCK;
  // The height that stands in for the rows, or 0 while they are near.
  const [gap, setGap] = useState(isRecent ? 0 : BLOCK * GUESSED_ROW_PX);
  useEffect(() => {
    const block = /** @type {HTMLElement} */ (element.current);
    const isKept = (/** @type {IntersectionObserverEntry[]} */ seen) => seen.at(-1)?.isIntersecting || block.contains(document.activeElement);
    const observer = new IntersectionObserver((seen) => setGap(isKept(seen) ? 0 : block.getBoundingClientRect().height), {
      root: block.closest(".timeline"),
      rootMargin: "150%",
    });
    observer.observe(block);
    return () => observer.disconnect();
  }, []);
  const isShown = isRecent || !gap;
  return html`<section ref=${element} style=${isShown ? "" : `height:${gap}px`}>
    ${isShown && items.slice(from, from + BLOCK).map((item) => html`<${Entry} key=${item.seq} item=${item} />`)}
  </section>`;
}

function activity() {
  const { log, reply } = state;
  if (promptsOf(log.session).length || !current()?.running) return "";
  if (log.isCompacting) return t("Compacting the conversation…");
  if (reply?.calling) return t("Preparing {tool}…", { tool: reply.calling });
  return reply?.text ? t("Writing…") : t("Working…");
}

export function Timeline() {
  const { log, reply } = state;
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  const scroll = useRef({ top: 0, isPinned: true }).current;
  const [isAway, setAway] = useState(false);
  const follow = () => void (scroll.isPinned && element.current?.scrollTo(0, element.current.scrollHeight));
  const pin = () => ((scroll.isPinned = true), follow());
  useLayoutEffect(follow, [log.isLoaded]);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(follow);
    for (const box of [element.current, element.current?.firstElementChild]) if (box) observer.observe(box);
    addEventListener("sent", pin);
    return () => (observer.disconnect(), removeEventListener("sent", pin));
  }, []);
  /** @param {{target: HTMLElement}} event */
  const scrolled = ({ target: { scrollTop, scrollHeight, clientHeight } }) => {
    scroll.isPinned = scrollHeight - scrollTop - clientHeight < 8 || (scroll.isPinned && scrollTop >= scroll.top);
    scroll.top = scrollTop;
    setAway(!scroll.isPinned);
  };
  /** A gliding scroll would end short, since rows grow to their real height on the way. @param {KeyboardEvent} event */
  const jump = (event) => {
    if (event.key === "Home") element.current?.scrollTo(0, 0);
    else if (event.key === "End") pin();
    else return;
    event.preventDefault();
  };
  const blocks = Array.from({ length: Math.ceil(log.items.length / BLOCK) }, (_, index) => html`<${Block} key=${index} items=${log.items} from=${index * BLOCK} />`);
  const doing = activity();
  const answer = joinAnswer(log.answer, reply?.text ?? "");
  return html`<div class="timeline" ref=${element} tabindex="0" role="region" aria-label=${t("Conversation")} onScroll=${scrolled} onKeyDown=${jump}>
    <div class="column">
      <div>${blocks}</div>
      ${reply && html`<${LiveReply} reply=${reply} />`}
      <div class="activity">
        ${doing && answer && html`<${CopyAnswer} text=${answer} />`}
        <p role="status">${doing && [icon("running"), doing]}</p>
      </div>
      <${Queue} />
    </div>
    <div class="jump">${isAway && html`<button class="round" aria-label=${t("Go to the end")} onClick=${pin}>${icon("down")}</button>`}</div>
  </div>`;
}
