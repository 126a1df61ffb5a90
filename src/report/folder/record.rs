//! The hidden file that lists what we wrote in a folder. It has a checksum of each file, since a
//! user may later put one of their own under the same name.

use std::path::{Component, Path, PathBuf};

use itertools::Itertools;

use super::{Folder, FolderKind};
use crate::files;

const HEADING: &str = "# optgauntlet may replace these files while they are unchanged.";

fn path(kind: FolderKind, folder: &Path) -> PathBuf {
    folder.join(format!(".optgauntlet-{kind}"))
}

/// FNV-1a. It skips carriage returns, which git may add.
fn checksum(contents: &[u8]) -> String {
    let mix = |sum: u64, &byte: &u8| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let sum = contents.iter().filter(|&&byte| byte != b'\r').fold(0xcbf2_9ce4_8422_2325, mix);
    format!("{sum:016x}")
}

pub(super) fn of(folder: &Folder) -> (PathBuf, Vec<u8>) {
    let lines =
        folder.files.iter().map(|(name, contents)| format!("{} {name}\n", checksum(contents)));
    (path(folder.kind, &folder.path), format!("{HEADING}\n{}", lines.format("")).into_bytes())
}

/// The listed files that are unchanged. None if there is no record.
pub(super) fn read(kind: FolderKind, folder: &Path) -> Option<Vec<String>> {
    let text = files::read_text(&path(kind, folder)).ok()?;
    let unchanged = |line: &str| {
        let (sum, name) = line.split_once(' ')?;
        let is_within =
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let file = Some(folder.join(name)).filter(|file| is_within && file.is_file())?;
        (checksum(&std::fs::read(file).ok()?) == sum).then(|| name.to_owned())
    };
    Some(text.lines().filter_map(unchanged).collect())
}
