//! Text in a figure, whose font is the viewer's to choose.

use askama::filters::{Html, escape};

/// In pixels at a font size of 12, in DejaVu Sans, the widest of the usual fonts.
fn letter_width(letter: char) -> f64 {
    match letter {
        'i' | 'j' | 'l' | 'I' | ' ' | '.' | ',' | ':' | '\'' => 3.8,
        'f' | 'r' | 't' | '-' | '(' | ')' | '/' => 4.8,
        'c' | 's' | 'z' | '_' => 6.5,
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 11.7,
        'a'..='z' | '0'..='9' => 7.6,
        _ if letter.is_ascii() => 9.5,
        _ => 12.0,
    }
}

/// About how many pixels it takes.
pub(crate) fn text_width(text: &str) -> f64 {
    text.chars().map(letter_width).sum()
}

/// Text for an element or an attribute, cut to fit in `width` pixels.
pub(crate) fn fitted(text: &str, width: f64) -> String {
    let (mut kept, mut used) = (String::new(), 0.0);
    for letter in text.chars().filter(|letter| !letter.is_control()) {
        used += letter_width(letter);
        if used > width {
            kept.push('…');
            break;
        }
        kept.push(letter);
    }
    let Ok(escaped) = escape(kept, Html);
    escaped.to_string()
}

/// The text in lines of at most `width` pixels, each ready for an element.
pub(super) fn wrapped(text: &str, width: f64) -> Vec<String> {
    let mut lines = vec![String::new()];
    for word in text.split_inclusive([' ', ',', ':', '/']) {
        match lines.last_mut() {
            Some(line) if line.is_empty() || text_width(line) + text_width(word) <= width => {
                line.push_str(word);
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines.iter().map(|line| fitted(line.trim_end(), width)).collect()
}
