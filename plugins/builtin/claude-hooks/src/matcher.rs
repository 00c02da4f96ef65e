//! Which hooks an event is for: a group's `matcher`, and a hook's `if`.

use fancy_regex::Regex;
use std::path::Path;
use tenon_harness::paths;
use tenon_harness::prelude::*;

/// Commands that run another, which is somewhere among their arguments.
const RUNNERS: [&str; 14] = [
    "bash", "builtin", "command", "env", "eval", "exec", "find", "nice", "nohup", "sh", "stdbuf", "sudo", "timeout",
    "xargs",
];

#[derive(Clone)]
pub enum Matcher {
    All,
    Exactly(Vec<String>),
    Pattern(Regex),
}

impl Matcher {
    pub fn parse(text: &str) -> Result<Self> {
        Ok(if matches!(text.trim(), "" | "*") {
            Self::All
        } else if text.chars().all(|it| it.is_ascii_alphanumeric() || "_- ,|".contains(it)) {
            Self::Exactly(text.split([',', '|']).map(|name| name.trim().into()).collect())
        } else {
            Self::Pattern(
                Regex::new(text).map_err(|error| anyhow!("the matcher {text:?} is no regular expression: {error}"))?,
            )
        })
    }

    /// `names` are those of one thing, Claude Code's first. An event with none ignores matchers.
    pub fn accepts(&self, names: &[&str]) -> bool {
        match (self, names.first()) {
            (Self::All, _) | (_, None) => true,
            (Self::Exactly(wanted), _) => wanted.iter().any(|wanted| names.contains(&wanted.as_str())),
            // Only one name, or a pattern that excludes `Bash` would still match `bash`.
            (Self::Pattern(pattern), Some(name)) => pattern.is_match(*name).unwrap_or(true),
        }
    }
}

/// A permission rule, such as `Bash(git *)` or `Edit(*.ts)`. In doubt it holds, as in Claude Code.
pub struct Condition {
    tool: String,
    pattern: Option<String>,
}

impl Condition {
    pub fn parse(rule: &str) -> Result<Self> {
        let Some((tool, rest)) = rule.trim().split_once('(') else {
            return Ok(Self { tool: rule.trim().into(), pattern: None });
        };
        let pattern = rest.strip_suffix(')').with_context(|| format!("`if` has no closing parenthesis in {rule:?}"))?;
        Ok(Self { tool: tool.into(), pattern: Some(pattern.into()) })
    }

    pub fn holds(&self, names: &[&str], input: &Value, cwd: &Path) -> bool {
        let is_covered = |name: &&str| {
            *name == self.tool
                || (self.tool == "Edit" && *name == "Write")
                || (self.tool.starts_with("mcp__")
                    && name.starts_with(&format!("{}__", self.tool.trim_end_matches("__*"))))
        };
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
