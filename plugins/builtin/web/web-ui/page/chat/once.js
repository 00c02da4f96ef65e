// One action for one gesture. The second half of a double click could repeat it, or land on whatever took its place.

/** A double tap counts no clicks in some browsers, so for this long nothing can be tapped. */
const SETTLING_MS = 500;

let isBusy = false;
let wasAction = false;

addEventListener(
  "click",
  (click) => {
    wasAction &&= click.detail > 1;
    if (!wasAction) return;
    click.preventDefault();
    click.stopPropagation();
  },
  { capture: true },
);

/**
 * A handler that runs `action`, unless such an action is still under way.
 * @param {() => unknown} action @returns {(event?: UIEvent) => Promise<void>}
 */
export function once(action) {
  return async (event) => {
    if (isBusy) return;
    isBusy = true;
    if (event?.detail) {
      wasAction = true;
      document.body.classList.add("settling");
      setTimeout(() => document.body.classList.remove("settling"), SETTLING_MS);
    }
    try {
      await action();
    } finally {
      isBusy = false;
    }
  };
}
