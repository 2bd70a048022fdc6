//! What this module has to tell the user. The caller prints it.

use std::fmt;

pub enum Notice {
    Note(String),
    Warning(String),
    /// One bad row. The others are still read, and then the whole job fails.
    Error(String),
}

pub type Notify<'a> = &'a mut dyn FnMut(Notice);

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Note(text) => write!(f, "note: {text}"),
            Self::Warning(text) => write!(f, "warning: {text}"),
            Self::Error(text) => write!(f, "error: {text}"),
        }
    }
}
