// What the model wrote and thought, and copying it.

import { t } from "../i18n.js";
import { update } from "../state.js";
import { html, icon, iconButton, useEffect, useRef, useState } from "../ui.js";
import { Fold } from "./cards.js";
import { Markdown } from "./markdown.js";

const COPIED_MS = 1500;

/** @param {{text: string}} props */
export function CopyAnswer({ text }) {
  const [isCopied, setCopied] = useState(false);
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
    } catch (error) {
      return update({ toast: t("The browser did not copy it: {error}", { error }) });
    }
    setCopied(true);
    setTimeout(() => setCopied(false), COPIED_MS);
  }
  return iconButton(isCopied ? "done" : "copy", isCopied ? t("Copied") : t("Copy the answer"), copy);
}

/** @param {{item: Reply, isLive?: boolean}} props */
export function ReplyView({ item, isLive }) {
  const { reasoning, text } = item;
  const isThinking = isLive && !text;
  const head = html`${icon("thought")}<b>${isThinking ? t("Thinking") : t("Reasoning")}</b>
    <span>${isThinking ? reasoning.trimEnd().slice(-90) : reasoning.slice(0, 200)}</span>`;
  return html`${reasoning && html`<${Fold} row=${item} kind="aside reasoning" head=${head} body=${() => html`<p>${reasoning}</p>`} />`}
    ${text && html`<${Markdown} text=${text} isLive=${isLive} />`}`;
}

/**
 * A reply that grows would move a button from under a click, and change what is selected. So it stands still while
 * the user presses on it or has some of it selected.
 * @param {{reply: Reply}} props
 */
export function LiveReply({ reply }) {
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  const shown = useRef({ reply, isPressed: false }).current;
  useEffect(() => {
    const listening = new AbortController();
    // The click comes after the release.
    const release = () => setTimeout(() => ((shown.isPressed = false), update()));
    for (const type of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(type, release, listening);
    return () => listening.abort();
  }, []);
  const selection = getSelection();
  const isSelected = selection && !selection.isCollapsed && element.current?.contains(selection.anchorNode);
  if (!shown.isPressed && !isSelected) shown.reply = reply;
  return html`<div ref=${element} onPointerDown=${() => (shown.isPressed = true)}><${ReplyView} item=${shown.reply} isLive /></div>`;
}
