// A form that is sent once at a time, and says what came of it.

import { html, useRef, useState } from "../ui.js";

/** @param {(form: HTMLFormElement) => Promise<string>} send Gives the words for its success. */
export function useSubmit(send) {
  const [outcome, setOutcome] = useState(/** @type {unknown} */ (null));
  const isBusy = useRef(false);
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  async function submit(event) {
    event.preventDefault();
    if (isBusy.current) return;
    isBusy.current = true;
    setOutcome(html`<p class="outcome">…</p>`);
    try {
      setOutcome(html`<p class="outcome saved" role="status">${await send(event.target)}</p>`);
    } catch (error) {
      setOutcome(html`<p class="outcome refused" role="alert">${/** @type {Error} */ (error).message}</p>`);
    }
    isBusy.current = false;
  }
  return { submit, isBusy: isBusy.current, outcome, forget: () => setOutcome(null) };
}
