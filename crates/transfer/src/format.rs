//! Formats and compression, and the file names that stand for them.

use std::io::{self, Read, Write};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A line of `{"Item": ...}` for each item, as AWS exports it.
    DynamoDbJson,
    /// One array of plain objects.
    Json,
    JsonLines,
    Csv,
    Ion,
}

impl Format {
    pub const NAMES: [(&str, Self); 5] = [
        ("dynamodb-json", Self::DynamoDbJson),
        ("json", Self::Json),
        ("json-lines", Self::JsonLines),
        ("csv", Self::Csv),
        ("ion", Self::Ion),
    ];

    /// The format that a name such as `orders.csv.gz` stands for. Of the kinds of JSON, which are
    /// all read alike, it is the one that loses nothing.
    pub fn of(path: &Path) -> Option<Self> {
        match &*extension(uncompressed(path))? {
            "json" | "jsonl" | "ndjson" => Some(Self::DynamoDbJson),
            "csv" | "tsv" => Some(Self::Csv),
            "ion" => Some(Self::Ion),
            _ => None,
        }
    }
}

/// `orders`, of `data/orders.csv.gz`.
pub fn stem(path: &Path) -> Option<&str> {
    uncompressed(path).file_stem()?.to_str()
}

fn uncompressed(path: &Path) -> &Path {
    Compression::of(path).and(path.file_stem()).map_or(path, Path::new)
}

fn extension(path: &Path) -> Option<String> {
    Some(path.extension()?.to_str()?.to_ascii_lowercase())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub fn of(path: &Path) -> Option<Self> {
        match &*extension(path)? {
            "gz" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// What the first four bytes of a stream say of it.
    pub(crate) fn of_content(magic: &[u8]) -> Option<Self> {
        match magic {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The second is a frame to skip, with which pzstd starts.
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Compresses into `out` what `fill` writes.
    pub fn write<T, E: From<io::Error>>(
        self,
        out: impl Write,
        fill: impl FnOnce(&mut dyn Write) -> Result<T, E>,
    ) -> Result<T, E> {
        let filled;
        match self {
            Self::Gzip => {
                let mut encoder = GzEncoder::new(out, flate2::Compression::new(3));
                filled = fill(&mut encoder)?;
                encoder.finish()?;
            }
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                filled = fill(&mut encoder)?;
                encoder.finish()?;
            }
        }
        Ok(filled)
    }
}

pub(crate) type Input<'a> = Box<dyn Read + 'a>;

/// The first bytes of a stream, and the whole stream.
pub(crate) fn peek(mut input: Input<'_>, bytes: u64) -> io::Result<(Vec<u8>, Input<'_>)> {
    let mut start = Vec::new();
    input.by_ref().take(bytes).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(io::Cursor::new(start).chain(input))))
}

/// Goes by the content, since browsers and `aws s3 cp` can decompress a file and keep its name.
pub(crate) fn decompress(input: Input<'_>) -> io::Result<Input<'_>> {
    let (magic, input) = peek(input, 4)?;
    Ok(match (Compression::of_content(&magic), &*magic) {
        (Some(Compression::Gzip), _) => Box::new(MultiGzDecoder::new(input)),
        (Some(Compression::Zstd), _) => Box::new(zstd::Decoder::new(input)?),
        (_, [b'P', b'K', 3, 4] | [0xd0, 0xcf, 0x11, 0xe0]) => {
            let advice = "it is a workbook or a zip archive: save it as CSV, or unpack it";
            return Err(io::Error::other(advice));
        }
        _ => input,
    })
}
