//! What each of an optimizer's options is for, as far as its name tells, and how users vary it.

use crate::numeric::text::rounded;
use crate::optimizer::{Interface, Keyword, KeywordKind, Options, Setting};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Rate,
    Decay,
    Momentum,
    /// Keeps a division finite, so switching it off is the user's own doing.
    Guard,
    /// Chooses among implementations, which must agree.
    Path,
    Maximize,
    /// Chooses how numbers are stored, which need not change the moves.
    Storage,
    /// Needs other hardware or another way of training, so it is never varied.
    Mode,
    Other,
}

const MODES: [&str; 13] = [
    "capturable",
    "differentiable",
    "seed",
    "device",
    "distributed",
    "fsdp",
    "world_size",
    "compile",
    "triton",
    "cuda",
    "verbose",
    "debug",
    "sparse",
];
const STORAGE: [&str; 14] = [
    "kahan",
    "stochastic_round",
    "fp32",
    "float",
    "bf16",
    "precision",
    "inplace",
    "in_place",
    "memory",
    "cpu",
    "offload",
    "cast",
    "dtype",
    "block_size",
];

const PERIODS: [&str; 7] = ["step", "iter", "freq", "interval", "every", "period", "gap"];
/// For a count that the user has left at `None`.
pub(super) const SOME_COUNT: Setting = Setting::Count(10);

/// Beside the rate, the decay and the momentum.
const WELL_KNOWN: [&str; 19] = [
    "beta2",
    "b2",
    "beta3",
    "b3",
    "alpha",
    "rho",
    "eps",
    "decay",
    "lr_decay",
    "nesterov",
    "amsgrad",
    "ams_bound",
    "centered",
    "cautious",
    "rectify",
    "decoupled",
    "decoupled_decay",
    "decoupled_weight_decay",
    "weight_decouple",
];

impl Keyword {
    /// Whether its name says what it should do, and which values are fair.
    pub(super) fn is_well_known(&self) -> bool {
        matches!(self.role(), Role::Rate | Role::Decay | Role::Momentum | Role::Maximize)
            || WELL_KNOWN.contains(&&self.name[..])
    }

    /// Whether it counts steps, by its name.
    pub(super) fn is_a_period(&self) -> bool {
        self.kind == KeywordKind::Count && PERIODS.iter().any(|word| self.name.contains(word))
    }

    pub(super) fn role(&self) -> Role {
        let name = self.name.to_ascii_lowercase();
        let mentions = |words: &[&str]| words.iter().any(|word| name.contains(word));
        match (self.kind, &name[..]) {
            _ if mentions(&MODES) => Role::Mode,
            _ if mentions(&STORAGE) => Role::Storage,
            (KeywordKind::Switch, "maximize") => Role::Maximize,
            (KeywordKind::Switch, _) if mentions(&["foreach", "fused"]) => Role::Path,
            (KeywordKind::Number, "lr") => Role::Rate,
            (KeywordKind::Number, "weight_decay" | "wd") => Role::Decay,
            (KeywordKind::Number, "momentum" | "beta1" | "b1" | "dampening")
                if self.number() < 1.0 =>
            {
                Role::Momentum
            }
            (KeywordKind::Number, _) if name.split('_').any(|word| word.starts_with("eps")) => {
                Role::Guard
            }
            _ => Role::Other,
        }
    }

    /// Its own value, with `None` as 0.
    pub(super) fn number(&self) -> f64 {
        self.value.map_or(0.0, Setting::number)
    }

    /// What users would set it to instead, the most usual first.
    pub(super) fn usual_values(&self) -> Vec<Setting> {
        let own = self.number();
        let numbers = match (self.kind, self.role()) {
            (_, Role::Mode) => Vec::new(),
            (KeywordKind::Switch, _) => return vec![Setting::Switch(own == 0.0)],
            (KeywordKind::Choice, _) => {
                return self
                    .choices
                    .iter()
                    .copied()
                    .filter(|&word| Some(word) != self.value)
                    .collect();
            }
            (KeywordKind::Count, _) if self.value.is_none() => Vec::new(),
            (KeywordKind::Count, _) => return vec![Setting::Count(if own > 1.0 { 1 } else { 3 })],
            (_, Role::Rate) if self.value.is_some() => vec![own / 10.0, 0.0],
            (_, Role::Decay) => vec![if own == 0.1 { 0.01 } else { 0.1 }, 0.0],
            (_, Role::Momentum) => vec![if own == 0.5 { 0.9 } else { 0.5 }, 0.0],
            _ if self.value.is_none() => Vec::new(),
            (_, Role::Guard) => vec![(1_000.0 * own).clamp(1e-6, 1e-3)],
            _ if own == 0.0 => vec![0.1],
            _ if own.is_infinite() => vec![own.signum()],
            _ if (0.5..1.0).contains(&own) => vec![0.95 * own],
            _ => vec![own / 2.0],
        };
        let others =
            numbers.into_iter().map(|number| rounded(number, 3)).filter(|&number| number != own);
        others.map(Setting::Number).collect()
    }
}

impl Interface {
    /// The options that the constructor takes.
    pub(super) fn keywords(&self) -> impl Iterator<Item = &Keyword> {
        self.options.iter().filter(|option| option.in_constructor)
    }

    pub(super) fn with_role(&self, role: Role) -> impl Iterator<Item = &Keyword> {
        self.keywords().filter(move |option| option.role() == role)
    }

    /// Whether a user may get these values without asking: on a GPU, torch takes `foreach=None` for true.
    pub(super) fn are_own(&self, values: &Options) -> bool {
        values.keys().all(|name| {
            let is_left_open = self.option(name).is_some_and(|option| option.value.is_none());
            name == "foreach" && is_left_open
        })
    }

    /// Switches on momentum and decay where they are off, since other options act through them.
    pub(super) fn momentum_and_decay(&self) -> Options {
        let off = self.keywords().filter(|option| {
            matches!(option.role(), Role::Momentum | Role::Decay)
                && option.number() == 0.0
                && option.name != "dampening"
        });
        off.filter_map(|option| Some((option.name.clone(), *option.usual_values().first()?)))
            .collect()
    }

    /// Each option at each usual value, and each switch also beside momentum and decay.
    pub(super) fn variants(&self) -> Vec<Options> {
        let (mut variants, on) = (Vec::new(), self.momentum_and_decay());
        for option in self.keywords().filter(|option| option.role() != Role::Path) {
            for value in option.usual_values() {
                let alone = Options::from([(option.name.clone(), value)]);
                let is_gated = option.kind == KeywordKind::Switch || option.name == "dampening";
                let beside = (is_gated && !on.is_empty())
                    .then(|| on.clone().into_iter().chain(alone.clone()).collect());
                variants.extend([alone].into_iter().chain(beside));
            }
        }
        variants
    }
}
