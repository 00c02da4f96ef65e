//! Which hooks an event is for: a group's `matcher`, and a hook's `if`.

use crate::dialect;
use fancy_regex::Regex;
use std::path::Path;
use tenon_harness::paths;
use tenon_harness::prelude::*;

/// Commands that run another, which is somewhere among their arguments.
const RUNNERS: [&str; 14] = [
    "bash", "builtin", "command", "env", "eval", "exec", "find", "nice", "nohup", "sh", "stdbuf", "sudo", "timeout",
    "xargs",
];

/// It takes the spellings that Claude Code takes, and some that would match nothing there and so guard nothing: another
/// letter case, and an MCP server's name for all of its tools.
#[derive(Clone)]
pub enum Matcher {
    All,
    Exactly(Vec<String>),
    Pattern {
        anywhere: Regex,
        /// In another case it has to match the whole name, or `Edit.*` would take in `mcp__files__edit_file`.
        in_any_case: Option<Regex>,
    },
}

impl Matcher {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        if matches!(text, "" | "*") {
            return Ok(Self::All);
        }
        if text.chars().all(|it| it.is_ascii_alphanumeric() || "_- ,|".contains(it)) {
            let names = text.split([',', '|', ' ']).filter(|name| !name.is_empty());
            return Ok(Self::Exactly(names.map(String::from).collect()));
        }
        let anywhere =
            Regex::new(text).map_err(|error| anyhow!("the matcher {text:?} is no regular expression: {error}"))?;
        Ok(Self::Pattern { anywhere, in_any_case: Regex::new(&format!("(?i)^(?:{text})$")).ok() })
    }

    /// For an event about a tool. Refuses what was surely meant to match one, and cannot.
    pub fn check_tools(&self) -> Result<()> {
        match self {
            Self::All => Ok(()),
            Self::Exactly(names) => names.iter().try_for_each(|name| dialect::check_spelling(name)),
            Self::Pattern { anywhere, .. } => {
                let text = anywhere.as_str();
                if let Some(stray) = text.chars().find(|it| !it.is_ascii()) {
                    bail!("the matcher {text:?} has {stray:?}, which is in no tool's name; join names with `|`");
                }
                let Some((tool, rest)) = text.split_once('(') else { return Ok(()) };
                // `Task(Create|Update)` is a pattern, and `Bash(rm *)` or `Read(.env)` a permission rule.
                let has_argument =
                    rest.trim_start_matches('.').starts_with(|it: char| it.is_lowercase() || "/~".contains(it));
                let is_rule = has_argument && dialect::is_built_in(tool) && !self.accepts(&dialect::names(tool));
                ensure!(
                    !is_rule,
                    "a matcher sees only a tool's name; match `{tool}`, and put {text:?} in the hook's `if`"
                );
                Ok(())
            }
        }
    }

    /// `names` are those of one thing, Claude Code's first. An event with none ignores matchers.
    pub fn accepts(&self, names: &[&str]) -> bool {
        match (self, names.first()) {
            (Self::All, _) | (_, None) => true,
            (Self::Exactly(wanted), _) => wanted.iter().any(|wanted| names.iter().any(|name| covers(wanted, name))),
            // Only one name, or a pattern that excludes `Bash` would still match `bash`.
            (Self::Pattern { anywhere, in_any_case }, Some(name)) => {
                [anywhere].into_iter().chain(in_any_case).any(|pattern| pattern.is_match(*name).unwrap_or(true))
            }
        }
    }

    /// The parts of it that match none of `things`, each of which is given by its names.
    pub fn unmatched(&self, things: &[Vec<&str>]) -> Vec<&str> {
        let is_idle = !things.iter().any(|names| self.accepts(names));
        match self {
            Self::Exactly(wanted) => {
                let is_missing = |wanted: &&str| !things.iter().flatten().any(|name| covers(wanted, name));
                // Beside a tool that is here, lists often name those that only Claude Code has, such as `MultiEdit`.
                let is_telling = |wanted: &&str| is_idle || !wanted.starts_with(char::is_uppercase);
                wanted.iter().map(String::as_str).filter(is_missing).filter(is_telling).collect()
            }
            Self::Pattern { anywhere, .. } if is_idle => vec![anywhere.as_str()],
            _ => Vec::new(),
        }
    }
}

/// Whether `wanted` is `name`, or is `mcp__SERVER` and `name` is one of that server's tools.
fn covers(wanted: &str, name: &str) -> bool {
    let (wanted, name) = (wanted.to_ascii_lowercase(), name.to_ascii_lowercase());
    let server = wanted.trim_end_matches('*').trim_end_matches("__");
    wanted == name || (wanted.starts_with("mcp__") && name.starts_with(&format!("{server}__")))
}

/// A permission rule, such as `Bash(git *)` or `Edit(*.ts)`. In doubt it holds, as in Claude Code.
pub struct Condition {
    pub tool: String,
    pattern: Option<String>,
}

impl Condition {
    pub fn parse(rule: &str) -> Result<Self> {
        let Some((tool, rest)) = rule.trim().split_once('(') else {
            return Ok(Self { tool: rule.trim().into(), pattern: None });
        };
        let pattern = rest.strip_suffix(')').with_context(|| format!("`if` has no closing parenthesis in {rule:?}"))?;
        Ok(Self { tool: tool.trim().into(), pattern: Some(pattern.into()) })
    }

    pub fn is_for(&self, name: &str) -> bool {
        covers(&self.tool, name) || (self.tool.eq_ignore_ascii_case("Edit") && name == "Write")
    }

    pub fn holds(&self, names: &[&str], input: &Value, cwd: &Path) -> bool {
        let is_covered = |name: &&str| self.is_for(name);
        let Some(pattern) = &self.pattern else { return names.iter().any(is_covered) };
        let runs = || input["command"].as_str().map(|command| may_run(pattern, command));
        let touches = || input["file_path"].as_str().map(|path| is_path(pattern, path, cwd));
        // A tool ignores the arguments that it does not know, so one of them must not decide.
        let fits = || match names.first() {
            Some(&"Bash") => runs(),
            Some(&("Read" | "Write" | "Edit")) => touches(),
            _ => runs().max(touches()),
        };
        names.iter().any(is_covered) && fits().unwrap_or(true)
    }
}

fn is_whole_match(expression: &str, text: &str) -> bool {
    Regex::new(&format!("(?s)^{expression}$")).ok().and_then(|regex| regex.is_match(text).ok()).unwrap_or(true)
}

fn may_run(pattern: &str, command: &str) -> bool {
    let pattern = pattern.strip_suffix(":*").map_or(pattern.into(), |prefix| format!("{prefix} *"));
    let (head, tail) = pattern.strip_suffix(" *").map_or((pattern.as_str(), ""), |head| (head, "( .*)?"));
    // What the shell expands or unquotes cannot be known from the text.
    let is_opaque = |text: &str| text.contains(['$', '`', '"', '\'', '\\']);
    if head.contains(' ') && is_opaque(command) {
        return true;
    }
    let expression = Vec::from_iter(head.split('*').map(fancy_regex::escape)).join(".*") + tail;
    let is_prelude = |word: &&str| {
        word.contains('=') || ["if", "then", "else", "elif", "do", "while", "until", "time", "!", "{"].contains(word)
    };
    let commands = Vec::from_iter(
        command
            .split([';', '&', '|', '\n', '(', ')', '`'])
            .map(|simple| Vec::from_iter(simple.split_whitespace().skip_while(is_prelude)).join(" ")),
    );
    let wanted = head.split([' ', '*']).next().unwrap_or_default();
    let may_hide = |simple: &String| {
        let name = simple.split(' ').next().unwrap_or_default();
        is_opaque(name) || (RUNNERS.contains(&name) && (simple.contains(wanted) || simple.contains('$')))
    };
    commands.iter().any(may_hide) || is_whole_match(&format!("(.*\n)?(?-s:{expression})(\n.*)?"), &commands.join("\n"))
}

fn is_path(pattern: &str, path: &str, cwd: &Path) -> bool {
    let pattern = &pattern.replace(r"\[", "[").replace(r"\]", "]");
    let rooted = match pattern.strip_prefix('/') {
        Some(absolute) if absolute.starts_with('/') => absolute.into(),
        Some(rest) => paths::project_root(cwd).join(rest),
        None if pattern.starts_with("~/") => paths::expand(pattern.as_ref()).unwrap_or_default(),
        None if pattern.contains('/') => cwd.join(pattern.trim_start_matches("./")),
        None => Path::new("**").join(pattern),
    };
    let wildcards = |text: &str| {
        let escaped = fancy_regex::escape(text);
        escaped.replace(r"\*\*/", "(.*/)?").replace(r"\*\*", ".*").replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
    };
    // Brackets may be a class of characters, or part of a name such as `[slug]`.
    let translate = |piece: &str| match piece.find('[').filter(|_| piece.ends_with(']')) {
        Some(at) => format!("{}(?:{}|[^/])", wildcards(&piece[..at]), wildcards(&piece[at..])),
        None => wildcards(piece),
    };
    let expression = String::from_iter(rooted.to_string_lossy().replace('\\', "/").split_inclusive(']').map(translate));
    is_whole_match(&format!("{expression}(/.*)?"), &path.replace('\\', "/"))
}
