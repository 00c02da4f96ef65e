// The approval of a call. All of it comes before the buttons, so that they cannot be reached past an unseen line.

import { plural, t } from "../i18n.js";
import { html, icon } from "../ui.js";
import { argumentList, plain } from "./arguments.js";
import { once } from "./once.js";

/** @type {Dictionary<string>} */
const MODES = {
  "workspace-write": t("It may change files in the workspace."),
  "danger-full-access": t("It runs outside the sandbox, with all your rights."),
};

/**
 * The sandbox's reason quotes the arguments, for front ends that show nothing else. This is what it says beyond them.
 * @param {string} reason @param {Dictionary<unknown>} given
 */
function ownWords(reason, { command, file_path: file, workdir, sandbox_permissions: mode, justification }) {
  const subject = JSON.stringify(command ?? file) + (workdir ? ` in ${JSON.stringify(workdir)}` : "");
  if (reason === `${subject} asks for ${String(mode)}: ${String(justification)}`) return "";
  return typeof command === "string" ? reason.replace(JSON.stringify(command), () => t("The command")) : reason;
}

/** @param {string} label @param {unknown} value @param {string} [remark] */
const fact = (label, value, remark) => Boolean(value) && html`<dt>${label}</dt><dd>${plain(value)}${remark && html` <small>${remark}</small>`}</dd>`;

/** @param {unknown} command */
function script(command) {
  const text = plain(command);
  const lines = text.trimEnd().split("\n").length;
  return html`${lines > 1 && html`<small>${plural(lines, "{count} line", "{count} lines")}</small>`}<pre class="screen"><b>${text}</b></pre>`;
}

/** @param {Approval & {answer: (given: object) => unknown}} props */
export function ApprovalForm({ call, reason, answer }) {
  const given = /** @type {Dictionary<unknown>} */ (call.arguments && typeof call.arguments === "object" ? call.arguments : { given: call.arguments });
  const { command, workdir, sandbox_permissions: mode, justification, ...others } = given;
  const remark = ownWords(reason, given);
  /** @param {string} verdict */
  const decide = (verdict) => once(() => answer({ approval: verdict }));
  return html`<h2>${icon("waiting")}<span>${t("Allow {tool}?", { tool: call.name })}</span></h2>
    ${remark && html`<p>${plain(remark)}</p>`}
    <dl class="facts">${fact(t("Mode"), mode, MODES[String(mode)])}${fact(t("Reason"), justification)}${fact(t("Folder"), workdir)}</dl>
    ${argumentList(others)}
    ${command !== undefined && script(command)}
    <div class="buttons">
      <button onClick=${decide("rejected")}>${t("Deny")}</button>
      <button onClick=${decide("allowed-for-session")}>${t("Allow for this chat")}</button>
      <button class="primary" onClick=${decide("allowed-once")}>${t("Allow once")}</button>
    </div>`;
}
