//! Asks for approvals and answers, if somebody is at a terminal.

use crate::report::{note, printable, write_note};
use std::io::{IsTerminal, stderr, stdin};
use std::sync::Arc;
use tenon_harness::approval::{ApprovalRequest, Verdict};
use tenon_harness::prelude::*;
use tenon_harness::question::{Ask, Question, Response};
use tenon_sdk::tokio::sync::{Mutex, oneshot};

pub fn listen(ctx: &Context) -> Result<()> {
    if !stdin().is_terminal() || !stderr().is_terminal() {
        return Ok(());
    }
    let for_approvals = Arc::new(Mutex::new(Keyboard::default()));
    let for_questions = for_approvals.clone();
    // Last, so that a plugin that answers by rule comes first.
    let listen = || ctx.listen().priority(-100);
    listen().intercept(async move |request: ApprovalRequest, _| for_approvals.lock().await.approve(&request).await)?;
    listen().intercept(async move |ask: Ask, _| for_questions.lock().await.answer(&ask.questions).await)?;
    Ok(())
}

#[derive(Default)]
struct Keyboard {
    /// A read cannot be cancelled, so one whose question was withdrawn serves the next.
    reading: Option<oneshot::Receiver<Option<String>>>,
}

impl Keyboard {
    /// A line that is typed after `prompt` appears; nothing at the end of input.
    async fn line(&mut self, prompt: &str) -> Result<Option<String>> {
        #[cfg(unix)]
        let _ = rustix::termios::tcflush(stdin(), rustix::termios::QueueSelector::IFlush);
        let waiting = self.reading.take().filter(oneshot::Receiver::is_empty);
        let reading = self.reading.insert(waiting.unwrap_or_else(|| {
            let (sender, receiver) = oneshot::channel();
            std::thread::spawn(move || {
                let mut line = Vec::new();
                let length = std::io::BufRead::read_until(&mut stdin().lock(), b'\n', &mut line).unwrap_or(0);
                sender.send((length > 0).then(|| String::from_utf8_lossy(&line).trim().into()))
            });
            receiver
        }));
        write_note(prompt);
        let line = reading.await;
        self.reading = None;
        Ok(line?)
    }

    async fn approve(&mut self, ApprovalRequest { call, reason }: &ApprovalRequest) -> Result<Verdict> {
        note(&printable(&format!("\n{} needs approval: {reason}\n{:#}", call.name, call.arguments)));
        loop {
            let line = self.line("Allow it? [y]es, [a]lways in this conversation, [N]o: ").await?;
            match line.unwrap_or_default().to_lowercase().as_str() {
                "y" | "yes" => return Ok(Verdict::AllowedOnce),
                "a" | "always" => return Ok(Verdict::AllowedForSession),
                "" | "n" | "no" => return Ok(Verdict::Rejected),
                _ => {}
            }
        }
    }

    async fn answer(&mut self, questions: &[Question]) -> Result<Response> {
        let mut answers = Vec::new();
        for question in questions {
            note(&printable(&format!("\n{}", question.question)));
            for (number, option) in (1..).zip(&question.options) {
                let colon = if option.description.is_empty() { "" } else { ": " };
                note(&printable(&format!("  {number}. {}{colon}{}", option.label, option.description)));
            }
            let prompt = match (question.options.is_empty(), question.multiple) {
                (true, _) => "Your answer: ",
                (false, false) => "A number, or your own answer: ",
                (false, true) => "Numbers, or your own answer: ",
            };
            let Some(line) = self.line(prompt).await? else { return Ok(Response::Declined) };
            answers.push(chosen(question, &line).unwrap_or_else(|| vec![line]));
        }
        Ok(if answers.iter().all(Vec::is_empty) { Response::Declined } else { Response::Answered(answers) })
    }
}

/// The labels that `line` names, if it has nothing but their numbers.
fn chosen(question: &Question, line: &str) -> Option<Vec<String>> {
    let label = |word: &str| Some(question.options.get(word.parse::<usize>().ok()?.checked_sub(1)?)?.label.clone());
    let words = line.split([' ', ',', '，']).filter(|word| !word.is_empty());
    words.map(label).collect::<Option<Vec<_>>>().filter(|labels| question.multiple || labels.len() <= 1)
}
