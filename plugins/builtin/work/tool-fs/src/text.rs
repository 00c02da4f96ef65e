//! Changes to text. A model sees neither a BOM nor line endings, so it cannot be expected to type them.

use tenon_harness::fs::MAX_TEXT_BYTES;
use tenon_harness::prelude::*;

pub const BOM: char = '\u{feff}';

fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// `new` with the BOM of `old`, and with its usual line ending unless `new` has a CRLF of its own.
pub fn in_style_of(old: &str, new: &str) -> String {
    let wants_crlf = old.matches("\r\n").count() * 2 > old.matches('\n').count() && !new.contains("\r\n");
    let bom = (old.starts_with(BOM) && !new.starts_with(BOM)).then_some(BOM);
    String::from_iter(bom) + &if wants_crlf { new.replace('\n', "\r\n") } else { new.into() }
}

/// Replaces `from`, whose line endings match any, and counts how often. Nothing outside the matches changes, and `to`
/// gets the ending of the line in which a match begins.
pub fn replace(text: &str, from: &str, to: &str, all: bool) -> Result<(String, usize)> {
    let (plain, from, to) = (with_lf(text), with_lf(from), with_lf(to));
    let (count, to_with_crlf) = (plain.matches(&from).count(), to.replace('\n', "\r\n"));
    let first = plain.find(&from).context("`old_string` is not in it; whitespace has to match too")?;
    ensure!(
        all || plain.rfind(&from) == Some(first),
        "`old_string` is in it {} times; add the text around the one you mean, or set `replace_all`",
        count.max(2)
    );
    let length = (text.len() - count * from.len()).saturating_add(count.saturating_mul(to.len()));
    ensure!(length <= MAX_TEXT_BYTES, "it would be over {} MiB", MAX_TEXT_BYTES >> 20);

    // Where in `plain` the line feeds are that have lost their CR.
    let shortened = Vec::from_iter(text.match_indices("\r\n").enumerate().map(|(before, (at, _))| at - before));
    let in_text = |at: usize| at + shortened.partition_point(|feed| *feed < at);
    let (last_feed, mut feeds) = (plain.rfind('\n'), plain.match_indices('\n').map(|(at, _)| at).peekable());
    let (mut changed, mut copied) = (String::new(), 0);
    for (at, _) in plain.match_indices(&from) {
        while feeds.next_if(|feed| *feed < at).is_some() {}
        let has_crlf = feeds.peek().or(last_feed.as_ref()).is_some_and(|feed| shortened.binary_search(feed).is_ok());
        changed.extend([&text[copied..in_text(at)], if has_crlf { &to_with_crlf } else { &to }]);
        copied = in_text(at + from.len());
    }
    Ok((changed + &text[copied..], count))
}
