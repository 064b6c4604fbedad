//! Compression over a whole file or message.

use std::io::{self, Cursor, Read, Write};
use std::path::Path;

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use flate2::write::{DeflateEncoder, GzEncoder};

/// A way to compress bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// RFC 1952.
    Gzip,
    /// RFC 1951. It is also read behind the header of zlib.
    Deflate,
    /// Zstandard.
    Zstd,
}

impl Compression {
    /// The compression that has this name or file extension, in any letter case.
    pub fn named(name: &str) -> Option<Compression> {
        match name.to_ascii_lowercase().as_str() {
            "gz" | "gzip" => Some(Compression::Gzip),
            "deflate" | "zz" => Some(Compression::Deflate),
            "zst" | "zstd" => Some(Compression::Zstd),
            _ => None,
        }
    }

    /// The compression that a file's extension names.
    pub fn of_file(file: &Path) -> Option<Compression> {
        Compression::named(file.extension()?.to_str()?)
    }

    /// The compression of the data that begins with `head`. Bare deflate has no signature, so
    /// it alone must be `declared`.
    pub fn shown_by(head: &[u8], declared: Option<Compression>) -> Option<Compression> {
        match head {
            [0x1f, 0x8b, 8, ..] => Some(Compression::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Some(Compression::Zstd)
            }
            [0x78, 0x01 | 0x9c | 0xda, ..] => Some(Compression::Deflate),
            [] => None,
            _ => declared.filter(|declared| *declared == Compression::Deflate),
        }
    }

    /// The extension of its files.
    pub fn extension(self) -> &'static str {
        match self {
            Compression::Gzip => "gz",
            Compression::Deflate => "deflate",
            Compression::Zstd => "zst",
        }
    }

    /// What `packed` holds.
    pub fn reader<'a>(self, mut packed: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
        let mut head = Vec::new();
        packed.by_ref().take(2).read_to_end(&mut head)?;
        let is_zlib = matches!(head[..], [method, flags]
            if method & 0x8f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31));
        let packed = Cursor::new(head).chain(packed);
        Ok(match self {
            Compression::Gzip => Box::new(Named("gzip", MultiGzDecoder::new(packed))),
            Compression::Deflate if is_zlib => Box::new(Named("deflate", ZlibDecoder::new(packed))),
            Compression::Deflate => Box::new(Named("deflate", DeflateDecoder::new(packed))),
            Compression::Zstd => Box::new(Named("zstd", zstd::Decoder::new(packed)?)),
        })
    }

    /// Compresses into `out` all that `fill` writes.
    pub fn write(
        self,
        out: impl Write,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let level = flate2::Compression::new(3);
        match self {
            Compression::Gzip => {
                let mut packed = GzEncoder::new(out, level);
                fill(&mut packed).and_then(|()| packed.try_finish())
            }
            Compression::Deflate => {
                let mut packed = DeflateEncoder::new(out, level);
                fill(&mut packed).and_then(|()| packed.try_finish())
            }
            Compression::Zstd => {
                let mut packed = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                fill(&mut packed).and_then(|()| packed.do_finish())
            }
        }
    }
}

/// Says that an error is one of decompression.
struct Named<R>(&'static str, R);

impl<R: Read> Read for Named<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.read(buffer).map_err(|error| {
            let cause = format!("the {} data is damaged or cut short: {error}", self.0);
            io::Error::new(error.kind(), cause)
        })
    }
}
