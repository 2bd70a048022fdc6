//! Decodes an LZ4 frame straight into its place. The library's reader of frames decodes into a
//! buffer of its own, and the copy from there costs about as much again.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use lz4_flex::block::{decompress_into, decompress_into_with_dict};

const MAGIC: [u8; 4] = [0x04, 0x22, 0x4d, 0x18];

/// The bits of a frame's first byte.
const VERSION_AND_DICTIONARY: u8 = 0b1100_0001;
const VERSION_ONE: u8 = 0b0100_0000;
const INDEPENDENT_BLOCKS: u8 = 0b0010_0000;
const BLOCK_CHECKSUMS: u8 = 0b0001_0000;
const CONTENT_SIZE: u8 = 0b0000_1000;

/// The top bit of a block's length says that the block is stored as it is.
const IS_STORED: u32 = 1 << 31;
const MAX_BLOCK_BYTES: usize = 4 << 20;

const DAMAGED: &str = "an LZ4 frame is damaged";

/// Fills `place` of `out`, which grows with what the frame holds, and returns where the bytes end.
/// Checksums are passed over, as a pipe does not damage bytes.
pub(super) fn decode(frame: &[u8], place: Range<usize>, out: &mut Vec<u8>) -> Result<usize> {
    let mut rest = frame.strip_prefix(&MAGIC).context(DAMAGED)?;
    let mut take = |len| rest.split_off(..len).context(DAMAGED);
    let flags = take(2)?[0];
    ensure!(flags & VERSION_AND_DICTIONARY == VERSION_ONE, DAMAGED);
    take(if flags & CONTENT_SIZE == 0 { 1 } else { 1 + size_of::<u64>() })?;
    let mut at = place.start;
    loop {
        let header = u32::from_le_bytes(take(size_of::<u32>())?.try_into()?);
        if header == 0 {
            return Ok(at);
        }
        let block = take((header & !IS_STORED) as usize)?;
        take(if flags & BLOCK_CHECKSUMS == 0 { 0 } else { size_of::<u32>() })?;
        let end = place.end.min(at + MAX_BLOCK_BYTES);
        if out.len() < end {
            out.resize(end, 0);
        }
        let (earlier, room) = out[place.start..end].split_at_mut(at - place.start);
        let written = if header & IS_STORED != 0 {
            room.get_mut(..block.len())
                .map(|room| room.copy_from_slice(block))
                .map(|()| block.len())
        } else if flags & INDEPENDENT_BLOCKS != 0 {
            decompress_into(block, room).ok()
        } else {
            decompress_into_with_dict(block, room, earlier).ok()
        };
        at +=
            written.context("an LZ4 frame is damaged, or does not have the size that it states")?;
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};

    use super::*;

    #[test]
    fn agrees_with_the_library_on_every_kind_of_frame() {
        let mut random = fastrand::Rng::with_seed(1);
        // Noise is stored as it is, and the repeats reach back into earlier blocks.
        let mut plain = Vec::from_iter((0..140_000).map(|_| random.u8(..)));
        plain.extend(plain[..9000].repeat(20));
        for options in 0..8 {
            let has = |bit: u8| options & bit != 0;
            let info = FrameInfo::new()
                .block_size(BlockSize::Max64KB)
                .block_mode(if has(1) { BlockMode::Linked } else { BlockMode::Independent })
                .block_checksums(has(2))
                .content_checksum(has(2))
                .content_size(has(4).then_some(plain.len() as u64));
            let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
            encoder.write_all(&plain).unwrap();
            let (frame, mut out, end) = (encoder.finish().unwrap(), vec![7; 3], 3 + plain.len());
            assert_eq!(decode(&frame, 3..end, &mut out).unwrap(), end);
            assert!(out[..3] == [7; 3] && out[3..] == plain);
            assert!(decode(&frame, 3..end - 1, &mut out).is_err());
            assert!(decode(&frame[..frame.len() - 9], 3..end, &mut out).is_err());
        }
    }
}
