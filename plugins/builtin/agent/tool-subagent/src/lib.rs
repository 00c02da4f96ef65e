//! The tool `subagent`.

use tenon_harness::jobs::{Jobs, NewJob};
use tenon_harness::prelude::*;
use tenon_harness::subagent::{Delegation, Report, Subagents};

/// Delegate a task to another agent, which has your tools and cannot ask the user. You get only its final answer.
/// Calls in one reply run at the same time.
#[derive(Deserialize, JsonSchema)]
struct Delegate {
    /// The task in three to five words.
    description: String,
    /// The whole task, and what to report.
    prompt: String,
    /// `spawn` knows only the prompt. `fork` also knows this conversation's earlier turns, but not the current one.
    provider: Option<String>,
    /// Return a job's id at once.
    #[serde(default)]
    run_in_background: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
enum Delegated {
    Finished {
        session: String,
        output: String,
    },
    Background {
        #[serde(rename = "jobId")]
        job_id: String,
    },
}

#[tenon_sdk::plugin(name = "tool-subagent")]
fn apply(tools: Tools, subagents: Subagents, jobs: Optional<Jobs>) -> Result<()> {
    let tool = Tool::with_call("subagent", async move |args: Delegate, call: Call| {
        let Delegate { description, prompt, provider, run_in_background } = args;
        let parent = call.agent.clone().context("only a conversation can delegate")?;
        let task =
            Delegation { parent, call_id: Some(call.id.clone()), provider, description: description.clone(), prompt };
        let finished = async move { completed(subagents.run(task).await?) };
        if run_in_background {
            let jobs = jobs.get().context("nothing runs jobs here; leave out `run_in_background`")?;
            let job =
                NewJob::from_future("subagent", &description, call.agent.clone(), async { Ok(finished.await?.output) });
            return Ok(Delegated::Background { job_id: jobs.start(job)? });
        }
        let Report { agent, output, .. } = finished.await?;
        Ok(Delegated::Finished { session: agent.session, output })
    });
    let text = |_: &Delegate, delegated: &Delegated| match delegated {
        Delegated::Finished { output, .. } => output.clone(),
        Delegated::Background { job_id } => format!("Started the job {job_id}. You will be told when it ends."),
    };
    let meta = |_: &Delegate, delegated: &Delegated| match delegated {
        Delegated::Finished { session, .. } => json!({"session": session}),
        Delegated::Background { job_id } => json!({"jobId": job_id}),
    };
    let card = |args: &Delegate| Card::Generic {
        title: format!("Subagent: {}", args.description),
        kind: None,
        content: Some(args.prompt.clone()),
    };
    tools.register(tool.parallel().render(text).meta(meta).call_card(card))
}

/// Any other end is an error, with what the subagent had said.
fn completed(report: Report) -> Result<Report> {
    match (report.end.problem(), report.output.as_str()) {
        (None, _) => Ok(report),
        (Some(problem), "") => bail!("the subagent did not finish: {problem}"),
        (Some(problem), output) => bail!("the subagent did not finish: {problem}\nIt last said:\n{output}"),
    }
}
