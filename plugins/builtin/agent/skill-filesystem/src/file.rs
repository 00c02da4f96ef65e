//! One skill's file: front matter, and then its instructions.

use crate::front::FrontMatter;
use std::fs;
use std::path::Path;
use tenon_harness::prelude::*;
use tenon_harness::skill::skill_name;
use unicode_normalization::UnicodeNormalization;

const MAX_FILE_MIB: u64 = 1;
/// The parser takes quadratic time over deep nesting.
const MAX_FRONT_KIB: usize = 16;

/// What a skill's file is called in a folder of its own. The first is the standard's.
pub const NAMES: [&str; 4] = ["SKILL.md", "skill.md", "Skill.md", "SKILL.MD"];

pub fn read(file: &Path) -> Result<Skill> {
    parse(file).with_context(|| format!("{} is no skill", file.display()))
}

fn parse(file: &Path) -> Result<Skill> {
    ensure!(fs::metadata(file)?.len() <= MAX_FILE_MIB << 20, "it may be {MAX_FILE_MIB} MiB at most");
    let bytes = fs::read(file)?;
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_garbled, "it is not UTF-8");
    let lines = Vec::from_iter(text.trim_start().lines().flat_map(|line| line.split('\r')));
    let (front, body) = split(&lines)?;
    let front = FrontMatter::parse(front);

    let description = front.text("description").context("its description is empty or missing")?;
    let mut skill = Skill::new(&name(&front, file)?, description, body.join("\n").trim());
    skill.info.model_invocable = front.flag("disable-model-invocation")? != Some(true);
    skill.info.user_invocable = front.flag("user-invocable")? != Some(false);
    skill.info.locator = file.to_str().context("its path is not UTF-8")?.into();
    Ok(Skill { resources: file.parent().map(Into::into), ..skill })
}

/// The lines of the front matter, and those after it.
fn split<'a>(lines: &'a [&'a str]) -> Result<(&'a [&'a str], &'a [&'a str])> {
    let is_fence = |line: &&str| line.trim_end() == "---";
    ensure!(lines.first().is_some_and(is_fence), "it does not start with `---` and a `name` and `description`");
    let rest = &lines[1..];
    let end = rest.iter().position(is_fence).context("its front matter does not end with `---`")?;
    let length: usize = rest[..end].iter().map(|line| line.len() + 1).sum();
    ensure!(length <= MAX_FRONT_KIB << 10, "its front matter may be {MAX_FRONT_KIB} KiB at most");
    Ok((&rest[..end], &rest[end + 1..]))
}

fn name(front: &FrontMatter, file: &Path) -> Result<String> {
    let has_own_folder = NAMES.iter().any(|name| file.ends_with(name));
    let on_disk = if has_own_folder { file.parent().and_then(Path::file_name) } else { file.file_stem() };
    let on_disk = on_disk.unwrap_or_default().to_string_lossy();
    // macOS may keep accents apart from their letters, and keyboards do not.
    let name_of = |written: &str| skill_name(&String::from_iter(written.nfc()));
    let mut names = front.text("name").into_iter().chain([&*on_disk]).map(name_of);
    names.find(|name| !name.is_empty()).context("its name has no letter or digit")
}
