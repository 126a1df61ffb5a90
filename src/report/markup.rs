//! Sentences whose backticks mark code.

use askama::filters::{Html, escape};

pub(super) fn with_code(text: &str) -> String {
    marked(text, |part| {
        let Ok(escaped) = escape(part, Html);
        escaped.to_string()
    })
}

/// Escapes `text`, and sets what stands between backticks as code.
pub(super) fn marked(text: &str, escaped: impl Fn(&str) -> String) -> String {
    let parts: Vec<&str> = text.split('`').collect();
    let part = |(index, part): (usize, &&str)| match index % 2 {
        0 => escaped(part),
        _ if index + 1 == parts.len() => escaped(&format!("`{part}")),
        _ => format!("<code>{}</code>", escaped(part)),
    };
    parts.iter().enumerate().map(part).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn code_is_marked_and_all_text_is_escaped() {
        assert_eq!(super::with_code("a `<b>` c `d"), "a <code>&#60;b&#62;</code> c `d");
        let markdown = super::marked("a `<b_>` `[d]", crate::report::markdown::escaped);
        assert_eq!(markdown, r"a <code>\<b\_\></code> \`\[d\]");
    }
}
