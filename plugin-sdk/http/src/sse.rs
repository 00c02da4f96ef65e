//! Server-sent events.

use anyhow::{Result, ensure};

const MAX_EVENT_MIB: usize = 16;

/// Turns bytes, however they are split, into the data of events. Comments and other fields are skipped.
#[derive(Default)]
pub struct EventReader {
    line: Vec<u8>,
    data: Option<String>,
    after_return: bool,
    reads_json_lines: bool,
}

impl EventReader {
    /// One for a stream in which each event is a JSON object on a line of its own.
    pub fn of_json_lines() -> Self {
        Self { reads_json_lines: true, ..Self::default() }
    }

    /// The events that `bytes` complete.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<String>> {
        let mut events = Vec::new();
        for part in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            match part {
                b"\n" if self.after_return => {}
                [text @ .., b'\n' | b'\r'] => {
                    self.line.extend_from_slice(text);
                    events.extend(self.end_line());
                }
                text => self.line.extend_from_slice(text),
            }
            self.after_return = part.ends_with(b"\r");
        }
        let size = self.line.len() + self.data.as_ref().map_or(0, String::len);
        ensure!(size <= MAX_EVENT_MIB << 20, "an event may be {MAX_EVENT_MIB} MiB at most");
        Ok(events)
    }

    /// The last event, if the stream ended without its blank line. It may be cut short.
    pub fn finish(&mut self) -> Option<String> {
        self.end_line().or_else(|| self.data.take())
    }

    fn end_line(&mut self) -> Option<String> {
        if self.reads_json_lines {
            let line = String::from_utf8_lossy(&self.line).trim_start_matches('\u{feff}').to_owned();
            self.line.clear();
            return line.starts_with('{').then_some(line);
        }
        if self.line.is_empty() {
            return self.data.take();
        }
        if let Some(value) = String::from_utf8_lossy(&self.line).trim_start_matches('\u{feff}').strip_prefix("data:") {
            let value = value.strip_prefix(' ').unwrap_or(value);
            match &mut self.data {
                Some(data) => data.extend(["\n", value]),
                None => self.data = Some(value.into()),
            }
        }
        self.line.clear();
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_do_not_depend_on_where_reads_end() {
        let stream = "\u{feff}data: 北京\r\n\r\n: keep-alive\n\nevent: x\ndata:a\r\ndata: b\r\rdata: last".as_bytes();
        for at in 0..stream.len() {
            let mut reader = EventReader::default();
            let mut events = [reader.push(&stream[..at]).unwrap(), reader.push(&stream[at..]).unwrap()].concat();
            events.extend(reader.finish());
            assert_eq!(events, ["北京", "a\nb", "last"], "split at {at}");
        }
    }

    #[test]
    fn an_endless_event_is_refused() {
        assert!(EventReader::default().push(&vec![b'x'; (MAX_EVENT_MIB << 20) + 1]).is_err());
    }
}
