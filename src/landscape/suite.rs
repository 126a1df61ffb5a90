//! Named sets of tests.

use std::path::Path;
use std::sync::LazyLock;

use indexmap::IndexMap;
use wildmatch::WildMatch;

use super::examples::{AutoEncoder, TdLearning};
use super::{Recipe, Shapes, TableTest, Test, suite_file};
use crate::error::ensure;
use crate::network::Network;
use crate::{Error, Result, files, limits};

type Load = fn() -> Result<Suite>;

const BUILT_IN: [(&str, Load); 5] = [
    ("paper", Suite::paper),
    ("extras", || Suite::from_toml("extras", include_str!("suites/extras.toml"))),
    ("predictive", || Suite::from_toml("predictive", include_str!("suites/predictive.toml"))),
    // The strides share no factor with the length of a family's lists, so they favour no value.
    ("quick", || Suite::sample("quick", 19)),
    ("tiny", || Suite::sample("tiny", 19 * 11)),
];

/// Tests that every suite can name without defining them.
static WELL_KNOWN: LazyLock<Vec<Test>> = LazyLock::new(|| {
    let three_slopes = TableTest {
        name: "three_slopes".to_owned(),
        gradient: vec![[0.0, 0.0], [1.0, 25.0], [2.0, 26.0], [3.0, 51.0]],
        start: 3.3,
    };
    [
        Test::of_table(&three_slopes),
        Test::custom("td_learning", &[0.0, 0.0], TdLearning),
        Test::custom("autoencoder", &[0.5, 0.5], AutoEncoder),
    ]
    .into_iter()
    .flatten()
    .collect()
});

/// Tests in order, each once, with the tables and code that their names refer to.
#[derive(Clone, Debug)]
pub struct Suite {
    name: String,
    built_in: bool,
    tests: IndexMap<String, Test>,
    definitions: IndexMap<String, Test>,
    networks: Vec<Network>,
}

/// A suite with no tests.
impl Default for Suite {
    fn default() -> Self {
        let definitions = WELL_KNOWN.iter().map(|test| (test.name().to_owned(), test.clone()));
        Self {
            name: "custom".to_owned(),
            built_in: false,
            tests: IndexMap::new(),
            definitions: definitions.collect(),
            networks: Vec::new(),
        }
    }
}

impl Suite {
    /// A built-in suite (`paper`, `extras`, `predictive`, `quick` or `tiny`), or else the TOML file
    /// at this path.
    pub fn load(name: impl AsRef<Path>) -> Result<Self> {
        let path = name.as_ref();
        let name = path.to_string_lossy();
        let built_in = BUILT_IN.iter().find(|(known, _)| name.trim().eq_ignore_ascii_case(known));
        if let Some((_, load)) = built_in {
            return Ok(Self { built_in: true, ..load()? });
        }
        if !path.exists() && !name.contains(['.', '/', '\\']) {
            let known = BUILT_IN.map(|(name, _)| name);
            return Err(Error::unknown("suite (a name, or a TOML file)", &name, known));
        }
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::from_toml(&stem, &files::read_text(path)?).map_err(|error| error.within(&name))
    }

    fn paper() -> Result<Self> {
        Self::from_toml("paper", include_str!("suites/paper.toml"))
    }

    /// An even sample of the paper's tests, so that shares of colours carry over, and the two
    /// bowls that results are most often read against.
    fn sample(name: &str, stride: usize) -> Result<Self> {
        let mut suite = Self { name: name.to_owned(), ..Self::paper()? };
        let mut positions = 0..;
        suite.tests.retain(|name, _| {
            positions.next().is_some_and(|position| position % stride == 0)
                || ["quad_bowl", "quad_bowl:noise=gauss_add_normal"].contains(&name.as_str())
        });
        Ok(suite)
    }

    /// Reads the text of a suite's file.
    pub fn from_toml(name: &str, text: &str) -> Result<Self> {
        let mut suite = Self { name: name.to_owned(), ..Self::default() };
        suite_file::read(text, &mut suite)?;
        ensure!(!suite.tests.is_empty(), "the suite has no tests; add a [[family]] or a [[test]]");
        Ok(suite)
    }

    /// What results call the suite.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_built_in(&self) -> bool {
        self.built_in
    }

    /// Adds a test, unless the suite has it already.
    pub fn add(&mut self, test: Test) -> Result<()> {
        if let Shapes::Named(name) = &test.recipe().shapes
            && name == test.name()
        {
            self.define(test.clone());
        }
        let kept = self.tests.entry(test.name().to_owned()).or_insert_with(|| test.clone());
        ensure!(*kept == test, "two different tests are named `{test}`");
        limits::TESTS.check(self.tests.len())
    }

    /// Lets names refer to a table or to code, without making it one of the suite's tests.
    pub(crate) fn define(&mut self, test: Test) {
        self.definitions.insert(test.name().to_owned(), test);
    }

    /// Lets the links of a counterexample's file refer to phases of this network.
    pub(crate) fn define_network(&mut self, network: Network) {
        self.networks.push(network);
    }

    pub(crate) fn networks(&self) -> &[Network] {
        &self.networks
    }

    /// Its tests, in order.
    pub fn tests(&self) -> Vec<Test> {
        self.tests.values().cloned().collect()
    }

    /// Any test by name, in or out of the suite. The name may refer to what the suite defines.
    pub fn test(&self, name: &str) -> Result<Test> {
        let place = format!("in test `{}`", name.chars().take(200).collect::<String>());
        let base = name.split(':').next().unwrap_or_default().trim().to_ascii_lowercase();
        let named = match self.definitions.contains_key(&base) {
            true => vec![&base[..]],
            false => self.defined_names(),
        };
        let test = Recipe::parse(name, &named).and_then(|recipe| self.build(recipe));
        test.map_err(|error| if base == name { error } else { error.within(place) })
    }

    pub(crate) fn build(&self, recipe: Recipe) -> Result<Test> {
        let named = match &recipe.shapes {
            Shapes::Named(name) => self.definitions.get(name),
            Shapes::Pieces(_) => None,
        };
        Test::of_recipe(recipe, named)
    }

    pub(super) fn defined_names(&self) -> Vec<&str> {
        self.definitions.keys().map(String::as_str).collect()
    }

    /// The suite of its [`matching`](Self::matching) tests.
    pub(crate) fn filtered(self, patterns: &[String]) -> Result<Self> {
        let tests = self.matching(patterns)?.into_iter().map(|test| (test.name().to_owned(), test));
        let name = format!("{} ({})", self.name, patterns.join(" "));
        Ok(Self { name, built_in: false, tests: tests.collect(), ..self })
    }

    /// Its tests whose names match any of `patterns`, in which `*` and `?` are wildcards. A pattern
    /// without wildcards is a name, and may be of a test outside the suite.
    pub fn matching(&self, patterns: &[impl AsRef<str>]) -> Result<Vec<Test>> {
        let mut chosen = Self::default();
        for pattern in patterns.iter().map(|pattern| pattern.as_ref().trim()) {
            if !pattern.contains(['*', '?']) {
                chosen.add(self.test(pattern)?)?;
                continue;
            }
            let wildcard = WildMatch::new_case_insensitive(pattern);
            let mut found =
                self.tests.values().filter(|test| wildcard.matches(test.name())).peekable();
            ensure!(
                found.peek().is_some(),
                "no test of the suite `{}` matches `{pattern}`; `list tests` names them all",
                self.name
            );
            found.try_for_each(|test| chosen.add(test.clone()))?;
        }
        Ok(chosen.tests())
    }
}
