//! Sentences as HTML.

use askama::filters::{Html, escape};

/// Escapes `text`, and sets what stands between backticks as code.
pub(super) fn with_code(text: &str) -> String {
    let parts: Vec<&str> = text.split('`').collect();
    let part = |(index, part): (usize, &&str)| {
        let Ok(escaped) = escape(part, Html);
        match index % 2 {
            0 => escaped.to_string(),
            _ if index + 1 == parts.len() => format!("`{escaped}"),
            _ => format!("<code>{escaped}</code>"),
        }
    };
    parts.iter().enumerate().map(part).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn code_is_marked_and_all_text_is_escaped() {
        assert_eq!(super::with_code("a `<b>` c `d"), "a <code>&#60;b&#62;</code> c `d");
    }
}
