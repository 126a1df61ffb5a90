//! A scenario in plain words.

use itertools::Itertools;

use super::features::Feature;
use super::playback::{During, Stop};
use super::scenario::{Gradient, Link, Pattern, Scenario, Tensor};
use crate::error::BreakdownKind;
use crate::numeric::text::{counted, exact};
use crate::optimizer::{Event, Options};

pub(super) fn values(values: &Options) -> String {
    values.iter().map(|(name, value)| format!("{name}={value}")).join(", ")
}

fn tensor(tensor: &Tensor) -> String {
    let layout = if tensor.strided { "non-contiguous " } else { "" };
    let start = if tensor.start == 0.0 { " of zeros" } else { "" };
    let name = tensor.name.as_ref().map_or(String::new(), |name| format!(" called {name}"));
    let shape = match tensor.shape[..] {
        [] => format!("a scalar{}", if tensor.start == 0.0 { " at 0" } else { "" }),
        [length] => format!("a length-{length} vector{start}"),
        _ => format!("a {layout}{} tensor{start}", tensor.shape.iter().format("×")),
    };
    shape + &name + if tensor.narrow { " in bfloat16" } else { "" }
}

fn gradient(gradient: &Gradient) -> String {
    let kind = match gradient.pattern {
        Pattern::Absent => return "no gradient".to_owned(),
        Pattern::Zero => return "zero gradients".to_owned(),
        Pattern::Noise => "random gradients",
        Pattern::Constant => "a constant gradient",
        Pattern::ZeroRows => "gradients with zero rows",
        Pattern::RankOne => "rank-one gradients",
        Pattern::RareRows => "gradients in rare rows",
        Pattern::MixedScales => "gradients of mixed scales",
        Pattern::Bowl => "a quadratic bowl",
    };
    match gradient.scale.abs() {
        1.0 => kind.to_owned(),
        size => format!("{kind} of size {}", exact(size)),
    }
}

fn link(link: &Link) -> String {
    let events = link.events.iter().map(|event| match event {
        Event::Checkpoint => "a checkpoint and ".to_owned(),
        Event::Set { name, value } => format!("{name} set to {value} and "),
        Event::AddGroup => "the last group added and ".to_owned(),
        Event::ScaleRate { factor } => format!("the rate times {factor} and "),
    });
    let gradients = match link.gradients.iter().all_equal_value() {
        Ok(same) => gradient(same),
        Err(_) => (1..)
            .zip(&link.gradients)
            .map(|(number, each)| format!("{} for parameter {number}", gradient(each)))
            .join(" and "),
    };
    format!("{}{} of {gradients}", events.format(""), counted(link.steps, "step"))
}

impl Scenario {
    /// What is done, as the opening of a sentence.
    pub fn words(&self) -> String {
        let tensors = match self.tensors.len() {
            ..=3 => self.tensors.iter().map(tensor).join(" and "),
            count if self.tensors.iter().any(|own| own.narrow) => {
                format!("{} with bfloat16 among them", counted(count, "tensor"))
            }
            count => counted(count, "tensor"),
        };
        let own_values = (1..).zip(&self.groups).filter(|(_, group)| !group.is_empty());
        let own_values =
            own_values.map(|(number, group)| format!(" (group {number} has {})", values(group)));
        let groups = match self.groups.len() {
            0 => String::new(),
            count => format!(" in {}{}", counted(count, "group"), own_values.format("")),
        };
        let links = match self.links.len() {
            ..=3 => self.links.iter().map(link).join(", then "),
            _ => format!("{} of changing gradients", counted(self.steps(), "step")),
        };
        let ways = [
            (!self.values.is_empty()).then(|| values(&self.values)),
            self.reuse_grad.then(|| "each gradient written into the last one's memory".to_owned()),
            self.eager.then(|| "no jit".to_owned()),
            self.generator.then(|| "a generator, such as model.parameters()".to_owned()),
            self.practice.map(|practice| practice.words().to_owned()),
            (!self.resumed_with.is_empty()).then(|| {
                format!(
                    "the optimizer that loads the checkpoint built with {}",
                    values(&self.resumed_with)
                )
            }),
        ];
        let ways = ways.into_iter().flatten().map(|way| format!(", with {way}")).join("");
        format!("On {tensors}{groups}{ways}, given {}", links)
    }

    /// Names a tensor where there are several.
    pub fn tensor_words(&self, tensor: usize) -> String {
        if self.tensors.len() == 1 {
            "the parameter".to_owned()
        } else {
            format!("parameter {}", tensor + 1)
        }
    }
}

impl Feature {
    /// What an optimizer refuses.
    pub fn words(&self) -> String {
        match self {
            Self::Value(name, value) => format!("{name}={value}"),
            Self::GroupValue(name) => format!("a group's own {name}"),
            Self::Shape(class) => format!("{class} tensors"),
            Self::Generator => "a generator of parameters".to_owned(),
            other => other.to_string().replace('-', " "),
        }
    }
}

impl Stop {
    pub fn words(&self) -> String {
        let when = match self.during {
            During::Build => "in its constructor".to_owned(),
            During::Checkpoint => "in the checkpoint".to_owned(),
            During::Event => format!("before step {}", self.step),
            During::Step => format!("at step {}", self.step),
        };
        let message = self.first_line();
        let place =
            self.cause.place.as_ref().map_or(String::new(), |place| format!(" (at {place})"));
        match self.cause.kind {
            BreakdownKind::Raised => format!("{when} it raises {message}{place}"),
            BreakdownKind::Hung => format!("{when} it hangs{place}"),
            BreakdownKind::Died => format!("{when} it ends the program ({message})"),
        }
    }

    pub fn first_line(&self) -> String {
        let line = self.cause.message.lines().next().unwrap_or_default();
        // torch puts some words in bold.
        let line = line.replace("\x1b[1m", "").replace("\x1b[0m", "");
        let start = &line[..line.floor_char_boundary(200)];
        let end = start.rfind(". ").filter(|_| start != line).unwrap_or(start.len());
        start[..end].trim_end_matches(['.', ' ']).to_owned()
    }

    /// Messages quote shapes and values, which shrinking changes.
    pub fn signature(&self) -> String {
        match self.cause.kind {
            BreakdownKind::Raised => format!(
                "{} {}",
                self.cause.message.split(':').next().unwrap_or_default(),
                self.cause.place.as_deref().unwrap_or_default()
            ),
            BreakdownKind::Hung | BreakdownKind::Died => self.cause.kind.to_string(),
        }
    }
}
