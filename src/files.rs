//! Reading users' text files, and writing ours so that none is ever left half-written.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use tempfile::{NamedTempFile, TempPath};

use crate::error::ensure;
use crate::{Error, Result, json, limits};

pub(crate) fn read_text(path: &Path) -> Result<String> {
    read_text_within(path, &limits::FILE_BYTES)
}

pub(crate) fn read_text_within(path: &Path, limit: &limits::Limit) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit.most as u64 + 1).read_to_end(&mut bytes))
        .map_err(|source| Error::file("read", path, source))?;
    limit.check(bytes.len()).map_err(|error| error.within(path.display()))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "{} is not UTF-8 text; save it as UTF-8", path.display());
    Ok(text.into_owned())
}

/// The `.json` files in a folder, by name.
pub(crate) fn json_files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)
        .and_then(|entries| entries.map_ok(|entry| entry.path()).collect::<Result<Vec<_>, _>>());
    let mut paths = entries.map_err(|source| Error::file("read", folder, source))?;
    paths.retain(|path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json")));
    paths.sort();
    Ok(paths)
}

/// Replaces `path` in one step, making its folder if need be.
pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    replace(&[(path.to_owned(), contents)], &[])
}

/// The file that a symbolic link leads to, which need not exist yet.
fn target_of(path: &Path) -> Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(folder_of(link).join(link.read_link().ok()?));
    let last = std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS).last();
    last.filter(|last| !last.is_symlink()).ok_or_else(|| {
        Error::Invalid(format!("cannot write {}: its links go round in a circle", path.display()))
    })
}

/// Writes the `new` files and removes the `stale` ones, or else changes none of them. A symbolic
/// link among the new ones is kept, and its target is written.
pub(crate) fn replace(new: &[(PathBuf, impl AsRef<[u8]>)], stale: &[PathBuf]) -> Result<()> {
    let mut changes = stale.iter().map(|path| (path, None)).collect_vec();
    let targets: Vec<PathBuf> = new.iter().map(|(path, _)| target_of(path)).try_collect()?;
    for (path, (_, contents)) in targets.iter().zip(new) {
        check_plain(path)?;
        check_not_later(path)?;
        let mut draft = draft_in(folder_of(path))?;
        let written = draft.write_all(contents.as_ref()).and_then(|()| draft.as_file().sync_all());
        written.map_err(|source| Error::file("write", path, source))?;
        changes.push((path, Some(draft.into_temp_path())));
    }

    // Only renames are left, which need no room on the disk. The last needs no way back.
    let (mut done, last): (Vec<(&PathBuf, Option<TempPath>)>, _) = (Vec::new(), changes.len());
    let outcome = changes.into_iter().zip(1..).try_for_each(|((path, draft), number)| {
        let failed = |source| Error::file("replace", path, source);
        if number < last || draft.is_none() {
            let aside = path
                .exists()
                .then(|| draft_in(folder_of(path)))
                .transpose()?
                .map(NamedTempFile::into_temp_path);
            aside.iter().try_for_each(|aside| fs::rename(path, aside)).map_err(failed)?;
            done.push((path, aside));
        }
        draft.map_or(Ok(()), |draft| draft.persist(path).map_err(|failure| failed(failure.error)))
    });
    for (path, aside) in done.into_iter().rev().filter(|_| outcome.is_err()) {
        match aside {
            // If even this fails, the old file stays under its temporary name.
            Some(aside) => {
                aside.persist(path).or_else(|failure| failure.path.keep().map(drop)).ok()
            }
            None => fs::remove_file(path).ok(),
        };
    }
    outcome
}

/// Refuses to replace what a later release wrote.
fn check_not_later(path: &Path) -> Result<()> {
    let text = read_text_within(path, &limits::CERTIFICATE_BYTES).unwrap_or_default();
    match json::format_of(&text) {
        Ok(format @ 2..) if text.trim_start().starts_with('{') => check_format("file", format)
            .map_err(|error| error.within(format!("{} is left as it is", path.display()))),
        _ => Ok(()),
    }
}

/// Fails now, before any long work, if files could not be written in `folder` afterwards.
pub(crate) fn check_folder(folder: &Path) -> Result<()> {
    draft_in(folder).map(drop)
}

/// Fails now, before any long work, if `path` could not be written afterwards.
pub(crate) fn check_file(path: &Path) -> Result<()> {
    check_place(path)?;
    check_not_later(path)
}

/// The same, without opening the file.
pub(crate) fn check_place(path: &Path) -> Result<()> {
    check_plain(path)?;
    check_folder(folder_of(&target_of(path)?))
}

fn check_plain(path: &Path) -> Result<()> {
    ensure!(
        !path.exists() || path.is_file(),
        "cannot write {}: it is not a plain file; give a file's name",
        path.display()
    );
    Ok(())
}

/// [`check_file`], for a picture.
pub(crate) fn check_svg(path: &Path) -> Result<()> {
    ensure!(
        path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("svg")),
        "the picture is SVG, so give a name that ends in .svg, not {}",
        path.display()
    );
    check_file(path)
}

/// A setup's name with nothing that a file system or a shell would mind.
pub(crate) fn safe_name(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && !"._=-".contains(c));
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let kept: String = joined.trim_matches(['.', '-']).chars().take(80).collect();
    if kept.is_empty() { "optimizer".to_owned() } else { kept }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn draft_in(folder: &Path) -> Result<NamedTempFile> {
    // Opened by us, as tempfile's own files are readable by their owner alone.
    fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().make_in(folder, |path| File::create_new(path)))
        .map_err(|source| Error::file("write in", folder, source))
}

/// Refuses a file from a later release. Every kind of file is at format 1.
pub(crate) fn check_format(kind: &str, format: u32) -> Result<()> {
    ensure!(
        format == 1,
        "this {kind} has format {format}, and this release reads format 1; a newer optgauntlet may read it"
    );
    Ok(())
}

/// Where a byte of `text` lies, as "line 7".
pub(crate) fn line_at(text: &str, offset: usize) -> String {
    format!("line {}", text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1)
}

pub(crate) fn toml_error(text: &str, error: &toml::de::Error) -> Error {
    let place = line_at(text, error.span().unwrap_or_default().start);
    Error::Invalid(error.message().to_owned()).within(place)
}
