//! A table of numbers with named rows, as CSV and as LaTeX.

use itertools::Itertools;

use super::rows_csv::{as_text, csv_failure};
use crate::Result;
use crate::numeric::text::exact;

/// With more columns than this, their names stand upright so that the table fits on a page.
const MOST_LEVEL_NAMES: usize = 7;

pub(super) struct Column {
    pub name: String,
    /// How LaTeX shows a number. CSV has all of its digits.
    pub shown: fn(f64) -> String,
}

pub(super) struct PaperTable {
    /// What the numbers are, in one line.
    pub meaning: &'static str,
    /// What the rows are.
    pub corner: &'static str,
    pub columns: Vec<Column>,
    pub rows: Vec<(String, Vec<Option<f64>>)>,
}

pub(super) fn latex_text(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{letter}"),
        '\\' => r"\textbackslash{}".to_owned(),
        '~' => r"\textasciitilde{}".to_owned(),
        '^' => r"\textasciicircum{}".to_owned(),
        '`' => r"\textasciigrave{}".to_owned(),
        '<' => r"\textless{}".to_owned(),
        '>' => r"\textgreater{}".to_owned(),
        '|' => r"\textbar{}".to_owned(),
        // At the start of a row, the line break before it would take these as its options.
        '[' | '*' => format!("{{{letter}}}"),
        _ if letter.is_control() => " ".to_owned(),
        _ => letter.to_string(),
    };
    text.chars().map(escaped).collect()
}

impl PaperTable {
    /// The names and contents of `STEM.csv` and `STEM.tex`.
    pub fn files(&self, stem: &str) -> Result<[(String, Vec<u8>); 2]> {
        Ok([
            (format!("{stem}.csv"), self.csv()?),
            (format!("{stem}.tex"), self.latex().into_bytes()),
        ])
    }

    fn csv(&self) -> Result<Vec<u8>> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let names = self.columns.iter().map(|column| as_text(column.name.clone()));
        writer
            .write_record([self.corner.to_owned()].into_iter().chain(names))
            .map_err(csv_failure)?;
        for (name, numbers) in &self.rows {
            let cells = numbers.iter().map(|number| number.map(exact).unwrap_or_default());
            writer
                .write_record([as_text(name.clone())].into_iter().chain(cells))
                .map_err(csv_failure)?;
        }
        writer.into_inner().map_err(csv_failure)
    }

    fn latex(&self) -> String {
        let heading = |column: &Column| {
            let name = latex_text(&column.name);
            let is_upright = self.columns.len() > MOST_LEVEL_NAMES;
            if is_upright { format!("\\rotatebox{{90}}{{{name}}}") } else { name }
        };
        let cell = |(column, number): (&Column, &Option<f64>)| {
            let shown = number.map_or("--".to_owned(), column.shown);
            match shown.strip_prefix('-') {
                Some(size) if number.is_some() => format!("$-${size}"),
                _ => shown,
            }
        };
        let mut lines = vec![
            format!("% {}", self.meaning),
            r"% Needs \usepackage{booktabs,graphicx}.".to_owned(),
            format!("\\begin{{tabular}}{{l{}}}", "r".repeat(self.columns.len())),
            r"\toprule".to_owned(),
            format!("{} & {} \\\\", self.corner, self.columns.iter().map(heading).join(" & ")),
            r"\midrule".to_owned(),
        ];
        for (name, numbers) in &self.rows {
            let cells = self.columns.iter().zip(numbers).map(cell).join(" & ");
            lines.push(format!("{} & {cells} \\\\", latex_text(name)));
        }
        lines.join("\n") + "\n\\bottomrule\n\\end{tabular}\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_and_numbers_stay_numbers() {
        let column = |name: &str| Column { name: name.to_owned(), shown: |x| format!("{x:.1}") };
        let table = PaperTable {
            meaning: "",
            corner: "optimizer",
            columns: vec![column("@a_b"), column("[5%]")],
            rows: vec![(r"=\input{x},&".to_owned(), vec![Some(-0.5), None])],
        };
        let csv = String::from_utf8(table.csv().unwrap()).unwrap();
        assert_eq!(csv, "optimizer,'@a_b,[5%]\n\"'=\\input{x},&\",-0.5,\n");
        let latex = table.latex();
        assert!(latex.contains(r"optimizer & @a\_b & {[}5\%] \\"), "{latex}");
        assert!(latex.contains(r"=\textbackslash{}input\{x\},\& & $-$0.5 & -- \\"), "{latex}");
    }
}
