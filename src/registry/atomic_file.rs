//! Replaces files atomically: a reader sees the old file or the new one, never a part.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempPath;

/// New content, whole on disk beside its target. Stage every file before committing any.
pub struct AtomicFile {
    /// Closed already: a program that is open for writing cannot be started.
    file: TempPath,
    target: PathBuf,
}

impl AtomicFile {
    pub fn new(target: &Path, content: &[u8], mode: u32) -> Result<Self> {
        let stage = || {
            let mut file =
                tempfile::Builder::new().prefix(".evm-decode").tempfile_in(folder_of(target))?;
            file.as_file_mut().write_all(content)?;
            file.as_file().set_permissions(Permissions::from_mode(mode))?;
            file.as_file().sync_all().map(|()| file.into_temp_path())
        };
        if target.is_dir() {
            anyhow::bail!("cannot write {}: it is a directory", target.display());
        }
        let file = stage().with_context(|| format!("cannot write {}", target.display()))?;
        Ok(Self { file, target: target.into() })
    }

    /// For a user's file: it keeps its permissions, and a link to it stays a link.
    pub fn user_file(target: &Path, content: &[u8]) -> Result<Self> {
        let target = fs::canonicalize(target).unwrap_or_else(|_| target.into());
        Self::new(&target, content, fs::metadata(&target).map_or(0o644, |old| old.mode()))
    }

    pub fn commit(self) -> Result<()> {
        let renamed = self.file.persist(&self.target).map_err(|failed| failed.error);
        renamed.with_context(|| format!("cannot replace {}", self.target.display()))
    }
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
