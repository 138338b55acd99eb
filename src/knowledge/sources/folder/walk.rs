//! Which files a folder shows: none that is hidden or ignored, and none from outside by way of a link.

use std::io;
use std::path::{Path, PathBuf};

use crate::knowledge::path;

#[derive(Clone)]
pub struct Root(PathBuf);

impl Root {
    /// The folder may be a link that is moved to each new release, so it is resolved for each use.
    pub fn resolve(folder: &Path) -> io::Result<Self> {
        folder.canonicalize().map(Self)
    }

    /// The paths of its files, with `None` for a part that could not be listed.
    pub fn files(&self) -> impl Iterator<Item = Option<String>> {
        self.walk(|_| true).filter_map(|entry| match entry {
            Ok(entry) => entry.file_type()?.is_file().then(|| self.path_of(entry.path()))?.map(Some),
            // A link that leads nowhere, or in a circle, hides no page.
            Err(error) => error.io_error().filter(|cause| cause.kind() != io::ErrorKind::NotFound).map(|_| None),
        })
    }

    /// Where the file really is. If `is_listed`, a walk has come to it before.
    pub fn locate(&self, path: &str, is_listed: bool) -> Option<PathBuf> {
        let named = self.0.join(path.trim_start_matches('/'));
        let real = named.canonicalize().ok()?;
        (real.is_file() && self.shows(&real) && (is_listed || self.reaches(&named))).then_some(real)
    }

    fn path_of(&self, file: &Path) -> Option<String> {
        path::clean(file.strip_prefix(&self.0).ok()?.to_str()?)
    }

    /// The hidden files and folders on the way to it, or `None` if it lies outside.
    fn hidden_places<'p>(&self, real: &'p Path) -> Option<Vec<&'p Path>> {
        let inside = real.ancestors().take(real.strip_prefix(&self.0).ok()?.components().count());
        Some(
            inside
                .filter(|place| place.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")))
                .collect(),
        )
    }

    fn shows(&self, real: &Path) -> bool {
        // Kubernetes keeps a volume's files in a hidden folder that `..data` leads to, and links to them.
        let is_volume =
            |folder: &&Path| folder.with_file_name("..data").canonicalize().is_ok_and(|data| data == *folder);
        self.hidden_places(real).is_some_and(|hidden| hidden.iter().all(is_volume))
    }

    /// The folder's own `.gitignore` files count. Those above it do not, as built docs are often ignored as a whole.
    fn walk(&self, is_wanted: impl Fn(&Path) -> bool + Send + Sync + 'static) -> ignore::Walk {
        let (mut walk, root) = (ignore::WalkBuilder::new(&self.0), self.clone());
        walk.standard_filters(false).hidden(true).git_ignore(true).require_git(false).follow_links(true);
        let may_enter = move |entry: &ignore::DirEntry| {
            entry.file_name() != "node_modules"
                && is_wanted(entry.path())
                && (!entry.path_is_symlink() || root.may_follow(entry.path(), entry.depth()))
        };
        walk.filter_entry(may_enter).build()
    }

    /// Other links to folders than a volume's own are followed at the top only, so that they cannot multiply the files.
    fn may_follow(&self, link: &Path, depth: usize) -> bool {
        link.canonicalize().is_ok_and(|real| {
            let is_volumes_own = link.file_name() == real.file_name()
                && self.hidden_places(&real).is_some_and(|hidden| !hidden.is_empty());
            real != self.0
                && self.shows(&real)
                && (is_volumes_own || (depth == 1 || real.is_file()) && self.reaches(&real))
        })
    }

    /// Whether a walk would come to it. This one visits only the folders on the way.
    fn reaches(&self, place: &Path) -> bool {
        let goal = place.to_owned();
        self.walk(move |path| goal.starts_with(path)).flatten().any(|entry| entry.path() == place)
    }
}
