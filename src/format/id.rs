//! Run and request ids, and the references built from them.

use std::{borrow::Borrow, fmt, ops::Deref, path::PathBuf, str::FromStr};

use crate::base::{
    error::{Error, Result},
    paths, text,
};

/// The maximum length of a user-supplied id. Derived ids may be longer.
pub const MAX_USER_ID_LENGTH: usize = 64;
const MAX_ID_LENGTH: usize = 100;

/// Defines a string newtype whose value has passed `parse_id`.
macro_rules! define_id {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            /// Wraps an id that was already parsed, or was derived from one.
            pub fn from_valid(id: &str) -> Self {
                debug_assert_eq!(parse_id(id).as_deref(), Ok(id));
                Self(id.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(name: &str) -> Result<Self> {
                parse_id(name).map(Self).map_err(Error::input)
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        define_id!(@compare $name: str, &str, String);
    };
    (@compare $name:ident: $($other:ty),+) => {$(
        impl PartialEq<$other> for $name {
            fn eq(&self, other: &$other) -> bool {
                self.0[..] == other[..]
            }
        }

        impl PartialEq<$name> for $other {
            fn eq(&self, other: &$name) -> bool {
                self[..] == other.0[..]
            }
        }
    )+};
}

define_id! {
    /// The name of a run's directory, in lower case.
    RunId
}

define_id! {
    /// The stem of a request's file name, in lower case.
    RequestId
}

/// Returns `name` in lower case, if it is a valid file name on Linux, macOS and Windows.
pub fn parse_id(name: &str) -> Result<String, String> {
    let id = name.to_ascii_lowercase();
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if !id.starts_with(|c: char| c.is_ascii_alphanumeric())
        || !id.bytes().all(allowed)
        || id.ends_with('.')
        || id.len() > MAX_ID_LENGTH
    {
        let name = text::truncate_bytes(name, 120);
        return Err(format!(
            "`{name}` is not an id: use a-z, 0-9, `-`, `_` and `.`, starting with a letter or digit"
        ));
    }
    if is_windows_device(&id) {
        return Err(format!("`{name}` is not an id: Windows reserves that file name"));
    }
    Ok(id)
}

/// Parses a user-supplied id for a new run or request.
pub fn parse_user_id(name: &str) -> Result<String, String> {
    if name.len() > MAX_USER_ID_LENGTH {
        return Err(format!("an id has at most {MAX_USER_ID_LENGTH} characters"));
    }
    parse_id(name)
}

fn is_windows_device(id: &str) -> bool {
    matches!(
        id.split('.').next().unwrap_or_default().as_bytes(),
        b"con"
            | b"prn"
            | b"aux"
            | b"nul"
            | [b'c', b'o', b'm', b'0'..=b'9']
            | [b'l', b'p', b't', b'0'..=b'9']
    )
}

/// Builds a short id from the ASCII words of `text`. Returns `None` if no valid id results.
pub fn slugify(text: &str) -> Option<String> {
    const MAX_SLUG_LENGTH: usize = 24;
    let mut slug = String::new();
    for word in text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if slug.is_empty() {
            slug.push_str(&word[..word.len().min(MAX_SLUG_LENGTH)]);
        } else if slug.len() + word.len() < MAX_SLUG_LENGTH {
            slug.extend(["-", word]);
        } else {
            break;
        }
    }
    parse_id(&slug).ok()
}

/// Iterates over `stem`, `stem-2`, `stem-3`, …
fn iter_numbered_ids(stem: &str) -> impl Iterator<Item = String> {
    std::iter::once(stem.to_owned()).chain((2u64..).map(move |number| format!("{stem}-{number}")))
}

/// As `find_unused_id`, for the path that `to_path` makes of an id.
pub fn find_unused_path(stem: &str, to_path: impl Fn(&str) -> PathBuf) -> std::io::Result<PathBuf> {
    let candidates = iter_numbered_ids(stem).map(|id| to_path(&id));
    Ok(paths::find_first(candidates, |path| Ok(!paths::has_entry(path)?))?
        .expect("the sequence is infinite"))
}

/// Returns the first of `stem`, `stem-2`, `stem-3`, … for which `is_taken` is false.
pub fn find_unused_id(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    iter_numbered_ids(stem).find(|id| !is_taken(id)).expect("the sequence is infinite")
}

/// `ID`, `RUN/ID`, or a ticket: `RUN/ID@ATTEMPT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestRef {
    pub run: Option<RunId>,
    pub id: RequestId,
    pub attempt: Option<u32>,
}

impl RequestRef {
    pub fn new(run: &RunId, id: &str) -> Self {
        Self { run: Some(run.clone()), id: RequestId::from_valid(id), attempt: None }
    }

    pub fn require_run(&self, run: &str) -> Result<()> {
        match &self.run {
            Some(other) if other != run => Err(Error::input(format!("{self} is not in run {run}"))),
            _ => Ok(()),
        }
    }
}

impl FromStr for RequestRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // A ticket read from a file on Windows ends in a carriage return.
        let text = text.trim();
        let (path, attempt) = text.split_once('@').map_or((text, None), |(p, a)| (p, Some(a)));
        let (run, id) = path.split_once('/').map_or((None, path), |(r, i)| (Some(r), i));
        let parse_attempt = |attempt: &str| {
            let number = attempt.parse().ok().filter(|&number| number > 0);
            number.ok_or_else(|| Error::input(format!("`{text}` is not RUN/ID@ATTEMPT")))
        };
        Ok(Self {
            run: run.map(str::parse).transpose()?,
            id: id.parse()?,
            attempt: attempt.map(parse_attempt).transpose()?,
        })
    }
}

impl fmt::Display for RequestRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(run) = &self.run {
            write!(f, "{run}/")?;
        }
        f.write_str(&self.id)?;
        self.attempt.map_or(Ok(()), |attempt| write!(f, "@{attempt}"))
    }
}

/// `RUN/ID@ATTEMPT`: a reference that always has its run and attempt number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ticket(RequestRef);

impl Ticket {
    pub fn new(run: &RunId, id: &RequestId, attempt: u32) -> Self {
        Self(RequestRef { run: Some(run.clone()), id: id.clone(), attempt: Some(attempt) })
    }

    pub fn attempt(&self) -> u32 {
        self.0.attempt.expect("`new` sets the attempt")
    }
}

impl Deref for Ticket {
    type Target = RequestRef;

    fn deref(&self) -> &RequestRef {
        &self.0
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
