//! Which URLs are a site's pages, and the path that each has.

use texting_robots::Robot;
use url::Url;

use crate::knowledge::path;
use crate::knowledge::sources::is_same_site;

const PAGE_ENDINGS: &[&str] = &["html", "htm", "php", "aspx", "md", "txt", "xml"];
/// A link to one of these is not followed.
const DOWNLOAD_ENDINGS: &str = "7z apk avif bz2 deb dmg epub exe gif gz ico inv iso jar jpeg jpg mov mp3 mp4 msi pkg png rpm svg \
    tar tgz ttf wasm webm webp whl woff woff2 xz zip";
/// A link to one of these leads to a page only if it is served as one, as `/node.js` can be.
const ASSET_ENDINGS: &str = "atom c cpp css h ipynb js json map py rs rss rst sh toml ts txt xml yaml yml";

pub struct Bounds {
    pub root: Url,
    /// The root's own page, which may have no slash at its end.
    pub home: Option<Url>,
    pub robots: Option<Robot>,
    /// Its one page is a script that shows the Markdown files beside it.
    pub is_markdown_viewer: bool,
}

impl Bounds {
    pub fn url(&self, path: &str) -> Url {
        let (file, query) = path.split_once('?').map_or((path, None), |(file, query)| (file, Some(query)));
        let mut url = self.home.clone().filter(|_| file == "/").unwrap_or_else(|| path::url(&self.root, file));
        url.set_query(query);
        url.set_fragment(None);
        url
    }

    /// The path of a URL that the crawl may visit, with its query.
    pub fn path_of(&self, url: &Url) -> Option<String> {
        let whole = path::decode(url.path()).filter(|whole| is_same_site(url, &self.root) && !whole.contains('?'))?;
        let path = path::with_query(path::below(&whole, &path::decode(self.root.path())?)?, url.query())?;
        self.robots.as_ref().is_none_or(|robots| robots.allowed(url.as_str())).then_some(path)
    }

    /// The same, if the link is worth following.
    pub fn page_path(&self, link: &Url) -> Option<String> {
        self.path_of(link).filter(|path| !ends_in(path, DOWNLOAD_ENDINGS) && !path.contains("/_sources/"))
    }

    /// The files that a viewer may show for a link in the page at `from`. Most viewers start each link at their root.
    pub fn viewed_paths(&self, from: &str, link: &Url) -> Vec<String> {
        let Some(whole) = path::decode(link.path()).filter(|_| is_same_site(link, &self.root)) else {
            return Vec::new();
        };
        let route = link.fragment().filter(|route| route.starts_with('/')).and_then(path::of_link);
        let as_written =
            route.or_else(|| self.page_path(link)).map_or(whole, |path| path::without_query(&path).to_owned());
        let folder = from.rsplit_once('/').map_or("", |(folder, _)| folder);
        let from_root = path::below(&as_written, folder).map(str::to_owned);
        let file = |path: String| match path::extension(&path) {
            _ if path.ends_with('/') => Some(path + "README.md"),
            None => Some(path + ".md"),
            Some(ending) => (ending == "md").then_some(path),
        };
        from_root.into_iter().chain([as_written]).filter_map(file).collect()
    }
}

fn ends_in(path: &str, endings: &str) -> bool {
    // `System.IO.Zip` is a name, and no file's ending is written so.
    let ending = path::without_query(path).rsplit_once('.').map_or("", |(_, ending)| ending);
    endings.split_whitespace().any(|known| known == ending || known.to_uppercase() == ending)
}

pub fn looks_like_asset(path: &str) -> bool {
    ends_in(path, ASSET_ENDINGS)
}

/// The folder that the crawl stays in: where `start` landed, less a final name. `links` are those of that page.
pub fn root_of(start: &Url, landing: &Url, links: &[Url]) -> Url {
    let is_below = |url: &Url, folder: &Url| {
        url.origin() == folder.origin() && path::below(url.path(), folder.path()).is_some_and(|rest| rest != "/")
    };
    let is_file = |url: &Url| path::extension(url.path()).is_some_and(|ending| PAGE_ENDINGS.contains(&ending.as_str()));
    let parent_of = |url: &Url| url.join("./").unwrap_or_else(|_| url.clone());
    let (parent, asked) = (parent_of(landing), if is_file(start) { parent_of(start) } else { path::url(start, "/") });
    // `/docs/intro` is a page, not a folder, if it links to its neighbours and to nothing below itself.
    let has_neighbours = parent.path() != "/"
        && links.iter().any(|link| is_below(link, &parent) && path::below(link.path(), landing.path()).is_none());
    let is_page = is_below(landing, start) || has_neighbours && !links.iter().any(|link| is_below(link, landing));
    // Sent on to its first chapter, a reader finds links to all the others. Sent to one version, to few others.
    let count_below = |folder: &Url| {
        links
            .iter()
            .filter(|link| is_below(link, folder) && path::bare(link.path()) != path::bare(landing.path()))
            .count()
    };
    let is_one_chapter = is_below(landing, &asked) && count_below(&asked) > 2 * count_below(&parent);
    let mut root = match is_file(landing) || landing.path().ends_with('/') {
        _ if is_one_chapter => asked,
        true => parent,
        false if is_below(landing, start) && start.path() != "/" => asked,
        false if is_page => parent,
        false => path::url(landing, "/"),
    };
    root.set_query(None);
    root.set_fragment(None);
    root
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_crawl_stays_where_its_url_landed() {
        let url = |path: &str| Url::parse(&format!("https://a.test{path}")).unwrap();
        let cases: [(_, _, &[&str], _); 9] = [
            ("/3.11", "/3.11", &[], "/3.11/"),
            ("/", "/en/latest/", &["/en/latest/a", "/en/latest/b", "/en/v1/"], "/en/latest/"),
            ("/docs", "/docs/intro", &[], "/docs/"),
            ("/a/index.html", "/a/index.html?x", &[], "/a/"),
            ("/docs/intro", "/docs/intro", &["/docs/keys"], "/docs/"),
            ("/docs/intro", "/docs/intro", &["/docs/keys", "/docs/intro/a"], "/docs/intro/"),
            ("/docs", "/docs/start/intro", &[], "/docs/"),
            ("/docs/", "/docs/start/", &["/docs/keys/", "/docs/api/"], "/docs/"),
            ("/index.html", "/start/a.html", &["/start/b.html", "/keys/a.html", "/api/a.html"], "/"),
        ];
        for (start, landing, links, root) in cases {
            let links: Vec<_> = links.iter().map(|link| url(link)).collect();
            assert_eq!(root_of(&url(start), &url(landing), &links), url(root), "{start} to {landing}");
        }
    }
}
