//! Finds whose key a request was made with.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::HeaderMap;
use hyper::header::AUTHORIZATION;
use hyper::http::request::Parts;
use jiff::Timestamp;
use ring::hmac;
use statordb_engine::Identity;
use statordb_model::{Error, ErrorKind, Result};

use crate::sigv4::{Credentials, Secret, Signature};
use crate::{FileError, KeyFile, Watched};

const SECRET_BYTES_MIN: usize = 16;
const OPEN_TO_OTHERS: u32 = 0o006;

/// By access key id.
pub struct Keys(HashMap<String, Key>);

struct Key {
    secret: Secret,
    identity: Identity,
}

/// A request whose head names a known key and is recent. Its body is needed to prove it.
pub(crate) struct Claim<'a> {
    head: &'a Parts,
    signature: Signature<'a>,
    key: &'a Key,
}

impl Keys {
    pub fn watch(path: &Path) -> Result<Watched<Self>, FileError> {
        Watched::new(vec![path.to_owned()], Self::load)
    }

    fn load(paths: &[PathBuf]) -> Result<Self, FileError> {
        let path = &paths[0];
        if path.metadata().is_ok_and(|file| file.mode() & OPEN_TO_OTHERS != 0) {
            tracing::warn!(file = %path.display(), "the key file is open to every user: chmod 600 it");
        }
        Self::new(&KeyFile::read(path)?).map_err(|cause| FileError::new(path, cause))
    }

    pub(crate) fn new(file: &KeyFile) -> Result<Self, String> {
        let (mut keys, mut names) = (HashMap::new(), HashSet::new());
        for entry in &file.keys {
            let fault = |cause: &str| format!("key {:?}: {cause}", entry.name);
            let identity =
                Identity::new(&entry.name, entry.policy.get()).map_err(|cause| fault(&cause))?;
            let id = &entry.access_key_id;
            if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                return Err(fault("an access key id is made of letters and digits"));
            }
            if entry.secret_access_key.len() < SECRET_BYTES_MIN {
                return Err(fault(&format!("a secret has at least {SECRET_BYTES_MIN} characters")));
            }
            let key = Key { secret: Secret::new(entry.secret_access_key.clone()), identity };
            if !names.insert(&entry.name) || keys.insert(id.clone(), key).is_some() {
                return Err(fault("another key has its name or id"));
            }
        }
        Ok(Self(keys))
    }

    /// For signing with the key of this name.
    pub fn credentials(&self, name: &str) -> Option<Credentials> {
        let (id, key) = self.0.iter().find(|(_, key)| key.identity.name() == name)?;
        let (access_key_id, secret_access_key) = (id.clone(), key.secret.text.clone());
        Some(Credentials { access_key_id, secret_access_key, session_token: None })
    }

    /// Makes the checks that need no body, so that a stranger's is never kept.
    pub(crate) fn claim<'a>(&'a self, head: &'a Parts, now: Timestamp) -> Result<Claim<'a>> {
        let signature = Signature::parse(&head.headers, now)?;
        let key = self.0.get(signature.key_id).ok_or_else(unrecognized)?;
        Ok(Claim { head, signature, key })
    }

    /// For clients that cannot sign, and so give the secret itself.
    pub(crate) fn log_in(&self, id: &str, secret: &str) -> Result<&Identity> {
        let key = self.0.get(id).ok_or_else(unrecognized)?;
        // Comparing digests takes the same time wherever the secrets differ.
        let digester = hmac::Key::new(hmac::HMAC_SHA256, id.as_bytes());
        let expected = hmac::sign(&digester, key.secret.text.as_bytes());
        hmac::verify(&digester, secret.as_bytes(), expected.as_ref())
            .map_err(|_| unrecognized())?;
        Ok(&key.identity)
    }
}

impl<'a> Claim<'a> {
    /// `body` is as it was sent, compressed or not.
    pub fn prove(self, body: &[u8]) -> Result<&'a Identity> {
        self.signature.verify(self.head, body, &self.key.secret)?;
        Ok(&self.key.identity)
    }
}

/// The user and password of HTTP's Basic scheme.
pub(crate) fn basic_credentials(headers: &HeaderMap) -> Option<(String, String)> {
    let encoded = headers.get(AUTHORIZATION)?.as_bytes().strip_prefix(b"Basic ")?;
    let text = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    text.split_once(':').map(|(user, password)| (user.to_owned(), password.to_owned()))
}

fn unrecognized() -> Error {
    Error::new(
        ErrorKind::UnrecognizedClient,
        "The security token included in the request is invalid.",
    )
}
