//! Looks files up in git's index, as gitformat-index(5) describes it. Git itself is not asked, since a command may have
//! made the repository, whose configuration would then name programs to run.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

/// An entry begins with what `stat` said of its file.
const STAT_BYTES: usize = 40;
const ASSUME_UNCHANGED: u16 = 1 << 15;
const HAS_MORE_FLAGS: u16 = 1 << 14;
const MAX_NAME_BYTES: u64 = 1 << 16;

/// A path from the top of the work tree, with `/` between its parts.
pub type Name = Vec<u8>;

#[derive(Clone)]
pub struct Entry {
    /// The hash of the content that git has.
    pub object: Vec<u8>,
    /// Whether git has been told to overlook the file's changes, or has only been told that it will be added.
    pub is_set_aside: bool,
}

/// The entries of those of `wanted` that the index has. Of a split index, only the changed part is read.
pub fn find(index: &Path, hash_bytes: usize, wanted: &BTreeSet<Name>) -> io::Result<HashMap<Name, Entry>> {
    let mut input = BufReader::with_capacity(64 << 10, File::open(index)?);
    let signature = bytes(&mut input)?;
    let version = u32::from_be_bytes(bytes(&mut input)?);
    let count = u32::from_be_bytes(bytes(&mut input)?);
    if &signature != b"DIRC" || !(2..=4).contains(&version) {
        return Err(ErrorKind::InvalidData.into());
    }
    let (mut found, mut name, mut head) = (HashMap::new(), Name::new(), vec![0; STAT_BYTES + hash_bytes]);
    for _ in 0..count {
        input.read_exact(&mut head)?;
        let flags = u16::from_be_bytes(bytes(&mut input)?);
        let has_more_flags = flags & HAS_MORE_FLAGS != 0;
        let more_flags = if has_more_flags { u16::from_be_bytes(bytes(&mut input)?) } else { 0 };
        if version == 4 {
            let dropped = varying_number(&mut input)?;
            name.truncate(name.len().saturating_sub(dropped));
            append_name(&mut input, &mut name)?;
        } else {
            name.clear();
            append_name(&mut input, &mut name)?;
            let length = head.len() + if has_more_flags { 4 } else { 2 } + name.len() + 1;
            input.seek_relative((length.next_multiple_of(8) - length) as i64)?;
        }
        if wanted.contains(&name) {
            let is_set_aside = flags & ASSUME_UNCHANGED != 0 || more_flags != 0;
            found.insert(name.clone(), Entry { object: head[STAT_BYTES..].into(), is_set_aside });
        }
        // Entries are sorted.
        if wanted.last().is_none_or(|last| name >= *last) {
            break;
        }
    }
    Ok(found)
}

fn bytes<const COUNT: usize>(input: &mut impl Read) -> io::Result<[u8; COUNT]> {
    let mut bytes = [0; COUNT];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn append_name(input: &mut impl BufRead, name: &mut Name) -> io::Result<()> {
    input.take(MAX_NAME_BYTES).read_until(0, name)?;
    if name.pop() == Some(0) { Ok(()) } else { Err(ErrorKind::InvalidData.into()) }
}

/// Seven bits a byte, highest first. Each byte that says that another follows also adds one.
fn varying_number(input: &mut impl Read) -> io::Result<usize> {
    let mut number = 0_usize;
    loop {
        let [byte] = bytes(input)?;
        number = number.saturating_mul(128).saturating_add(usize::from(byte & 0x7f));
        if byte & 0x80 == 0 {
            return Ok(number);
        }
        number = number.saturating_add(1);
    }
}
