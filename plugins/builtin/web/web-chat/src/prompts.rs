//! Approvals and questions, which wait here until a page answers.

use crate::exit::Exit;
use crate::live::Live;
use std::sync::Arc;
use tenon_harness::approval::{ApprovalRequest, Verdict};
use tenon_harness::prelude::*;
use tenon_harness::question::{self, Ask};
use tenon_harness::record::Logged;
use tenon_sdk::futures_lite::future;
use tenon_sdk::tokio::sync::oneshot;

const DESK: &str = "desk";
/// Low, so that a plugin that can decide without the user is heard first.
const PRIORITY: i32 = -100;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Prompt {
    Approval(ApprovalRequest),
    Question(Ask),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    Approval(Verdict),
    Question(question::Response),
}

/// The `approval/decided` that follows is the user's own, and no policy's or plugin's.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct UserAnswered {
    call_id: String,
}

impl Logged for UserAnswered {
    const TYPE: &'static str = "approval/answered";
}

/// A prompt that has no answer yet.
pub struct Open {
    /// Random, so that a click on a stale page cannot answer a later prompt.
    pub id: String,
    pub prompt: Prompt,
    answer: oneshot::Sender<Answer>,
}

/// The instance that pages talk to. A prompt goes through this entry so that it can follow a swap of this plugin.
#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "web-chat/desk")]
struct Desk {
    instance: u64,
    ask: Callback<Prompt, Option<Answer>>,
}

impl Prompt {
    pub fn agent(&self) -> Option<&Agent> {
        match self {
            Self::Approval(request) => request.call.agent.as_ref(),
            Self::Question(ask) => ask.agent.as_ref(),
        }
    }

    fn check(&self, answer: &Answer) -> Result<()> {
        match (self, answer) {
            (Self::Question(ask), Answer::Question(question::Response::Answered(answers))) => {
                ensure!(answers.len() == ask.questions.len(), "there are {} questions", ask.questions.len());
                Ok(())
            }
            (Self::Question(_), Answer::Question(_)) | (Self::Approval(_), Answer::Approval(_)) => Ok(()),
            _ => bail!("that answers another kind of prompt"),
        }
    }
}

pub fn intercept(ctx: &Context, live: &Arc<Live>, sessions: Sessions, exit: Exit) -> Result<()> {
    let (desks, live) = (ctx.registry::<Desk>()?, live.clone());
    let wait = Callback::new_async(async move |prompt| Ok(wait_for_page(&live, prompt).await));
    desks.add(DESK, Desk { instance: fastrand::u64(..), ask: wait })?;
    let for_approvals = Arc::new(Asker { desks, sessions, exit });
    let for_questions = for_approvals.clone();
    ctx.listen().priority(PRIORITY).intercept(async move |request: ApprovalRequest, next: Next<ApprovalRequest>| {
        let answer = for_approvals.ask(Prompt::Approval(request.clone())).await?;
        let Some(Answer::Approval(verdict)) = answer else { return next.run(&request).await };
        if let Some(agent) = &request.call.agent {
            for_approvals.sessions.log(&agent.session, &UserAnswered { call_id: request.call.id.clone() })?;
        }
        Ok(verdict)
    })?;
    ctx.listen().priority(PRIORITY).intercept(async move |questions: Ask, next: Next<Ask>| {
        let answer = for_questions.ask(Prompt::Question(questions.clone())).await?;
        if let Some(Answer::Question(response)) = answer { Ok(response) } else { next.run(&questions).await }
    })?;
    Ok(())
}

struct Asker {
    desks: Registry<Desk>,
    sessions: Sessions,
    exit: Exit,
}

impl Asker {
    async fn ask(&self, prompt: Prompt) -> Result<Option<Answer>> {
        while let Some(desk) = self.desks.get(DESK)? {
            let answered = async { desk.ask.call_async(prompt.clone()).await.map(Some) };
            if let Some(answer) = future::or(answered, async { self.gone(desk.instance).await.map(|()| None) }).await? {
                return Ok(answer);
            }
        }
        // At an exit the cancel drops this call. An answer would let the turn go on among plugins that are stopping.
        if let Some(agent) = prompt.agent()
            && self.exit.cancel_turns()?.contains(&agent.session)
        {
            return future::pending().await;
        }
        Ok(None)
    }

    async fn gone(&self, instance: u64) -> Result<()> {
        loop {
            let now = self.desks.entries()?;
            if now.iter().all(|desk| desk.instance != instance) {
                return Ok(());
            }
            self.desks.changed(now.version()).await?;
        }
    }
}

/// A conversation's prompt waits for a page to be opened. Any other is only put to one that is open.
async fn wait_for_page(live: &Live, prompt: Prompt) -> Option<Answer> {
    struct Withdraw<'a>(&'a Live, String);

    impl Drop for Withdraw<'_> {
        fn drop(&mut self) {
            self.0.change(|now| now.prompts.retain(|open| open.id != self.1));
        }
    }

    if prompt.agent().is_none() && !live.is_watched() {
        return None;
    }
    let (id, (answer, answered)) = (format!("{:016x}", fastrand::u64(..)), oneshot::channel());
    let _withdraw = Withdraw(live, id.clone());
    live.change(|now| now.prompts.push(Open { id, prompt, answer }));
    answered.await.ok()
}

pub fn answer(live: &Live, id: &str, answer: Answer) -> Result<()> {
    live.change(|now| {
        let index = now.prompts.iter().position(|open| open.id == id).context("that was answered or withdrawn")?;
        now.prompts[index].prompt.check(&answer)?;
        now.prompts.remove(index).answer.send(answer).ok().context("that was withdrawn")
    })
}
