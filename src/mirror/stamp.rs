//! The hidden comments in an issue's body. They are all that another clone needs to carry on.

use serde::{Deserialize, Serialize};

use crate::board::Id;
use crate::markdown;

const OPENING: &str = "<!-- pmb:";
const STAMP: &str = "stamp";
const SAID: &str = "said";

/// Whose issue this is, and what the clone knew that last wrote it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub id: Id,
    /// Tells the boards of one repository apart. It is empty for the one at the top.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub board: String,
    pub name: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub was: Vec<Id>,
    pub clone: String,
    pub commit: String,
    pub time: i64,
    /// The digest of the item's card at `commit`. `None` if it was not upstream yet.
    pub base: Option<String>,
    /// Whether the issue shows more than `commit` has.
    pub ahead: bool,
    /// The keys of the remarks that were made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub said: Vec<String>,
}

impl Stamp {
    /// A whole body.
    pub fn around(&self, text: &str) -> String {
        let json = serde_json::to_string(self).unwrap_or_default();
        format!("{OPENING}{} -->\n\n{text}\n\n{OPENING}{STAMP} {json} -->", self.id)
    }

    /// A body's stamp and the text within it. Only a marker on the first line counts, so a quotation never does.
    pub fn read(body: &str) -> Option<(Self, &str)> {
        let (id, rest) = body.trim_start().strip_prefix(OPENING)?.split_once(" -->")?;
        let id = Id::parse(id)?;
        let stamp = markdown::marks(rest, STAMP)
            .pop()
            .and_then(|json| serde_json::from_str::<Self>(json).ok());
        let is_sound = |stamp: &Self| {
            stamp.id == id && stamp.commit.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        let text = rest.rsplit_once(&format!("{OPENING}{STAMP} ")).map_or(rest, |(text, _)| text);
        Some((stamp.filter(is_sound).unwrap_or_else(|| Self::lost(id)), text.trim()))
    }

    /// For an issue whose stamp was edited away: any clone may write it.
    fn lost(id: Id) -> Self {
        let [board, name, clone, commit, base] = Default::default();
        Self {
            id,
            board,
            name,
            was: Vec::new(),
            clone,
            commit,
            time: -1,
            base: Some(base),
            ahead: false,
            said: Vec::new(),
        }
    }
}

/// The body of a comment that is made once.
pub(super) fn signed(key: &str, text: &str) -> String {
    format!("{OPENING}{SAID} {key} -->\n\n{text}")
}

/// The key of a comment that [`signed`] made.
pub(super) fn signature(body: &str) -> Option<&str> {
    body.strip_prefix(OPENING)?.strip_prefix(SAID)?.split_whitespace().next()
}
