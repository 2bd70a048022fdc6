//! The new hashes of the blocks that a reorg replaced, also of those that have no row of ours.
//! They tell which rows of a user's own table still count.

use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::{Context, Dataset};
use crate::scan::fill::Piece;
use crate::scan::fill::coverage::Gap;
use crate::scan::fill::rows::Rows;
use crate::scan::node::{Header, Sizing};

pub struct Hashes<'a> {
    context: Context<'a>,
    gaps: Arc<[Gap]>,
    sizing: Mutex<Sizing>,
}

impl<'a> Hashes<'a> {
    pub fn below(end: u64, context: Context<'a>) -> Result<Self> {
        let withdrawn = context.store.withdrawn_blocks(end)?.into_iter();
        let gaps = Gap::for_all_contracts(withdrawn.map(|number| number..number + 1));
        Ok(Self { context, gaps, sizing: Sizing::for_whole_blocks().into() })
    }
}

impl Dataset for Hashes<'_> {
    type Reply = Vec<Header>;

    fn wanted(&self) -> Arc<[Gap]> {
        self.gaps.clone()
    }

    fn sizing(&self) -> &Mutex<Sizing> {
        &self.sizing
    }

    fn fetch(&self, piece: &Piece) -> Result<(Self::Reply, usize)> {
        Ok((self.context.tip.headers(&piece.numbers())?.into_values().collect(), 0))
    }

    fn rows(&self, _: &Piece, headers: Self::Reply) -> Result<Rows> {
        let hashes = headers.iter().map(|header| (header.number, header.hash)).collect();
        Ok(Rows { hashes, ..Rows::default() })
    }
}
