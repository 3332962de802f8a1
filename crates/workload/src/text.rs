//! Reads text files as editors and spreadsheets save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

const MAX_FILE_BYTES: usize = 256 << 20;

/// Reads UTF-8, or UTF-16 with a byte order mark, with any line ending. Other bytes become U+FFFD.
pub fn read(path: &Path) -> Result<String> {
    File::open(path)
        .and_then(|file| io::read_to_string(decoded(file)))
        .with_context(|| format!("cannot read {}", path.display()))
}

/// Works like [`read`] but refuses invalid bytes, for text that is sent or stored and so must not
/// change. The caller names the file in an error.
pub fn read_exact(path: &Path, max_mib: u64) -> Result<String> {
    let mut bytes = Vec::new();
    let max_bytes = max_mib << 20;
    File::open(path)
        .and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes))
        .context("cannot read it")?;
    ensure!(
        !bytes.starts_with(b"SQLite format 3"),
        "it is a database: name it in a TOML file, with the key `database`"
    );
    ensure!(bytes.len() as u64 <= max_bytes, "it is larger than {max_mib} MiB");
    let (text, encoding, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if has_errors {
        let place = crate::toml_file::place(&text, text.find('\u{fffd}').unwrap_or(0));
        bail!("{place} is not valid {}: save the file as UTF-8", encoding.name());
    }
    Ok(text)
}

/// Decodes like [`read`], as a stream.
pub fn decoded(bytes: impl Read) -> impl Read {
    decoded_up_to(bytes, MAX_FILE_BYTES)
}

pub(crate) fn decoded_up_to(bytes: impl Read, max_bytes: usize) -> impl Read {
    let mut decoder = DecodeReaderBytesBuilder::new();
    let text = decoder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes);
    NewlineReader { text, total_bytes: 0, max_bytes, follows_return: false }
}

/// A reader that ends every line with `\n`, and fails on too much text.
struct NewlineReader<R> {
    text: R,
    total_bytes: usize,
    max_bytes: usize,
    follows_return: bool,
}

impl<R: Read> Read for NewlineReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.text.read(buffer)?;
            let mut kept = 0;
            for position in 0..count {
                let byte = buffer[position];
                if !(byte == b'\n' && self.follows_return) {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                self.follows_return = byte == b'\r';
            }
            self.total_bytes += kept;
            if self.total_bytes > self.max_bytes {
                return Err(io::Error::other("it is larger than 256 MiB"));
            }
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_and_line_ending_gives_the_same_text() {
        let saved = "\u{feff}é\r\n\rb\n";
        let utf16 = |bytes: fn(u16) -> [u8; 2]| saved.encode_utf16().flat_map(bytes).collect();
        for bytes in [saved.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
            let bytes: Vec<u8> = bytes;
            // The bytes come in two reads, so that a line ending or a character is cut in half.
            for (start, end) in (0..bytes.len()).map(|middle| bytes.split_at(middle)) {
                assert_eq!(io::read_to_string(decoded(start.chain(end))).unwrap(), "é\n\nb\n");
            }
        }
        assert_eq!(io::read_to_string(decoded(&b"a\xe9b"[..])).unwrap(), "a\u{fffd}b");
    }
}
