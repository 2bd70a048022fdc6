//! The views that take a range of blocks or of times as parameters.

use anyhow::Result;
use minijinja::Value;

use super::{Filter, RawTable, Statement, Target};

/// A block that replaces another is minutes from it. This leaves room for an odd chain.
const REORG_SECONDS: u32 = 24 * 60 * 60;

#[derive(Clone, Copy)]
pub(super) enum Range {
    Whole,
    ByBlock,
    ByTime,
}

/// What a view of a range asks of a table's rows.
#[derive(Default)]
pub(super) struct Conditions {
    blocks: Option<String>,
    wanted: Option<String>,
}

impl Conditions {
    pub(super) fn filter(&self) -> Filter<'_> {
        Filter { blocks: self.blocks.as_deref(), wanted: self.wanted.as_deref() }
    }
}

impl Range {
    /// The view of this name, and the two that take a range.
    pub(super) fn views(
        target: &Target,
        name: &str,
        query: impl Fn(Self) -> Result<String>,
    ) -> Result<Vec<Statement>> {
        [(Self::Whole, ""), (Self::ByBlock, "_by_block"), (Self::ByTime, "_by_time")]
            .into_iter()
            .map(|(range, suffix)| target.view(&format!("{name}{suffix}"), "", &query(range)?, ""))
            .collect()
    }

    pub(super) fn conditions(self, table: &RawTable) -> Result<Conditions> {
        match self {
            Self::Whole => Ok(Conditions::default()),
            Self::ByBlock => {
                let blocks = "_evm_block_number BETWEEN {from_block:UInt64} AND {to_block:UInt64}";
                Ok(Conditions { blocks: Some(blocks.into()), wanted: None })
            }
            Self::ByTime => by_time(table),
        }
    }
}

fn by_time(table: &RawTable) -> Result<Conditions> {
    let is_between =
        |first: String, end: String| table.sql("_is_between_times", &[first.into(), end.into()]);
    let (first, end) = (time_parameter("from_time"), time_parameter("to_time"));
    let (engine, block) = (&table.description.engine, &table.description.names["block_number"]);
    // Where no index finds a block, only the time prunes.
    let near = match engine.is_local && !engine.key.iter().take(2).any(|key| key == block) {
        true => Some(is_between(
            format!("toDateTime(greatest(toInt64({first}) - {REORG_SECONDS}, 0), 'UTC')"),
            format!("toDateTime(least(toInt64({end}) + {REORG_SECONDS}, 0xFFFFFFFF), 'UTC')"),
        )?),
        false => None,
    };
    let wanted = is_between(first, end)?;
    let blocks = table.sql("_in_blocks_with", &[wanted.as_str().into(), Value::from(near)])?;
    Ok(Conditions { blocks: Some(blocks), wanted: Some(wanted) })
}

/// ClickHouse hands a parameter over as text, and a `DateTime` loses its zone on the way. So where
/// the reader's zone is not UTC, a time of day with no zone could be either's. Dates and Unix
/// seconds cannot. Without the subquery, `throwIf` would make it no constant, and no index would
/// be used.
fn time_parameter(name: &str) -> String {
    let text = format!("{{{name}:String}}");
    let is_number = format!("match({text}, '^[0-9]+$')");
    let time = format!(
        "if({is_number}, toDateTime(least(toUInt64OrZero({text}), 0xFFFFFFFF), 'UTC'), \
        parseDateTimeBestEffort(if({is_number}, '1970-01-01', {text}), 'UTC'))"
    );
    format!(
        "assumeNotNull((SELECT {time} + throwIf(
        match({text}, '^[^ T]+[ T][0-9:.]+$') AND timezoneOffset(toTimeZone({time}, timezone())) != 0,
        '{name} has no time zone, and this session is not in UTC: \
        end it with Z or an offset, or pass toUnixTimestamp(…)')))"
    )
}
