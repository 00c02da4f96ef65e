//! Reads text in bounded memory.

use crate::{Cancel, folder};
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use tenon_harness::fs::{Lines, MAX_TEXT_BYTES, Text, Version, Window};
use tenon_harness::prelude::*;

const BOM: &[u8] = "\u{feff}".as_bytes();
const BUFFER_BYTES: usize = 64 << 10;

/// A regular file, if anything is there. Anything else is refused before it is opened, which for a device is an act.
pub fn open(path: &Path) -> Result<Option<File>> {
    let found = match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        found => found?,
    };
    ensure!(!found.is_dir(), "it is a folder");
    let file = found.is_file().then(|| folder::open_file(path)).transpose()?;
    let file = file.filter(|file| file.metadata().is_ok_and(|opened| opened.is_file()));
    file.context("it is not a regular file").map(Some)
}

/// All of a file, unless it is too long to be changed.
pub fn bytes(file: &File) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    if file.metadata()?.len() > MAX_TEXT_BYTES as u64 {
        return Ok(None);
    }
    file.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= MAX_TEXT_BYTES).then_some(bytes))
}

/// A time stamp would miss a change within one tick of the clock, and would take a mere `touch` for one.
pub fn fingerprint(bytes: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    format!("{}-{:016x}", bytes.len(), hasher.finish())
}

fn expect_text(start: &[u8]) -> Result<()> {
    ensure!(!matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]), "it is UTF-16; convert it with iconv");
    ensure!(!start[..start.len().min(8192)].contains(&0), "it is a binary file");
    Ok(())
}

pub fn whole(path: PathBuf) -> Result<Option<Text>> {
    let Some(file) = open(&path)? else { return Ok(None) };
    let bytes = bytes(&file)?.with_context(|| format!("it is over {} MiB; use a command", MAX_TEXT_BYTES >> 20))?;
    expect_text(&bytes)?;
    let version = Version { file: path, content: fingerprint(&bytes) };
    let text = String::from_utf8(bytes).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + before.iter().filter(|byte| **byte == b'\n').count();
        anyhow!("line {line} has bytes that are not UTF-8, which would be lost; use a command")
    })?;
    Ok(Some(Text { text, version }))
}

pub fn lines(path: PathBuf, window: Window, cancel: &Cancel) -> Result<Lines> {
    let file = open(&path)?.context("there is no such file")?;
    let (content, source): (_, Box<dyn Read>) = match bytes(&file)? {
        Some(bytes) => (fingerprint(&bytes), Box::new(io::Cursor::new(bytes))),
        None => {
            let found = file.metadata()?;
            io::Seek::rewind(&mut &file)?;
            (format!("{}-{:?}", found.len(), found.modified().ok()), Box::new(file))
        }
    };
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, Cancellable(source, cancel));
    expect_text(reader.fill_buf()?)?;
    if reader.buffer().starts_with(BOM) {
        reader.consume(BOM.len());
    }
    for skipped in 1..window.offset {
        reader.skip_until(b'\n')?;
        ensure!(!reader.fill_buf()?.is_empty(), "it ends before line {}, at line {skipped}", window.offset);
    }
    let mut read = Lines { lines: Vec::new(), more: false, lossy: false, version: Version { file: path, content } };
    let mut room = window.max_bytes;
    while !reader.fill_buf()?.is_empty() {
        if read.lines.len() == window.limit {
            return Ok(Lines { more: true, ..read });
        }
        let (line, is_lossy) = next_line(&mut reader, window.max_line_chars)?;
        if line.len() >= room && !read.lines.is_empty() {
            return Ok(Lines { more: true, ..read });
        }
        (room, read.lossy) = (room.saturating_sub(line.len() + 1), read.lossy || is_lossy);
        read.lines.push(line);
    }
    Ok(read)
}

/// The line, and whether it has bytes that are not UTF-8.
fn next_line(reader: &mut impl BufRead, max_chars: usize) -> io::Result<(String, bool)> {
    let mut bytes = Vec::new();
    // Enough for one more character than is shown.
    reader.take((max_chars as u64).saturating_add(2).saturating_mul(4)).read_until(b'\n', &mut bytes)?;
    let line = match bytes.strip_suffix(b"\n") {
        Some(line) => line.strip_suffix(b"\r").unwrap_or(line),
        None => reader.skip_until(b'\n').map(|_| &bytes)?,
    };
    let text = String::from_utf8_lossy(line);
    let end = text.char_indices().nth(max_chars).map_or(text.len(), |(at, _)| at);
    let note = if end < text.len() { format!("… [line cut at {max_chars} characters]") } else { String::new() };
    Ok((text[..end].to_owned() + &note, !line.starts_with(text[..end].as_bytes())))
}

/// A reader that fails once its caller has gone.
pub struct Cancellable<'a, R>(pub R, pub &'a Cancel);

impl<R: Read> Read for Cancellable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_set() { Err(io::Error::other("the call was cancelled")) } else { self.0.read(buffer) }
    }
}
