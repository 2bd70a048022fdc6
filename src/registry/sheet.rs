//! CSV files as spreadsheets save them.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::{Notice, Notify, parse_address, read_text};
use crate::registry::atomic_file::{AtomicFile, folder_of};

const SEPARATORS: [u8; 4] = *b",;\t|";

/// How far down a header is looked for.
const MAX_TITLE_ROWS: usize = 50;

#[derive(Default)]
pub struct Sheet {
    /// The rows above the header.
    titles: Vec<Row>,
    /// As the file spells them.
    headers: Vec<String>,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub line: usize,
    pub cells: Vec<String>,
}

impl Row {
    /// Empty for a column that the file or the row lacks.
    pub fn get(&self, column: Option<usize>) -> &str {
        column.and_then(|column| self.cells.get(column)).map_or("", |cell| cell.trim())
    }
}

impl Sheet {
    /// The header is the first row that has the required columns, under any separator.
    /// The first of them holds addresses.
    pub fn read(path: &Path, required: &[&str]) -> Result<Self> {
        let text = read_text(path)?;
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        for separator in SEPARATORS {
            let mut rows = rows(&text, separator);
            let mut sheet = Self::default();
            for row in rows.by_ref().take(MAX_TITLE_ROWS) {
                let Row { line, cells } = row?;
                sheet.headers = cells;
                if required.iter().all(|name| sheet.column(name).is_some()) {
                    sheet.rows = rows.collect::<Result<_>>()?;
                    let checked = sheet.checked(required, separator.into());
                    return checked.with_context(|| path.display().to_string());
                }
                sheet.titles.push(Row { line, cells: std::mem::take(&mut sheet.headers) });
            }
        }
        bail!("{} has no header row with the columns {}", path.display(), required.join(" and "))
    }

    /// A file that is not there is an empty sheet.
    pub fn read_or_new(path: &Path, required: &[&str]) -> Result<Self> {
        if path.exists() { Self::read(path, required) } else { Ok(Self::default()) }
    }

    fn checked(mut self, required: &[&str], separator: char) -> Result<Self> {
        self.refuse_repeated(required)?;
        // Joining two files leaves the second one's header among the rows.
        let header: Vec<_> = self.headers.iter().map(|header| normalized(header)).collect();
        self.rows.retain(|row| row.cells.iter().map(|c| normalized(c)).ne(header.iter().cloned()));
        let key = self.column(required[0]).expect("a required column");
        if let Some(row) = self.titles.iter().find(|row| parse_address(row.get(Some(key))).is_ok())
        {
            bail!("line {} is above the header, but has an address as a row does", row.line);
        }
        let is_row = |line: &str| {
            let cell = line.split(separator).nth(key).unwrap_or_default();
            line.split(separator).count() >= header.len() && parse_address(cell).is_ok()
        };
        for row in &self.rows {
            if row.cells.iter().any(|cell| cell.split(['\r', '\n']).skip(1).any(is_row)) {
                bail!("a cell of line {} holds the rows below it; is a quote missing?", row.line);
            }
            if row.cells.iter().skip(self.headers.len()).any(|cell| !cell.trim().is_empty()) {
                let (line, found, expected) = (row.line, row.cells.len(), self.headers.len());
                bail!(
                    "line {line} has {found} cells and the header {expected}; is a quote missing?"
                );
            }
        }
        Ok(self)
    }

    pub fn refuse_repeated(&self, names: &[&str]) -> Result<()> {
        for name in names {
            if self.headers.iter().filter(|header| normalized(header) == normalized(name)).count()
                > 1
            {
                bail!("two columns are named {name}");
            }
        }
        Ok(())
    }

    pub fn has_header(&self) -> bool {
        !self.headers.is_empty()
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        self.headers.iter().position(|header| normalized(header) == normalized(name))
    }

    /// The headers that are none of these.
    pub fn other_columns(&self, known: &[&str]) -> Vec<&str> {
        let is_other = |header: &&String| known_as(header, known).is_none();
        self.headers.iter().filter(is_other).map(|h| h.trim()).filter(|h| !h.is_empty()).collect()
    }

    pub fn column_or_new(&mut self, name: &str) -> usize {
        self.column(name).unwrap_or_else(|| {
            self.headers.push(name.into());
            self.headers.len() - 1
        })
    }

    /// Sets cells of the row at this place, or of a new one. Returns the row's place.
    pub(super) fn put<const N: usize>(
        &mut self,
        at: Option<usize>,
        columns: [usize; N],
        values: [String; N],
    ) -> usize {
        let at = at.unwrap_or_else(|| {
            self.rows.push(Row { line: 0, cells: Vec::new() });
            self.rows.len() - 1
        });
        let cells = &mut self.rows[at].cells;
        cells.resize(self.headers.len(), String::new());
        columns.into_iter().zip(values).for_each(|(column, value)| cells[column] = value);
        at
    }

    /// Writes commas, and a header that ClickHouse and dbt can load, so no title rows.
    pub(super) fn save(&self, path: &Path, known: &[&str], notify: Notify) -> Result<()> {
        self.staged(path, known, notify)?.commit()
    }

    /// What `save` would write, to be committed with other files.
    pub(super) fn staged(&self, path: &Path, known: &[&str], notify: Notify) -> Result<AtomicFile> {
        let header =
            self.headers.iter().map(|header| known_as(header, known).unwrap_or(header).into());
        let padded = |row: &Row| {
            let mut cells = row.cells.clone();
            cells.resize(self.headers.len(), String::new());
            cells
        };
        let rows = std::iter::once(header.collect()).chain(self.rows.iter().map(padded));
        let staged = AtomicFile::user_file(path, &to_csv(rows)?)?;
        for title in self.titles.iter().map(|row| row.cells.join(" ")) {
            let (path, title) = (path.display(), title.trim());
            notify(Notice::Note(format!("{path}: left out the row above the header: {title}")));
        }
        Ok(staged)
    }
}

/// Hold this while changing a file, so that two runs at once do not lose each other's rows.
/// The file is replaced, so it is its folder that is locked.
pub(super) fn lock_folder_of(path: &Path) -> Result<File> {
    let folder = folder_of(path);
    let lock = fs::create_dir_all(folder).and_then(|()| File::open(folder));
    let lock = lock.with_context(|| format!("cannot open {}", folder.display()))?;
    // Some network file systems have no locks, and a single run needs none.
    let _ = lock.lock();
    Ok(lock)
}

/// A spreadsheet would run a name that starts like a formula.
pub(super) fn defused(name: &str) -> &str {
    name.trim_start_matches(['=', '+', '-', '@', '\t', '\r', '\n', ' '])
}

pub(super) fn to_csv(rows: impl IntoIterator<Item = Vec<String>>) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| writer.write_record(row))?;
    Ok(writer.into_inner()?)
}

/// The rows that are not blank.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Result<Row>> {
    let mut format = csv::ReaderBuilder::new();
    let reader = format.delimiter(separator).has_headers(false).flexible(true);
    let (mut line, mut counted) = (1, 0);
    let records = reader.from_reader(text.as_bytes()).into_records().map(move |record| {
        let record = record?;
        // The reader's position is where the previous row ended, before any empty lines.
        let rest = &text[record.position().map_or(0, |position| position.byte() as usize)..];
        let start = text.len() - rest.trim_start_matches(['\r', '\n']).len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        Ok(Row { line, cells: record.iter().map(String::from).collect() })
    });
    records
        .filter(|row| !row.as_ref().is_ok_and(|row| row.cells.iter().all(|c| c.trim().is_empty())))
}

fn known_as<'a>(header: &str, known: &[&'a str]) -> Option<&'a str> {
    known.iter().copied().find(|name| normalized(name) == normalized(header))
}

/// `From Block`, `from_block` and `fromBlock` are one name.
pub(super) fn normalized(header: &str) -> String {
    header.trim().trim_matches(['"', '\u{feff}']).to_lowercase().replace([' ', '-', '_'], "")
}
