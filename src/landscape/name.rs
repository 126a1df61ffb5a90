//! Tests' names: `SHAPES[:option,...]`.

use std::fmt;

use itertools::Itertools;
use strum::{EnumString, IntoStaticStr, VariantNames};

use super::{Noise, Piece};
use crate::error::ensure;
use crate::numeric::text;
use crate::{Error, Result, limits};

pub(super) const SCALES: [(&str, f64); 4] =
    [("normal", -1.0), ("steep", -10.0), ("flat", -0.1), ("saddle", 1.0)];
const OPTIONS: [&str; 7] = ["scale", "noise", "norm", "rotate", "curl", "drift", "mirror"];
const DEFAULT_SCALE: f64 = -1.0;
const DEFAULT_CURL: f64 = 30.0;

/// What changes every ten steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Drift {
    None,
    Offset,
    Scale,
    Noise,
}

impl Drift {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What stands before a name's colon.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Shapes {
    /// The pieces of each dimension.
    Pieces(Vec<Vec<Piece>>),
    /// A table, or a landscape in code.
    Named(String),
}

/// A name, taken apart.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Recipe {
    pub shapes: Shapes,
    /// One for each dimension.
    pub scales: Vec<f64>,
    /// One for each dimension.
    pub noises: Vec<Noise>,
    pub norm: f64,
    pub rotate: bool,
    /// In degrees.
    pub curl: f64,
    pub drift: Drift,
    pub mirror: bool,
}

impl Recipe {
    pub fn plain(shapes: Shapes) -> Self {
        let dims = match &shapes {
            Shapes::Pieces(dimensions) => dimensions.len(),
            Shapes::Named(_) => 1,
        };
        Self {
            shapes,
            scales: vec![DEFAULT_SCALE; dims],
            noises: vec![Noise::NONE; dims],
            norm: 1.0,
            rotate: false,
            curl: 0.0,
            drift: Drift::None,
            mirror: false,
        }
    }

    /// Reads a name in any letter case and spacing. `named` are the names that are not pieces.
    pub fn parse(name: &str, named: &[&str]) -> Result<Self> {
        limits::NAME_BYTES.check(name.len())?;
        let name = name.to_ascii_lowercase();
        let (shapes, options) = name.split_once(':').unwrap_or((&name, ""));
        let mut recipe = Self::plain(Shapes::parse(shapes.trim(), named)?);
        let mut seen = Vec::new();
        for option in options.split(',').filter(|option| !option.trim().is_empty()) {
            let (key, value) = option.split_once('=').unwrap_or((option, "true"));
            ensure!(!seen.contains(&key.trim()), "`{}` is given twice", key.trim());
            seen.push(key.trim());
            recipe.set(key.trim(), value.trim())?;
        }
        recipe.check()?;
        Ok(recipe)
    }

    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        match key {
            "scale" => self.scales = self.per_dimension(key, value, parse_scale)?,
            "noise" => self.noises = self.per_dimension(key, value, Noise::parse)?,
            "norm" => {
                self.norm = if value == "inf" { f64::INFINITY } else { text::parse(key, value)? };
                ensure!(self.norm >= 1.0, "norm must be 1 or more, or `inf`, not {value}");
            }
            "rotate" => self.rotate = text::parse_switch(key, value)?,
            "curl" => {
                self.curl = match value {
                    "true" => DEFAULT_CURL,
                    "false" => 0.0,
                    degrees => text::parse("curl, in degrees,", degrees)?,
                }
            }
            "drift" => {
                self.drift =
                    value.parse().map_err(|_| Error::unknown("drift", value, Drift::VARIANTS))?;
            }
            "mirror" => self.mirror = text::parse_switch(key, value)?,
            _ => return Err(Error::unknown("option", key, OPTIONS)),
        }
        Ok(())
    }

    /// Refuses options that would do nothing here, and so give one test two names.
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.dims() > 1 || (self.norm == 1.0 && !self.rotate && self.curl == 0.0),
            "norm, rotate and curl need two or more shapes, joined by `+` or repeated by `@`"
        );
        ensure!(
            self.drift != Drift::Noise || self.noises.iter().any(|noise| noise.has_sigma()),
            "drift=noise needs a noise with a σ to change: gauss_add, gauss_mul or cauchy_add"
        );
        ensure!(
            matches!(self.shapes, Shapes::Pieces(_)) || self.scales == [DEFAULT_SCALE],
            "only pieces take a scale; `{}` has its own slopes",
            self.shapes
        );
        Ok(())
    }

    pub fn dims(&self) -> usize {
        self.scales.len()
    }

    /// The scale as a name gives it, such as `normal+steep@9`.
    pub fn scale_name(&self) -> String {
        shared_or_listed(&self.scales, |&slope| {
            let named = SCALES.iter().find(|&&(_, scale)| scale == slope);
            named.map_or_else(|| text::exact(slope), |(name, _)| (*name).to_owned())
        })
    }

    pub fn noise_name(&self) -> String {
        shared_or_listed(&self.noises, Noise::to_string)
    }

    fn per_dimension<T: Clone>(
        &self,
        key: &str,
        list: &str,
        parse: impl Fn(&str) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (values, dims) = (parse_list(list, parse)?, self.dims());
        ensure!(
            values.len() == 1 || values.len() == dims,
            "{key} has {} values for {}; give one, or one for each",
            values.len(),
            text::counted(dims, "dimension")
        );
        Ok(values.into_iter().cycle().take(dims).collect())
    }
}

impl Shapes {
    pub fn parse(text: &str, named: &[&str]) -> Result<Self> {
        if named.contains(&text) {
            return Ok(Self::Named(text.to_owned()));
        }
        if !text.contains(['-', '+', '@']) && Piece::parse(text).is_err() {
            let known =
                Piece::names().map(str::to_owned).chain(named.iter().map(|&name| name.to_owned()));
            return Err(Error::unknown("test", text, known));
        }
        let pieces = |shape: &str| {
            limits::PIECES.check(shape.split('-').count())?;
            shape.split('-').map(|piece| Piece::parse(piece.trim())).collect()
        };
        Ok(Self::Pieces(parse_list(text, pieces)?))
    }
}

/// Reads `a+b@3`, where the `+` of a number such as `1e+20` joins nothing.
fn parse_list<T: Clone>(list: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Vec<T>> {
    let joins = |&(at, _): &(usize, &str)| {
        let before = list[..at].trim_end();
        let mantissa = before.strip_suffix('e').unwrap_or_default();
        let signs = before.is_empty() || before.ends_with('+');
        !signs && !mantissa.ends_with(|last: char| last.is_ascii_digit() || last == '.')
    };
    let ends = list.match_indices('+').filter(joins).map(|(at, _)| at).chain([list.len()]);
    let (mut values, mut from) = (Vec::new(), 0);
    for end in ends {
        let (item, repeats) = list[from..end].split_once('@').unwrap_or((&list[from..end], "1"));
        let count = repeats.trim().parse::<usize>().unwrap_or(0);
        ensure!(
            count > 0,
            "`@` takes a count from 1 to {}, not `{repeats}`",
            limits::DIMENSIONS.most
        );
        limits::DIMENSIONS.check(values.len().saturating_add(count))?;
        values.extend(std::iter::repeat_n(parse(item.trim())?, count));
        from = end + 1;
    }
    Ok(values)
}

fn parse_scale(name: &str) -> Result<f64> {
    match SCALES.iter().find(|(known, _)| *known == name) {
        Some(&(_, slope)) => Ok(slope),
        None if name.parse::<f64>().is_ok() => text::parse("scale", name),
        None => {
            Err(Error::unknown("scale (a name, or a slope)", name, SCALES.map(|(name, _)| name)))
        }
    }
}

fn listed<T: PartialEq>(items: &[T], name: impl Fn(&T) -> String) -> String {
    let repeated = |(count, item)| match count {
        1 => name(item),
        _ => format!("{}@{count}", name(item)),
    };
    items.iter().dedup_with_count().map(repeated).join("+")
}

fn shared_or_listed<T: PartialEq>(items: &[T], name: impl Fn(&T) -> String) -> String {
    listed(if items.iter().all_equal() { &items[..1] } else { items }, name)
}

impl fmt::Display for Shapes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => out.write_str(name),
            Self::Pieces(dimensions) => out.write_str(&listed(dimensions, |pieces| {
                pieces.iter().map(|piece| piece.name()).join("-")
            })),
        }
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scaled = self.scales.iter().any(|&scale| scale != DEFAULT_SCALE);
        let noisy = self.noises.iter().any(|&noise| noise != Noise::NONE);
        let options = [
            scaled.then(|| format!("scale={}", self.scale_name())),
            noisy.then(|| format!("noise={}", self.noise_name())),
            (self.norm != 1.0).then(|| format!("norm={}", text::exact(self.norm))),
            self.rotate.then(|| "rotate".to_owned()),
            (self.curl != 0.0).then(|| match self.curl {
                DEFAULT_CURL => "curl".to_owned(),
                degrees => format!("curl={}", text::exact(degrees)),
            }),
            (self.drift != Drift::None).then(|| format!("drift={}", self.drift.name())),
            self.mirror.then(|| "mirror".to_owned()),
        ];
        let options = options.into_iter().flatten().join(",");
        write!(out, "{}{}{options}", self.shapes, if options.is_empty() { "" } else { ":" })
    }
}
