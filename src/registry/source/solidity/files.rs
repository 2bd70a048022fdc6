//! A Solidity file, and those that it imports.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tree_sitter::{Node, Tree};

use crate::registry::atomic_file::folder_of;
use crate::registry::read_text;
use crate::registry::source::syntax::{named_parts, parse};

/// The largest protocols import a few hundred.
const MAX_FILES: usize = 2000;

pub(super) struct File {
    pub path: PathBuf,
    pub text: String,
    pub tree: Tree,
    /// The place among the files of what each `import` names, by the directive's first byte.
    pub imports: HashMap<usize, usize>,
}

pub(super) struct Files {
    /// The user's file is first.
    pub all: Vec<File>,
    /// Imports that are not on disk.
    pub missing: Vec<String>,
}

impl File {
    fn new(path: PathBuf, text: String) -> Result<Self> {
        let tree = parse(tree_sitter_solidity::LANGUAGE, &text)?;
        Ok(Self { path, text, tree, imports: HashMap::new() })
    }

    fn imported_paths(&self) -> Vec<(usize, String)> {
        let path = |import: Node| {
            let quoted = &self.text[import.child_by_field_name("source")?.byte_range()];
            Some((import.start_byte(), quoted.trim_matches(['"', '\'']).into()))
        };
        let units = named_parts(self.tree.root_node()).into_iter();
        units.filter(|unit| unit.kind() == "import_directive").filter_map(path).collect()
    }
}

impl Files {
    pub fn read(path: &Path, text: &str) -> Result<Self> {
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let mut places = HashMap::from([(path.clone(), 0)]);
        let mut files = Self { all: vec![File::new(path, text.into())?], missing: Vec::new() };
        let mut next = 0;
        while let Some(file) = files.all.get(next) {
            let folder = folder_of(&file.path).to_owned();
            for (start, import) in file.imported_paths() {
                let Some(path) = locate(&import, &folder) else {
                    files.missing.push(import);
                    continue;
                };
                let place = *places.entry(path.clone()).or_insert(files.all.len());
                if place == files.all.len() {
                    ensure!(place < MAX_FILES, "it imports over {MAX_FILES} files");
                    let file = File::new(path.clone(), read_text(&path)?);
                    files.all.push(file.with_context(|| path.display().to_string())?);
                }
                files.all[next].imports.insert(start, place);
            }
            next += 1;
        }
        Ok(files)
    }
}

/// Looks where Foundry and Hardhat would, from each folder above the importing file.
fn locate(import: &str, folder: &Path) -> Option<PathBuf> {
    let in_project = |root: &Path| {
        let remappings = fs::read_to_string(root.join("remappings.txt")).unwrap_or_default();
        let remapped = remappings.lines().filter_map(|line| {
            let (prefix, target) = line.trim().split_once('=')?;
            let rest = import.strip_prefix(prefix.rsplit(':').next()?)?;
            Some((prefix.len(), format!("{target}{rest}")))
        });
        let longest = remapped.max().map(|(_, path)| path);
        let (package, rest) = import.split_once('/').unwrap_or_default();
        let usual = [
            import.into(),
            format!("node_modules/{import}"),
            format!("lib/{import}"),
            format!("lib/{package}/src/{rest}"),
        ];
        longest.into_iter().chain(usual).map(|path| root.join(path)).find(|path| path.is_file())
    };
    let path = match import.starts_with('.') {
        true => Some(folder.join(import)).filter(|path| path.is_file()),
        false => folder.ancestors().find_map(in_project),
    };
    fs::canonicalize(path.filter(|_| import.ends_with(".sol"))?).ok()
}
