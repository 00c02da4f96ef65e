//! Files that a library carries, which are read without running it.
//!
//! The section [`SECTION`] holds records, with any number of NUL bytes between them. A record is [`MAGIC`], the lengths
//! of its name and of its contents (each 32 bits, little-endian), the UTF-8 name, and the contents. A reader skips
//! names that it does not know.

/// The section in ELF and PE files.
pub const SECTION: &str = ".tenonf";
/// The section in the `__DATA` segment of Mach-O files.
pub const MACH_O_SECTION: &str = "__tenonf";
/// The start of every record, with the version of its format.
pub const MAGIC: &[u8; 4] = b"tnf1";
/// The name of the bundled patch, which is UTF-8 YAML.
pub const PATCH: &str = "patch";
/// The name of the config's JSON Schema.
pub const CONFIG_SCHEMA: &str = "config-schema";
/// What the name of an asset starts with.
pub const ASSET_PREFIX: &str = "assets/";
/// The environment variable from which the `plugin` attribute takes [`CONFIG_SCHEMA`]. `tenon pack` sets it.
pub const CONFIG_SCHEMA_VARIABLE: &str = "TENON_CONFIG_SCHEMA";

/// A record's name and contents.
pub type Record<'a> = (&'a str, &'a [u8]);

/// The records of one section.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Embedded<'a> {
    /// The patch that is applied wherever the library is mounted.
    pub patch: Option<&'a str>,
    /// The config's JSON Schema.
    pub config_schema: Option<&'a str>,
    /// The assets, named without [`ASSET_PREFIX`].
    pub assets: Vec<Record<'a>>,
}

impl<'a> Embedded<'a> {
    /// Reads the contents of a section, or says what is wrong with them.
    pub fn parse(mut section: &'a [u8]) -> Result<Self, &'static str> {
        let mut embedded = Self::default();
        while let Some(start) = section.iter().position(|&byte| byte != 0) {
            section = section[start..].strip_prefix(MAGIC).ok_or("a record has an unknown format")?;
            let (name, contents) = take_record(&mut section).ok_or("a record is cut short or badly named")?;
            let text = || str::from_utf8(contents).map_err(|_| "the patch or the config schema is not UTF-8");
            match name {
                PATCH => embedded.patch = Some(text()?),
                CONFIG_SCHEMA => embedded.config_schema = Some(text()?),
                _ => embedded.assets.extend(name.strip_prefix(ASSET_PREFIX).map(|name| (name, contents))),
            }
        }
        Ok(embedded)
    }

    /// The contents of one asset.
    pub fn asset(&self, name: &str) -> Option<&'a [u8]> {
        self.assets.iter().find(|(known, _)| *known == name).map(|(_, contents)| *contents)
    }
}

fn take_record<'a>(rest: &mut &'a [u8]) -> Option<Record<'a>> {
    let mut length = || Some(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?) as usize);
    let (name, contents) = (length()?, length()?);
    Some((str::from_utf8(rest.split_off(..name)?).ok()?, rest.split_off(..contents)?))
}

/// The length of [`section`]'s bytes.
pub const fn section_len(records: &[Option<Record<'_>>]) -> usize {
    write(records, &mut [])
}

/// The section that holds these records.
pub const fn section<const N: usize>(records: &[Option<Record<'_>>]) -> [u8; N] {
    let mut section = [0; N];
    write(records, &mut section);
    section
}

/// Writes as much as fits, and returns the whole length.
const fn write(mut records: &[Option<Record<'_>>], section: &mut [u8]) -> usize {
    let mut length = 0;
    while let [record, later @ ..] = records {
        if let Some((name, contents)) = *record {
            length = append(section, length, MAGIC);
            length = append(section, length, &(name.len() as u32).to_le_bytes());
            length = append(section, length, &(contents.len() as u32).to_le_bytes());
            length = append(section, length, name.as_bytes());
            length = append(section, length, contents);
        }
        records = later;
    }
    length
}

/// Copies `bytes` to `buffer[at..]` if they fit, and returns where they end.
#[doc(hidden)]
pub const fn append(buffer: &mut [u8], at: usize, bytes: &[u8]) -> usize {
    if at + bytes.len() <= buffer.len() {
        buffer.split_at_mut(at).1.split_at_mut(bytes.len()).0.copy_from_slice(bytes);
    }
    at + bytes.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECORDS: &[Option<Record<'_>>] =
        &[Some((PATCH, b"[]")), None, Some(("later", b"x")), Some(("assets/a.bin", b"\0\xff\0"))];
    const BYTES: [u8; section_len(RECORDS)] = section(RECORDS);

    #[test]
    fn skips_padding_and_unknown_names() {
        let padded = [&[0; 3][..], &BYTES, &[0; 5]].concat();
        let expected = Embedded { patch: Some("[]"), config_schema: None, assets: vec![("a.bin", b"\0\xff\0")] };
        assert_eq!(Embedded::parse(&padded), Ok(expected));
    }

    #[test]
    fn refuses_what_is_cut_short_or_unknown() {
        assert!(Embedded::parse(&BYTES[..BYTES.len() - 1]).unwrap_err().contains("cut short"));
        assert!(Embedded::parse(b"tnf2").unwrap_err().contains("unknown format"));
    }
}
