//! A unit test, whatever it is made from.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::composed::Composed;
use super::{Drift, Landscape, Noise, Recipe, Sampler, Scratch, Shape, Shapes, TableTest};
use crate::error::ensure;
use crate::numeric::enclosure::Enclosure;
use crate::numeric::sampler::Key;
use crate::{Result, Suite, limits};

/// A unit test: a landscape with its noise, drift and start point. Clones are cheap.
#[derive(Clone)]
pub struct Test(Arc<Definition>);

struct Definition {
    name: String,
    identity: String,
    recipe: Recipe,
    start: Vec<f64>,
    body: Body,
    random: bool,
    suits_blocks: bool,
    bounded_range: OnceLock<Enclosure>,
}

#[derive(Clone)]
pub(super) enum Body {
    Shape(Arc<Shape>, Option<Arc<TableTest>>),
    Composed(Arc<Composed>),
    Code(Arc<dyn Landscape>),
}

impl Body {
    fn shapes(&self) -> &[Shape] {
        match self {
            Self::Shape(shape, _) => std::slice::from_ref(shape),
            Self::Composed(composed) => composed.shapes(),
            Self::Code(_) => &[],
        }
    }
}

impl Test {
    /// The test with this name, such as `abs+quad_bowl@9:noise=gauss_add_low,rotate`.
    /// [`Suite::test`] also knows the tests that a suite defines.
    pub fn named(name: &str) -> Result<Self> {
        Suite::default().test(name)
    }

    /// A test written as code. Its name is kept in lower case, and must not hold `:`, `*` or `?`.
    pub fn custom(name: &str, start: &[f64], landscape: impl Landscape + 'static) -> Result<Self> {
        limits::DIMENSIONS.check(start.len())?;
        Self::of_code(checked_name(name)?, start, Arc::new(landscape))
    }

    pub(crate) fn of_code(name: String, start: &[f64], code: Arc<dyn Landscape>) -> Result<Self> {
        ensure!(!start.is_empty(), "the start must be one or more finite numbers, but is empty");
        for (index, x) in start.iter().enumerate() {
            ensure!(
                x.is_finite(),
                "the start must be one or more finite numbers, but has {x} at index {index}"
            );
        }
        Ok(Self::new(Recipe::plain(Shapes::Named(name)), start.to_vec(), Body::Code(code)))
    }

    pub(crate) fn of_table(table: &TableTest) -> Result<Self> {
        let table = TableTest { name: checked_name(&table.name)?, ..table.clone() };
        let shape = Shape::of_table(&table.gradient, table.start)?;
        let (recipe, start) = (Recipe::plain(Shapes::Named(table.name.clone())), vec![table.start]);
        Ok(Self::new(recipe, start, Body::Shape(Arc::new(shape), Some(Arc::new(table)))))
    }

    /// Builds a recipe, looking among `named` for what is not made of pieces.
    pub(crate) fn of_recipe(recipe: Recipe, named: Option<&Self>) -> Result<Self> {
        let (start, body) = match (&recipe.shapes, named) {
            (Shapes::Pieces(dimensions), _) => {
                let body = match &dimensions[..] {
                    [pieces] => {
                        Body::Shape(Arc::new(Shape::of_pieces(pieces, recipe.scales[0])?), None)
                    }
                    _ => Body::Composed(Arc::new(Composed::new(dimensions, &recipe)?)),
                };
                (vec![0.0; dimensions.len()], body)
            }
            (Shapes::Named(_), Some(base)) => (base.0.start.clone(), base.0.body.clone()),
            (Shapes::Named(name), None) => {
                return Err(crate::Error::Invalid(format!("`{name}` is not defined")));
            }
        };
        ensure!(
            !matches!(body, Body::Code(_))
                || (recipe.noises == [Noise::NONE] && recipe.drift == Drift::None),
            "`{}` brings its own noise, so its only option is mirror",
            recipe.shapes
        );
        Ok(Self::new(recipe, start, body))
    }

    fn new(recipe: Recipe, start: Vec<f64>, body: Body) -> Self {
        let name = recipe.to_string();
        let digest = |numbers: &[f64]| {
            let all = numbers.iter().chain(&start);
            all.fold(Key::new(0), |key, number| key.child(number.to_bits())).bits()
        };
        let identity = match &body {
            Body::Shape(_, Some(table)) => {
                format!("{name}#{:016x}", digest(table.gradient.as_flattened()))
            }
            Body::Code(code) => format!("{name}#{:016x}", digest(&[code.version().into()])),
            // Results that were stored under the usual lifts belong to another landscape.
            Body::Composed(composed) if let Some(lifts) = composed.raised_lifts(&recipe.scales) => {
                format!("{name}#{:016x}", digest(lifts))
            }
            _ => name.clone(),
        };
        let random = recipe.drift != Drift::None
            || recipe.noises.iter().any(|&noise| noise != Noise::NONE)
            || matches!(&body, Body::Code(code) if code.is_noisy());
        let suits_blocks =
            !matches!(body, Body::Code(_)) && body.shapes().iter().all(Shape::suits_blocks);
        let bounded_range = OnceLock::new();
        Self(Arc::new(Definition {
            name,
            identity,
            recipe,
            start,
            body,
            random,
            suits_blocks,
            bounded_range,
        }))
    }

    /// The canonical name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The name, with a digest of the definition where the name alone does not fix it.
    pub fn identity(&self) -> &str {
        &self.0.identity
    }

    /// The number of parameters.
    pub fn dims(&self) -> usize {
        self.0.start.len()
    }

    /// Where runs begin.
    pub fn start(&self) -> &[f64] {
        &self.0.start
    }

    /// Whether it has noise or drift, so that its runs differ.
    pub fn is_random(&self) -> bool {
        self.0.random
    }

    /// The test reflected through its start point.
    pub fn mirrored(&self) -> Self {
        let recipe = Recipe { mirror: !self.0.recipe.mirror, ..self.0.recipe.clone() };
        Self::new(recipe, self.0.start.clone(), self.0.body.clone())
    }

    pub(crate) fn unmirrored(&self) -> Self {
        if self.0.recipe.mirror { self.mirrored() } else { self.clone() }
    }

    /// The same test without noise or drift, but for the noise that a test in code brings.
    pub(crate) fn noiseless(&self) -> Self {
        let noises = vec![Noise::NONE; self.0.recipe.dims()];
        let recipe = Recipe { noises, drift: Drift::None, ..self.0.recipe.clone() };
        Self::new(recipe, self.0.start.clone(), self.0.body.clone())
    }

    /// The noise-free loss and gradient at `x`, before any drift.
    pub fn at(&self, x: &[f64]) -> Result<(f64, Vec<f64>)> {
        ensure!(
            x.len() == self.dims(),
            "a point of `{self}` has {} coordinates, not {}",
            self.dims(),
            x.len()
        );
        let mut gradient = vec![0.0; x.len()];
        let loss = Sampler::noise_free(self).sample_one(x, &mut gradient, &mut Scratch::default());
        Ok((loss, gradient))
    }

    pub(crate) fn recipe(&self) -> &Recipe {
        &self.0.recipe
    }

    /// The bounded range of a one-dimensional test's shape. Unknown for any other test.
    #[inline(always)]
    pub(super) fn bounded_range(&self) -> Enclosure {
        *self.0.bounded_range.get_or_init(|| match self.shapes() {
            [shape] => shape.bounded_range(self.0.start[0]),
            _ => Enclosure::UNKNOWN,
        })
    }

    pub(super) fn body(&self) -> &Body {
        &self.0.body
    }

    /// The shape of each dimension, before any mirror. A test in code has none.
    pub(crate) fn shapes(&self) -> &[Shape] {
        self.body().shapes()
    }

    /// Whether evaluating several lanes at once is faster than one by one.
    pub(crate) fn suits_blocks(&self) -> bool {
        self.0.suits_blocks
    }

    /// The table that defines it, if one does.
    pub(crate) fn table(&self) -> Option<&TableTest> {
        match self.body() {
            Body::Shape(_, table) => table.as_deref(),
            _ => None,
        }
    }
}

fn checked_name(name: &str) -> Result<String> {
    let name = name.trim().to_ascii_lowercase();
    limits::NAME_BYTES.check(name.len())?;
    ensure!(
        !name.is_empty() && !name.contains(|c: char| ":*?".contains(c) || c.is_control()),
        "a test's name must not be empty or hold `:`, `*` or `?`, as {name:?} does"
    );
    ensure!(
        Shapes::parse(&name, &[]).is_err(),
        "`{name}` already names a shape; choose another name"
    );
    Ok(name)
}

/// The noise-free landscape. A point of the wrong length gives NaN.
impl Landscape for Test {
    fn loss(&self, x: &[f64]) -> f64 {
        self.at(x).map_or(f64::NAN, |(loss, _)| loss)
    }

    fn gradient(&self, x: &[f64], gradient: &mut [f64]) {
        match self.at(x) {
            Ok((_, slopes)) if slopes.len() == gradient.len() => gradient.copy_from_slice(&slopes),
            _ => gradient.fill(f64::NAN),
        }
    }
}

impl PartialEq for Test {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl fmt::Display for Test {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

impl fmt::Debug for Test {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.identity())
    }
}

impl serde::Serialize for Test {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.name())
    }
}

impl schemars::JsonSchema for Test {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Test".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}
