//! Sweeps: names in which a value may be a list or a range, and so stand for many setups.

use std::path::Path;

use itertools::Itertools;

use super::values::parse_number;
use super::{Registry, Setup};
use crate::error::ensure;
use crate::numeric::text;
use crate::{Result, files, limits};

impl Registry {
    /// Every combination of the values in a name such as `adam:lr=1e-5..1e-1,beta1=0.5/0.9`.
    ///
    /// `/` separates choices. `LOW..HIGH` is one value a decade, and `LOW..HIGH@N` is N a decade.
    pub fn sweep(&self, text: &str) -> Result<Vec<Setup>> {
        expand(text, |first| self.setup(first)).map_err(|error| match text.contains('=') {
            true => error.within(format!("in `{}`", text.chars().take(200).collect::<String>())),
            false => error,
        })
    }

    /// The setups of a file that has one [`sweep`](Self::sweep) a line, and comments after `#`.
    /// It can name only registered optimizers.
    pub fn sweep_file(&self, path: impl AsRef<Path>) -> Result<Vec<Setup>> {
        let path = path.as_ref();
        self.sweep_lines(&files::read_text(path)?).map_err(|error| error.within(path.display()))
    }

    /// The paper's ranges for its eleven optimizers.
    pub fn paper_grid(&self) -> Result<Vec<Setup>> {
        self.sweep_lines(include_str!("paper_grid.txt"))
    }

    fn sweep_lines(&self, text: &str) -> Result<Vec<Setup>> {
        let mut setups = Vec::new();
        for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
            let sweep = line.split('#').next().unwrap_or_default().trim();
            if !sweep.is_empty() {
                let more = expand(sweep, |first| self.registered(first));
                setups.extend(more.map_err(|error| error.within(format!("line {number}")))?);
                limits::SETUPS.check(setups.len())?;
            }
        }
        ensure!(
            !setups.is_empty(),
            "it names no optimizer; give one a line, as in `adam:lr=1e-5..1e-1`"
        );
        Ok(setups)
    }
}

/// Resolves the name with the first of each choice, and varies that setup. The rest of the name is
/// passed on as it is, since an optimizer that is not built in may have a syntax of its own.
fn expand(sweep: &str, resolve: impl Fn(&str) -> Result<Setup>) -> Result<Vec<Setup>> {
    limits::NAME_BYTES.check(sweep.len())?;
    let (mut first, mut axes) = (Vec::new(), Vec::new());
    for part in sweep.split(',') {
        match part.rsplit_once('=').filter(|(_, value)| has_choices(value)) {
            Some((before, value)) => {
                let key = before.rsplit(':').next().unwrap_or_default().trim();
                let numbers = choices(key, value)?;
                first.push(format!("{before}={}", text::exact(numbers[0])));
                axes.push((key, numbers));
            }
            None => first.push(part.to_owned()),
        }
    }
    let count = axes.iter().fold(1_usize, |count, (_, axis)| count.saturating_mul(axis.len()));
    limits::SETUPS.check(count)?;
    axes.iter().try_fold(vec![resolve(&first.join(","))?], |setups, (key, numbers)| {
        let pairs = setups.iter().cartesian_product(numbers);
        pairs.map(|(setup, &number)| setup.with_value(key, number)).collect()
    })
}

fn has_choices(value: &str) -> bool {
    let first = value.split('/').next().and_then(|choice| choice.split("..").next());
    first.is_some_and(|first| first != value && parse_number("", first.trim()).is_ok())
}

fn choices(key: &str, list: &str) -> Result<Vec<f64>> {
    let mut numbers = Vec::new();
    for choice in list.split('/').map(str::trim) {
        match choice.split_once("..") {
            Some((from, to)) => numbers.extend(range(key, from, to)?),
            None => numbers.push(parse_number(key, choice)?),
        }
        limits::SETUPS.check(numbers.len())?;
    }
    Ok(numbers)
}

/// Both ends, and between them the steps from the lower.
fn range(key: &str, from: &str, to: &str) -> Result<Vec<f64>> {
    let (to, density) = to.split_once('@').unwrap_or((to, "1"));
    let per_decade = f64::from(density.trim().parse::<u8>().unwrap_or(0));
    ensure!(per_decade > 0.0, "`@` takes 1 to 255 values a decade, not `{density}`");
    ensure!(!to.starts_with('.'), "a range of {key} has two dots, as in 0.1..10");
    let (from, to) = (text::parse(key, from)?, text::parse(key, to)?);
    let (low, high) = (from.min(to), from.max(to));
    ensure!(
        low > 0.0,
        "a range of {key} goes by decades, so its ends must be above 0; list other values, as in 0/0.1..10"
    );
    let at = |index: u32| libm::exp10(libm::log10(low) + f64::from(index) / per_decade);
    let between = (1..).map(|index| text::rounded(at(index), 10)).take_while(|&next| next < high);
    Ok([low].into_iter().chain(between).chain([high]).dedup().collect())
}
