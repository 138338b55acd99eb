//! The pages of crawled sites, from which any replica can build its index.

use std::collections::HashSet;

use async_trait::async_trait;
use sqlx::AssertSqlSafe;

use super::{LazyStore, Result, Store, now, number_list};
use crate::document::Document;
use crate::knowledge::{Archive, Edition, Lease, SiteLimits};
use crate::util::dates::DAY_MS;

/// A site that no replica has used for this long is erased, as its index is.
const KEPT_MILLISECONDS: i64 = 7 * DAY_MS;
/// A use is written down only if the last is older than this.
const USE_LAG_MILLISECONDS: i64 = 3_600_000;
const ERASE_BATCH: usize = 500;

type Outcome<T> = std::result::Result<T, String>;

#[async_trait]
impl Archive for LazyStore {
    async fn edition(&self, site: &str) -> Outcome<Option<Edition>> {
        self.with(|store| store.site_edition(site)).await
    }

    async fn manifest(&self, site: &str) -> Outcome<Option<Vec<u8>>> {
        let select = sqlx::query_scalar("SELECT manifest FROM fx_sites WHERE id = $1 AND edition IS NOT NULL");
        self.with(|store| async { Ok(select.bind(site).fetch_optional(&store.readers).await?) }).await
    }

    async fn page(&self, site: &str, key: u64) -> Outcome<Option<Document>> {
        let select = sqlx::query_scalar("SELECT document FROM fx_site_pages WHERE site = $1 AND page_key = $2");
        let select = select.bind(site).bind(key.cast_signed());
        let json: Option<Vec<u8>> =
            self.with(|store| async { Ok(select.fetch_optional(&store.readers).await?) }).await?;
        Ok(json.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    async fn lease(&self, site: &str) -> Outcome<Option<Lease>> {
        self.with(|store| store.work_lease(site)).await
    }

    async fn begin(&self, site: &str, limits: Option<SiteLimits>) -> Outcome<HashSet<u64>> {
        self.with(|store| store.begin_crawl(site, limits)).await
    }

    async fn save_page(&self, site: &str, key: u64, document: Vec<u8>) -> Outcome<()> {
        // The site may have given way to others meanwhile.
        let insert = "INSERT INTO fx_site_pages (site, page_key, bytes, document) SELECT id, $2, $3, $4 FROM fx_sites
                      WHERE id = $1 ON CONFLICT (site, page_key) DO UPDATE SET document = excluded.document";
        let insert = sqlx::query(insert).bind(site).bind(key.cast_signed()).bind(document.len() as i64).bind(document);
        self.with(|store| store.execute(insert)).await.map(drop)
    }

    async fn publish(
        &self,
        site: &str,
        edition: Edition,
        manifest: Vec<u8>,
        kept: Option<HashSet<u64>>,
    ) -> Outcome<()> {
        self.with(|store| store.publish_site(site, edition, manifest, kept)).await
    }
}

impl Store {
    async fn site_edition(&self, site: &str) -> Result<Option<Edition>> {
        let sql = "SELECT edition, crawled_at, used_at FROM fx_sites WHERE id = $1 AND edition IS NOT NULL";
        let row: Option<(i64, Option<i64>, i64)> = sqlx::query_as(sql).bind(site).fetch_optional(&self.readers).await?;
        let Some((id, crawled_at, used_at)) = row else { return Ok(None) };
        if used_at < now() - USE_LAG_MILLISECONDS {
            // A database that is full can still be followed.
            let _ = self
                .execute(sqlx::query("UPDATE fx_sites SET used_at = $2 WHERE id = $1").bind(site).bind(now()))
                .await;
        }
        Ok(Some(Edition { id, crawled_at }))
    }

    async fn begin_crawl(&self, site: &str, limits: Option<SiteLimits>) -> Result<HashSet<u64>> {
        let note = "INSERT INTO fx_sites (id, is_callers, used_at) VALUES ($1, $2, $3) ON CONFLICT (id)
                    DO UPDATE SET used_at = excluded.used_at, is_callers = fx_sites.is_callers * excluded.is_callers";
        self.execute(sqlx::query(note).bind(site).bind(i64::from(limits.is_some())).bind(now())).await?;
        if let Some(limits) = limits {
            let others = "SELECT id, bytes FROM fx_sites WHERE is_callers = 1 AND id <> $1 ORDER BY used_at DESC";
            let others: Vec<(String, i64)> = sqlx::query_as(others).bind(site).fetch_all(&self.readers).await?;
            let mut total = 0;
            for (count, (other, bytes)) in (2..).zip(others) {
                total += bytes.unsigned_abs();
                if count > limits.count || total > limits.bytes {
                    self.execute(sqlx::query("DELETE FROM fx_sites WHERE id = $1").bind(other)).await?;
                }
            }
        }
        self.page_keys(site).await
    }

    async fn page_keys(&self, site: &str) -> Result<HashSet<u64>> {
        let select = sqlx::query_scalar("SELECT page_key FROM fx_site_pages WHERE site = $1").bind(site);
        Ok(select.fetch_all(&self.readers).await?.into_iter().map(i64::cast_unsigned).collect())
    }

    async fn publish_site(
        &self,
        site: &str,
        edition: Edition,
        manifest: Vec<u8>,
        kept: Option<HashSet<u64>>,
    ) -> Result<()> {
        let publish = "UPDATE fx_sites SET edition = $2, crawled_at = $3, manifest = $4,
                       bytes = (SELECT COALESCE(SUM(bytes), 0) FROM fx_site_pages WHERE site = $1) WHERE id = $1";
        self.execute(sqlx::query(publish).bind(site).bind(edition.id).bind(edition.crawled_at).bind(manifest)).await?;
        let Some(kept) = kept else { return Ok(()) };
        let unused = Vec::from_iter(self.page_keys(site).await?.difference(&kept).copied());
        for keys in unused.chunks(ERASE_BATCH) {
            let erase = format!("DELETE FROM fx_site_pages WHERE site = $1 AND page_key IN ({})", number_list(keys));
            self.execute(sqlx::query(AssertSqlSafe(erase)).persistent(false).bind(site)).await?;
        }
        Ok(())
    }

    pub(super) async fn forget_unused_sites(&self) -> Result<()> {
        let erase = sqlx::query("DELETE FROM fx_sites WHERE used_at < $1").bind(now() - KEPT_MILLISECONDS);
        if self.execute(erase).await? > 0 {
            self.truncate_wal().await;
        }
        Ok(())
    }
}
