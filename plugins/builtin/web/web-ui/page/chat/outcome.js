// How a call stands. What the user denied or stopped has not failed, and a call that began a job is as far as that job.

import { t } from "../i18n.js";
import { current, state } from "../state.js";
import { duration } from "../ui.js";

/** @type {Outcome} */
const LOST = { state: "stopped", note: t("no result") };
/** @type {Outcome} */
const STOPPED = { state: "stopped", note: t("stopped") };
/** @type {Outcome} */
const NOT_RUN = { state: "stopped", note: t("not run") };

/** @type {Dictionary<Outcome>} */
const BY_ERROR = {
  ABORTED: STOPPED,
  ABORTED_BEFORE_DISPATCH: NOT_RUN,
  TOOL_NOT_STARTED: NOT_RUN,
  TOOL_OUTCOME_UNKNOWN: { state: "stopped", note: t("interrupted") },
  TOOL_FAILED: { state: "failed", note: t("failed") },
  TOOL_TIMEOUT: { state: "failed", note: t("timed out") },
  DENIED: { state: "failed", note: t("blocked") },
};

/** @param {string | number} code @returns {Outcome} */
const exited = (code) => ({ state: "failed", note: t("exit {code}", { code }) });

/** Nothing for a job that is no news. @param {Job} job @param {boolean} isStart @returns {Outcome | undefined} */
function ofJob(job, isStart) {
  if (job.state === "failed") {
    const code = job.detail?.match(/^exit code: (\d+)/)?.[1];
    return code ? exited(code) : BY_ERROR.TOOL_FAILED;
  }
  if (job.state === "killed") return STOPPED;
  if (!isStart) return undefined;
  if (job.state === "completed") return { state: "done", note: t("completed") };
  return state.jobs?.includes(job.id) ? { state: "running", note: t("in the background") } : LOST;
}

/** @param {CallItem} call @returns {Outcome} */
export function outcomeOf(call) {
  const { card, error, meta, ms, job } = call;
  if (ms === undefined) {
    if (!current()?.running) return LOST;
    return call.state === "waiting" ? { state: "waiting", note: t("needs approval") } : { state: "running", note: "" };
  }
  if (error) {
    if (call.verdict === "rejected") return { state: "denied", note: call.isUsersVerdict ? t("you denied it") : t("denied") };
    const outcome = BY_ERROR[error] ?? { state: "failed", note: error };
    return outcome.state === "stopped" && call.wasUnanswered ? NOT_RUN : outcome;
  }
  if (meta?.timedOutMs) return { state: "failed", note: t("timed out after {time}", { time: duration(meta.timedOutMs) }) };
  if (card?.signal) return { state: "failed", note: t("killed by {signal}", { signal: card.signal }) };
  if (card?.exitCode) return exited(card.exitCode);
  return (job && ofJob(job, job.calls[0] === call)) ?? { state: "done", note: ms ? duration(ms) : "" };
}
