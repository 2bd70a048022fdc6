//! Decompresses the buffers of an Arrow record batch, within the sizes that they state.

use std::io::{BufRead, BufReader};
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use arrow_ipc::CompressionType;

use super::lz4;

/// A few bytes can claim any size. Arrow's 32-bit offsets end here too.
const MAX_PLAIN_BYTES: usize = 2 << 30;

const WRONG_SIZE: &str = "a compressed buffer does not have the size that it states";

enum Stored<'a> {
    Plain(&'a [u8]),
    Compressed { plain_len: usize, frame: &'a [u8] },
}

/// Fills `out`, and moves each of the ranges of `body` to its plain bytes there.
pub(super) fn decompress_all(
    codec: CompressionType,
    body: &[u8],
    buffers: &mut [Range<usize>],
    out: &mut Vec<u8>,
) -> Result<()> {
    let stored = buffers.iter().map(|range| Stored::new(&body[range.clone()]));
    let stored = stored.collect::<Result<Vec<_>>>()?;
    let claimed = stored.iter().map(Stored::plain_len).fold(0, usize::saturating_add);
    ensure!(
        claimed <= MAX_PLAIN_BYTES,
        "a compressed block holds {claimed} bytes, which is over 2 GiB; \
         send signatures and not whole ABIs, or lower max_block_size"
    );
    // `out` keeps its length from block to block, so that nothing has to be zeroed again.
    let mut end = 0;
    for (stored, range) in stored.into_iter().zip(buffers) {
        *range = end..end + stored.plain_len();
        end = match stored {
            Stored::Plain(bytes) => put(bytes, end, out),
            Stored::Compressed { frame, .. } if codec == CompressionType::ZSTD => {
                decode_zstd(frame, range.clone(), out)?
            }
            Stored::Compressed { frame, .. } => lz4::decode(frame, range.clone(), out)?,
        };
        ensure!(end == range.end, WRONG_SIZE);
    }
    Ok(())
}

/// `out` grows with what the frame holds, not with what it claims.
fn decode_zstd(frame: &[u8], place: Range<usize>, out: &mut Vec<u8>) -> Result<usize> {
    let mut decoder = BufReader::with_capacity(1 << 17, zstd::Decoder::with_buffer(frame)?);
    let mut at = place.start;
    while let chunk @ [_, ..] = decoder.fill_buf()? {
        let len = chunk.len();
        ensure!(at + len <= place.end, WRONG_SIZE);
        at = put(chunk, at, out);
        decoder.consume(len);
    }
    Ok(at)
}

/// Returns where the bytes end.
fn put(bytes: &[u8], at: usize, out: &mut Vec<u8>) -> usize {
    let end = at + bytes.len();
    out.resize(out.len().max(end), 0);
    out[at..end].copy_from_slice(bytes);
    end
}

impl<'a> Stored<'a> {
    /// A buffer starts with its plain length, which is -1 if it is stored as it is.
    fn new(buffer: &'a [u8]) -> Result<Self> {
        Ok(match buffer.split_first_chunk().map(|(len, rest)| (i64::from_le_bytes(*len), rest)) {
            None | Some((0, _)) => Self::Plain(&[]),
            Some((-1, bytes)) => Self::Plain(bytes),
            Some((len, frame)) => {
                Self::Compressed { plain_len: usize::try_from(len).context(WRONG_SIZE)?, frame }
            }
        })
    }

    fn plain_len(&self) -> usize {
        match *self {
            Self::Plain(bytes) => bytes.len(),
            Self::Compressed { plain_len, .. } => plain_len,
        }
    }
}
