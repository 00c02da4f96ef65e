// A program's output as a terminal would leave it, without its colours.

/* oxlint-disable no-control-regex */

// The forms of ECMA-48. Output that is still coming may end in the middle of one.
const CONTROL_STRING = /\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?/g;
const CONTROL_SEQUENCE = /(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]?/g;
const OTHER_ESCAPE = /\x1b[ -/]*[0-~]?/g;
const TO_FIRST_COLUMN = /\x1b\[[01]?G/g;
const UNSEEN = /[\x00-\x07\x0b\x0c\x0e-\x1f\x7f-\x9f]/g;

/** A progress bar draws itself again after a carriage return or backspaces. @param {string} line */
function lastDrawn(line) {
  const drawn = line.split("\r").findLast((part) => part.trim()) ?? line.replaceAll("\r", "");
  if (!drawn.includes("\b")) return drawn;
  const cells = [];
  let column = 0;
  for (const character of drawn) {
    if (character === "\b") column = Math.max(0, column - 1);
    else cells[column++] = character;
  }
  return cells.join("");
}

/** @param {string} output */
export function screenText(output) {
  let text = output.replace(TO_FIRST_COLUMN, "\r");
  for (const unwanted of [CONTROL_STRING, CONTROL_SEQUENCE, OTHER_ESCAPE, UNSEEN]) text = text.replace(unwanted, "");
  return text.split("\n").map(lastDrawn).join("\n");
}
