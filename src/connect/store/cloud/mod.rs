//! S3 and Azure Blob Storage, through `object_store`.

mod account;
mod transport;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::time::SystemTime;

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::path::Path;
use object_store::{Attribute, Attributes, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};
use object_store::{MultipartUpload, PutMode, PutMultipartOptions, PutOptions};
use parking_lot::Mutex;
use tokio::runtime::Runtime;

pub use self::account::{check, connect};
use super::{Entry, Store, changed, side_by_side};
use crate::connect::Url;

/// A larger file is uploaded in parts of this size, or in 10,000 parts.
const PART_BYTES: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;

pub struct Bucket {
    store: Box<dyn ObjectStore>,
    url: Url,
}

impl Bucket {
    /// Waits for a request. Its error says what the service did, and holds no address or secret.
    fn wait<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
        use object_store::Error::*;
        runtime()?.block_on(request).map_err(|error| {
            let causes =
                std::iter::successors(Some::<&dyn std::error::Error>(&error), |&it| it.source());
            let cause = self.url.scrub(summary(&causes.last().unwrap_or(&error).to_string()));
            let kind = match error {
                Precondition { .. } => return changed(),
                AlreadyExists { .. } => io::ErrorKind::AlreadyExists,
                NotFound { .. } => io::ErrorKind::NotFound,
                PermissionDenied { .. } | Unauthenticated { .. } => io::ErrorKind::PermissionDenied,
                InvalidPath { .. } => io::ErrorKind::InvalidInput,
                _ => io::ErrorKind::Other,
            };
            io::Error::new(kind, cause)
        })
    }

    fn upload(
        &self,
        upload: &mut dyn MultipartUpload,
        content: &File,
        length: u64,
    ) -> io::Result<()> {
        let size = PART_BYTES.max(length.div_ceil(MOST_PARTS));
        // Parts are numbered in the order in which they are handed over.
        let turn = Mutex::new((upload, 0));
        side_by_side(&vec![(); length.div_ceil(size) as usize], |()| {
            let part = {
                let (upload, end) = &mut *turn.lock();
                let start = std::mem::replace(end, length.min(*end + size));
                upload.put_part(stretch(content, start..*end)?.into())
            };
            self.wait(part)
        })
        .map(drop)
    }
}

impl Store for Bucket {
    fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        self.wait(async {
            self.store.list(Some(&Path::parse(folder)?)).map_ok(entry).try_collect().await
        })
    }

    fn find(&self, name: &str) -> io::Result<Option<Entry>> {
        match self.wait(async { self.store.head(&Path::parse(name)?).await }) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            found => found.map(|found| Some(entry(found))),
        }
    }

    fn read(&self, entry: &Entry, range: Range<u64>) -> io::Result<Bytes> {
        let if_match = Some(entry.version.clone()).filter(|tag| !tag.is_empty());
        let options = GetOptions { if_match, range: Some(range.into()), ..GetOptions::default() };
        self.wait(async {
            self.store.get_opts(&Path::parse(&entry.name)?, options).await?.bytes().await
        })
    }

    fn create(&self, name: &str, content: Bytes) -> io::Result<bool> {
        use io::ErrorKind::{AlreadyExists, Interrupted};
        let options = PutOptions {
            mode: PutMode::Create,
            attributes: attributes(name),
            ..PutOptions::default()
        };
        match self
            .wait(async { self.store.put_opts(&Path::parse(name)?, content.into(), options).await })
        {
            Err(error) if [AlreadyExists, Interrupted].contains(&error.kind()) => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    fn replace(&self, name: &str, content: &File) -> io::Result<()> {
        let (length, attributes) = (content.metadata()?.len(), attributes(name));
        let path = self.wait(async { Ok(Path::parse(name)?) })?;
        if length <= PART_BYTES {
            let (whole, options) =
                (stretch(content, 0..length)?, PutOptions { attributes, ..PutOptions::default() });
            return self.wait(self.store.put_opts(&path, whole.into(), options)).map(drop);
        }
        let options = PutMultipartOptions { attributes, ..PutMultipartOptions::default() };
        let mut upload = self.wait(self.store.put_multipart_opts(&path, options))?;
        let outcome =
            self.upload(&mut *upload, content, length).and_then(|()| self.wait(upload.complete()));
        outcome.map(drop).inspect_err(|_| _ = self.wait(upload.abort()))
    }
}

/// Requests are driven by the threads that wait for them. This keeps their timers.
fn runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: OnceLock<io::Result<Runtime>> = OnceLock::new();
    let build =
        || tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build();
    RUNTIME.get_or_init(build).as_ref().map_err(|error| io::Error::other(error.to_string()))
}

fn entry(object: ObjectMeta) -> Entry {
    Entry {
        name: object.location.into(),
        bytes: object.size,
        modified: SystemTime::from(object.last_modified).into(),
        // Azure gives a tag in quotes in a header, and without them in a listing.
        version: object
            .e_tag
            .map(|tag| format!("\"{}\"", tag.trim_matches('"')))
            .unwrap_or_default(),
    }
}

fn stretch(file: &File, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut bytes, range.start).map(|()| bytes)
}

fn attributes(name: &str) -> Attributes {
    let kind = match name.rsplit('.').next() {
        Some("csv") => "text/csv; charset=utf-8",
        Some("json" | "jsonl") => "application/json",
        _ => "application/octet-stream",
    };
    Attributes::from_iter([(Attribute::ContentType, kind)])
}

/// The code and the first line of an answer in XML. The rest names a request and a time.
fn summary(cause: &str) -> String {
    let inside = |tag| Some(cause.split_once(tag)?.1.split(['<', '\n']).next()?.trim());
    match (inside("<Code>"), inside("<Message>")) {
        (Some(code), message) => format!("{code}: {}", message.unwrap_or_default()),
        _ => cause.trim_end_matches([' ', ':']).chars().take(300).collect(),
    }
}
