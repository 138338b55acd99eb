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

    /// Kubernetes keeps a volume's files in a folder whose name starts with two dots, and links to them.
    fn is_in_volume(&self, real: &Path) -> bool {
        self.path_of(real).is_some_and(|path| path.starts_with("/.."))
    }

    fn shows(&self, real: &Path) -> bool {
        let hidden_names = self.path_of(real).map(|path| path.matches("/.").count());
        hidden_names == Some(usize::from(self.is_in_volume(real)))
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

    /// Links to folders are followed at the top only, so that they cannot multiply the files.
    fn may_follow(&self, link: &Path, depth: usize) -> bool {
        link.canonicalize().is_ok_and(|real| {
            real != self.0
                && self.shows(&real)
                && (depth == 1 || real.is_file())
                && (self.is_in_volume(&real) || self.reaches(&real))
        })
    }

    /// Whether a walk would come to it. This one visits only the folders on the way.
    fn reaches(&self, place: &Path) -> bool {
        let goal = place.to_owned();
        self.walk(move |path| goal.starts_with(path)).flatten().any(|entry| entry.path() == place)
    }
}
