//! One skill's file: front matter, and then its instructions.

use std::fs;
use std::path::Path;
use tenon_harness::prelude::*;
use tenon_harness::skill::is_skill_name;

const MAX_FILE_MIB: u64 = 1;
/// The parser takes quadratic time over deep nesting.
const MAX_FRONT_KIB: usize = 16;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct FrontMatter {
    name: Option<String>,
    description: String,
    disable_model_invocation: Option<bool>,
    user_invocable: Option<bool>,
}

pub fn read(file: &Path) -> Result<Skill> {
    parse(file).with_context(|| format!("{} is no skill", file.display()))
}

fn parse(file: &Path) -> Result<Skill> {
    ensure!(fs::metadata(file)?.len() <= MAX_FILE_MIB << 20, "it may be {MAX_FILE_MIB} MiB at most");
    let bytes = fs::read(file)?;
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_garbled, "it is not UTF-8");
    let (mut lines, is_fence) = (text.trim_start().lines(), |line: &str| line.trim_end() == "---");
    ensure!(lines.next().is_some_and(is_fence), "it does not start with `---` and a `name` and `description`");
    let front = front_matter(&Vec::from_iter(lines.by_ref().take_while(|line| !is_fence(line))))?;

    let own_name = if file.ends_with("SKILL.md") { file.parent().and_then(Path::file_name) } else { file.file_stem() };
    let name = front.name.unwrap_or_else(|| own_name.unwrap_or_default().to_string_lossy().into());
    ensure!(is_skill_name(&name), "its name must be lower-case words joined by `-`");
    ensure!(!front.description.trim().is_empty(), "its description is empty");
    let mut skill = Skill::new(&name, front.description.trim(), Vec::from_iter(lines).join("\n").trim());
    skill.info.model_invocable = front.disable_model_invocation != Some(true);
    skill.info.user_invocable = front.user_invocable != Some(false);
    skill.info.locator = file.to_str().context("its path is not UTF-8")?.into();
    Ok(Skill { resources: file.parent().map(Into::into), ..skill })
}

/// Other agents accept `description: Use when: …` and `argument-hint: [a] [b]`, which are no YAML. So what does not parse is
/// read again with such values as text.
fn front_matter(lines: &[&str]) -> Result<FrontMatter> {
    let yaml = lines.join("\n");
    ensure!(
        yaml.len() <= MAX_FRONT_KIB << 10,
        "its front matter may be {MAX_FRONT_KIB} KiB at most, and ends with `---`"
    );
    let as_text = |line: &&str| match line.split_once(": ") {
        Some((key @ ("description" | "argument-hint"), value)) if !value.trim().starts_with(['"', '\'', '|', '>']) => {
            format!("{key}: >-\n {}", value.trim())
        }
        _ => line.to_string(),
    };
    let leniently = || serde_yaml::from_str(&Vec::from_iter(lines.iter().map(as_text)).join("\n"));
    // The blank line stands for the fence, so that an error has the file's line numbers.
    Ok(serde_yaml::from_str(&format!("\n{yaml}")).or_else(|error| leniently().or(Err(error)))?)
}
