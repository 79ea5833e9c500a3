//! Bodies under `content-encoding`.

use std::io::{self, Read};

use flate2::bufread::{GzEncoder, MultiGzDecoder, ZlibDecoder, ZlibEncoder};

/// A way to shrink a body.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    /// RFC 1952.
    Gzip,
    /// RFC 1950, as in HTTP: deflate inside a zlib wrapper.
    Deflate,
}

/// A body could not be expanded.
#[derive(Debug, thiserror::Error)]
pub enum DecompressError {
    /// The bytes are not what the encoding says.
    #[error("the body is not valid {0}: {1}")]
    Corrupt(&'static str, io::Error),
    /// It expands past the limit.
    #[error("the body expands to more than the limit of {0} bytes")]
    TooLarge(usize),
}

impl Compression {
    /// The compression that a `content-encoding` names, if any.
    pub fn named(encoding: &str) -> Option<Self> {
        [Self::Gzip, Self::Deflate].into_iter().find(|compression| encoding.eq_ignore_ascii_case(compression.name()))
    }

    /// Its `content-encoding`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Deflate => "deflate",
        }
    }

    /// Shrinks a body.
    pub fn compress(self, body: &[u8]) -> io::Result<Vec<u8>> {
        let (mut compressed, level) = (Vec::new(), flate2::Compression::default());
        match self {
            Self::Gzip => GzEncoder::new(body, level).read_to_end(&mut compressed)?,
            Self::Deflate => ZlibEncoder::new(body, level).read_to_end(&mut compressed)?,
        };
        Ok(compressed)
    }

    /// Expands a body, and stops as soon as it passes `limit` bytes.
    pub fn decompress(self, body: &[u8], limit: usize) -> Result<Vec<u8>, DecompressError> {
        let (mut plain, most) = (Vec::new(), limit as u64 + 1);
        let read = match self {
            Self::Gzip => MultiGzDecoder::new(body).take(most).read_to_end(&mut plain),
            Self::Deflate => ZlibDecoder::new(body).take(most).read_to_end(&mut plain),
        };
        match read {
            Ok(size) if size > limit => Err(DecompressError::TooLarge(limit)),
            Ok(_) => Ok(plain),
            Err(error) => Err(DecompressError::Corrupt(self.name(), error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_exact() {
        for compression in [Compression::Gzip, Compression::Deflate] {
            let small = compression.compress(&[7; 1000]).unwrap();
            assert_eq!(compression.decompress(&small, 1000).unwrap(), [7; 1000]);
            assert!(matches!(compression.decompress(&small, 999), Err(DecompressError::TooLarge(999))));
        }
    }

    #[test]
    fn a_body_cut_short_is_corrupt() {
        for compression in [Compression::Gzip, Compression::Deflate] {
            let whole = compression.compress(b"a body that is cut anywhere").unwrap();
            for end in 1..whole.len() {
                assert!(compression.decompress(&whole[..end], 1000).is_err(), "{compression:?} cut at {end}");
            }
        }
    }
}
