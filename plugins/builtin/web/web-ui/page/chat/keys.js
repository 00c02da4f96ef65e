// Telling the user's keys from an input method's.

/** Safari ends a composition before the key that confirms it, which only its code 229 gives away. @param {KeyboardEvent} event */
export const isComposing = (event) => event.isComposing || event.keyCode === 229;
