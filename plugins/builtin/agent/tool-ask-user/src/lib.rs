//! The tool `ask_user_question`.

use tenon_harness::prelude::*;
use tenon_harness::question::{Ask, Question, Response};

const MAX_QUESTIONS: usize = 4;
const MAX_OPTIONS: usize = 9;

/// Ask the user, and wait for the answers. Use it for a choice that is theirs, not for what you can find out.
#[derive(Deserialize, JsonSchema)]
struct Questions {
    /// One to four.
    questions: Vec<Question>,
}

#[tenon_sdk::plugin(name = "tool-ask-user")]
fn apply(ctx: Context, tools: Tools) -> Result<()> {
    let tool = Tool::with_call("ask_user_question", async move |Questions { questions }, call: Call| {
        let is_delegated = call.agent.as_ref().is_some_and(|agent| !agent.ancestors.is_empty());
        ensure!(!is_delegated, "a subagent cannot ask the user; put the question in your answer");
        let ask = Ask { agent: call.agent.clone(), call_id: Some(call.id.clone()), questions };
        match ask.send(&ctx).await? {
            Response::Answered(answers) if answers.len() == ask.questions.len() => Ok(answers),
            Response::Answered(_) => bail!("the front end did not give one answer for each question"),
            Response::Declined => bail!("the user declined to answer"),
            Response::Unavailable => bail!("there is nobody to ask; decide for yourself, and say what you assumed"),
        }
    });
    let card = |args: &Questions| Card::titled(args.questions.first().map_or("", |first| &first.question));
    tools.register(tool.validate(check).render(|args, answers| text(args, answers)).call_card(card))
}

fn check(Questions { questions }: &Questions) -> Result<()> {
    ensure!((1..=MAX_QUESTIONS).contains(&questions.len()), "ask 1 to {MAX_QUESTIONS} questions");
    for Question { question, options, .. } in questions {
        ensure!(options.len() <= MAX_OPTIONS, "a question may have {MAX_OPTIONS} options at most");
        let mut texts = options.iter().map(|option| &option.label).chain([question]);
        ensure!(texts.all(|text| !text.trim().is_empty()), "a question or a label is empty");
    }
    Ok(())
}

fn text(Questions { questions }: &Questions, answers: &[Vec<String>]) -> String {
    let pair = |(asked, answer): (&Question, &Vec<String>)| {
        format!("Q: {}\nA: {}", asked.question, if answer.is_empty() { "(none)".into() } else { answer.join("; ") })
    };
    Vec::from_iter(questions.iter().zip(answers).map(pair)).join("\n\n")
}
