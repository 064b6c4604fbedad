//! Keeping outputs off the inputs, and off each other.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use super::listing::Listing;
use super::output::final_path;
use super::source::identity;
use crate::connect::{Error, FileAccess, Location, Shelf};

/// Refuses an output that would replace an input, would be read as one by the next run, or is the
/// same file as another output. Links are seen through. Also refuses two inputs from `-`.
pub fn check_outputs<'a>(
    inputs: impl IntoIterator<Item = &'a Location>,
    outputs: impl IntoIterator<Item = &'a Location>,
) -> Result<(), Error> {
    let (mut read, mut listings) = (HashSet::new(), Vec::new());
    let mut standard_is_taken = false;
    let (inputs, outputs) = (Vec::from_iter(inputs), Vec::from_iter(outputs));
    let shelf = |it: &Location| {
        Shelf::new(it, &FileAccess::Anywhere).ok().filter(|_| it.is_file() || it.is_store())
    };
    for output in
        outputs.iter().filter(|it| it.is_store() || it.is_many()).filter_map(|it| shelf(it))
    {
        inputs.iter().filter_map(|it| shelf(it)).try_for_each(|input| input.keep_out(&output))?;
    }
    for input in inputs {
        if input.is_standard() {
            if std::mem::replace(&mut standard_is_taken, true) {
                return Err(Error::new("standard input", "only one input can read it"));
            }
            let redirected = io::stdin().as_fd().try_clone_to_owned().map(File::from);
            read.extend(redirected.and_then(|file| file.metadata()).map(|own| identity(&own)));
        } else if input.is_file() {
            let listing = Listing::of(input)?;
            read.extend(listing.present()?.iter().flat_map(fs::metadata).map(|own| identity(&own)));
            listings.push((input, listing));
        }
    }
    let (mut written, mut paths) = (HashSet::new(), HashSet::new());
    for output in outputs.into_iter().filter(|output| output.is_file()) {
        let refuse = |cause: &str| Err(Error::new(output.path().display(), cause));
        let path = final_path(&output.path());
        let existing = fs::metadata(path.as_ref().unwrap_or(&output.path())).ok();
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            continue;
        }
        let existing = existing.as_ref().map(identity);
        if existing.is_some_and(|file| read.contains(&file)) {
            return refuse("this output would replace an input; write it somewhere else");
        }
        let Some(path) = path else { continue };
        if let Some((input, _)) = listings.iter().find(|(_, listing)| lists(listing, &path)) {
            let input = input.path();
            let cause = format!("this output would become part of the input {}", input.display());
            return refuse(&format!("{cause}; write it somewhere else"));
        }
        if !paths.insert(path) || existing.is_some_and(|file| !written.insert(file)) {
            return refuse("two outputs would be written to this file");
        }
    }
    Ok(())
}

fn lists(listing: &Listing, path: &Path) -> bool {
    let root = listing.folder().canonicalize();
    root.is_ok_and(|root| path.strip_prefix(root).is_ok_and(|below| listing.covers(below)))
}
