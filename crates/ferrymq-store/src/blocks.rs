//! A stream of checksummed blocks, which can be written and read one at a time.
//!
//! A block is a length, its checksum, that many bytes and their checksum. Each checksum starts
//! from the last one of the block before, so blocks cannot be dropped, repeated or swapped.

use std::io::{self, ErrorKind, Read};

use crate::encoding::{CHECKSUM_LEN, PREAMBLE_LEN, Salt};

const HEADER_LEN: usize = 4 + CHECKSUM_LEN;

#[derive(Default)]
pub struct BlockEncoder {
    block: Vec<u8>,
    chain: u32,
}

impl BlockEncoder {
    /// The next block, holding what `fill` appends, which must be under 4 GiB.
    pub fn next(&mut self, fill: impl FnOnce(&mut Vec<u8>)) -> &[u8] {
        let salt = Salt(self.chain.into());
        self.block.clear();
        self.block.resize(HEADER_LEN, 0);
        fill(&mut self.block);
        let len = u32::try_from(self.block.len() - HEADER_LEN).expect("a block is under 4 GiB");
        let len = len.to_le_bytes();
        self.block[..4].copy_from_slice(&len);
        self.block[4..HEADER_LEN].copy_from_slice(&salt.checksum(&len).to_le_bytes());
        self.chain = salt.checksum(&self.block[HEADER_LEN..]);
        self.block.extend(self.chain.to_le_bytes());
        &self.block
    }
}

/// Reads the blocks that follow a preamble.
pub struct BlockReader<R> {
    pub input: R,
    /// Where the block that was asked for last starts.
    pub offset: u64,
    next_offset: u64,
    block: Vec<u8>,
    chain: u32,
}

impl<R: Read> BlockReader<R> {
    pub fn new(input: R) -> Self {
        Self { input, offset: 0, next_offset: PREAMBLE_LEN as u64, block: Vec::new(), chain: 0 }
    }

    /// The next block's bytes, or `None` if it fails its check.
    pub fn next(&mut self) -> io::Result<Option<&[u8]>> {
        self.offset = self.next_offset;
        let salt = Salt(self.chain.into());
        let mut header = [0; HEADER_LEN];
        self.input.read_exact(&mut header)?;
        let Some(len) = salt.unseal(&header).and_then(<[u8]>::first_chunk) else {
            return Ok(None);
        };
        let sealed_len = u64::from(u32::from_le_bytes(*len)) + CHECKSUM_LEN as u64;
        // Memory grows with the bytes that arrive, not with what the length claims.
        self.block.clear();
        if (self.input.by_ref().take(sealed_len).read_to_end(&mut self.block)? as u64) < sealed_len
        {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        self.next_offset += HEADER_LEN as u64 + sealed_len;
        self.chain = self.block.last_chunk().map_or(0, |checksum| u32::from_le_bytes(*checksum));
        Ok(salt.unseal(&self.block))
    }
}
