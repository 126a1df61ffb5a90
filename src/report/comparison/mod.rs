//! Several certificates side by side.

mod columns;

use std::path::Path;

use askama::Template;
use itertools::{Itertools, chain};

use self::columns::{Cell, Column, Contrast};
use super::margins::meaning;
use super::{Folder, FolderKind, markdown, rendered};
use crate::certificate::StoredCertificate;
use crate::{Result, Stress};

/// So many fit beside the names on a screen of 1280 pixels.
const COLUMNS_IN_A_TABLE: usize = 8;

#[derive(Template)]
#[template(path = "comparison.html")]
pub(crate) struct SideBySide {
    /// Each optimizer's name, and its report's address from this page.
    rows: Vec<(String, Option<String>)>,
    leading: Vec<Column>,
    of_unit_tests: Vec<Column>,
    /// Whether any certificate is old enough to have the rates at which no chain diverged.
    has_rates: bool,
    stresses: Vec<Stress>,
}

impl Cell {
    fn in_full(&self) -> String {
        format!("{}{}", self.text, self.rate)
    }
}

impl SideBySide {
    /// Each certificate comes with the address of its report, if it has one.
    pub fn new(certificates: &[(StoredCertificate, Option<String>)]) -> Self {
        let all = certificates.iter().map(|(certificate, _)| certificate).collect_vec();
        let row = |(own, link): &(StoredCertificate, Option<String>)| {
            let format = own.facts.get("dtype").map(|dtype| format!(" ({dtype})"));
            let partial = if own.partial { " (partial)" } else { "" };
            (format!("{}{}{partial}", own.optimizer, format.unwrap_or_default()), link.clone())
        };
        Self {
            rows: certificates.iter().map(row).collect(),
            leading: columns::leading(&all),
            of_unit_tests: columns::of_unit_tests(&all),
            has_rates: all.iter().any(|own| own.rates.is_some()),
            stresses: columns::stresses(&all),
        }
    }

    /// Those that tell the optimizers apart come first.
    fn shown(&self) -> impl Iterator<Item = &Column> {
        let is_filled = |column: &&Column| column.cells.iter().any(|cell| !cell.text.is_empty());
        let all = chain!(&self.leading, &self.of_unit_tests).filter(is_filled);
        all.filter(|column| !column.title.is_empty()).sorted_by_key(|column| column.contrast())
    }

    fn tables(&self) -> Vec<Vec<&Column>> {
        let differing = self.shown().filter(|column| column.contrast() != Contrast::None);
        let tables =
            differing.collect_vec().chunks(COLUMNS_IN_A_TABLE).map(Vec::from).collect_vec();
        if tables.is_empty() { vec![Vec::new()] } else { tables }
    }

    /// Each as its title and its one text.
    fn same_for_all(&self) -> Vec<(&str, String)> {
        let same = self.shown().filter(|column| column.contrast() == Contrast::None);
        same.map(|column| (&column.title[..], column.cells[0].in_full())).collect()
    }

    fn names(&self) -> Vec<String> {
        chain!(["optimizer".to_owned()], self.rows.iter().map(|(name, _)| name.clone())).collect()
    }

    /// For the terminal: the names, and then a line for each column.
    pub fn lines(&self) -> impl Iterator<Item = Vec<String>> {
        let line = |column: &Column| {
            chain!([column.title.clone()], column.cells.iter().map(Cell::in_full)).collect()
        };
        chain!([self.names()], self.shown().map(line))
    }

    /// What `--json` prints.
    pub fn document(&self) -> serde_json::Value {
        let columns = || chain!(&self.of_unit_tests, &self.leading);
        let row = |(index, (name, _)): (usize, &(String, _))| {
            let cells = columns().map(|column| &column.cells[index]);
            let words = cells.map(|cell| cell.word.as_ref().unwrap_or(&cell.text));
            chain!([name], words).cloned().collect_vec()
        };
        let keys = chain!(["optimizer"], columns().map(|column| &column.key[..])).collect_vec();
        serde_json::json!({ "columns": keys, "rows": self.rows.iter().enumerate().map(row).collect_vec() })
    }

    fn markdown(&self) -> String {
        let names = self.names();
        let table = |columns: Vec<&Column>| {
            let titles = columns.iter().map(|column| column.title.clone());
            let row = |(index, name): (usize, &String)| {
                chain!([name.clone()], columns.iter().map(|own| own.cells[index].in_full()))
                    .collect()
            };
            let header = chain!([names[0].clone()], titles).collect_vec();
            markdown::table(&header, names[1..].iter().enumerate().map(row))
        };
        let same =
            self.same_for_all().iter().map(|(title, text)| format!("{title}: {text}")).join("; ");
        let same = (!same.is_empty())
            .then(|| format!("The same for all: {}.\n", markdown::escaped(&same)));
        self.tables().into_iter().map(table).chain(same).join("\n")
    }

    pub fn folder(&self, path: &Path) -> Result<Folder> {
        let files = [("index.html", rendered(self)?), ("comparison.md", self.markdown())];
        let files = files.map(|(name, text)| (name.to_owned(), text.into_bytes()));
        Ok(Folder::new(FolderKind::Comparison, path, files.into()))
    }
}
