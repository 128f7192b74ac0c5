//! The server's one secret key, from which a key is derived for each staged file and each stored credential.
//!
//! The data folder keeps a fingerprint of it, so that a wrong or missing key stops the server at once rather than
//! showing up as files that cannot be read.

use std::fmt::{self, Debug};
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};
use ring::{hkdf, hmac};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::folder::unless_missing;
use crate::storage::sync_folder;
use crate::types::{Error, Result};

const KEY_BYTES: usize = 32;
pub(super) const SALT_BYTES: usize = 32;

#[derive(Clone, Serialize, Deserialize)]
pub struct MasterKey([u8; KEY_BYTES]);

impl MasterKey {
    /// Reads the key, or on a first start makes it. `key_file` defaults to one in the data folder.
    pub(super) fn open(data_folder: &Path, key_file: Option<&Path>) -> Result<Self> {
        let (default_file, fingerprint_file) = (data_folder.join("key"), data_folder.join("key-fingerprint"));
        let key_file = key_file.unwrap_or(&default_file);
        let failed = |cause: io::Error| Error::io(format_args!("use the key file {}", key_file.display()), cause);
        let refused = |why: &str| failed(io::Error::other(why));
        let fingerprint = unless_missing(fs::read_to_string(&fingerprint_file)).map_err(failed)?;
        let key = match unless_missing(fs::read_to_string(key_file)).map_err(failed)? {
            Some(text) => Self::parse(&text).ok_or_else(|| refused("it must hold 64 hexadecimal digits"))?,
            None if fingerprint.is_some() => {
                return Err(refused("it does not exist. Name the key of this data folder with --key-file"));
            }
            None => {
                let key = Self(random().map_err(failed)?);
                write_private(key_file, &hex::encode(key.0)).map_err(failed)?;
                key
            }
        };
        match fingerprint {
            Some(known) if known.trim() == key.fingerprint() => Ok(key),
            Some(_) => Err(refused("it is not the key of this data folder")),
            None => write_private(&fingerprint_file, &key.fingerprint()).map(|()| key).map_err(failed),
        }
    }

    /// Encrypts a credential for storing.
    pub fn seal_text(&self, text: &str) -> Result<String> {
        let seal = || {
            let (salt, mut sealed) = (random::<SALT_BYTES>()?, text.as_bytes().to_vec());
            self.derive("credential", &salt)?.seal(0, &[], &mut sealed)?;
            io::Result::Ok(BASE64_STANDARD.encode([salt.as_slice(), &sealed].concat()))
        };
        seal().map_err(|cause| Error::io("encrypt a credential", cause))
    }

    pub fn open_text(&self, sealed: &str) -> Result<String> {
        let open = || {
            let bytes = BASE64_STANDARD.decode(sealed).ok()?;
            let (salt, sealed) = bytes.split_at_checked(SALT_BYTES)?;
            let mut text = sealed.to_vec();
            self.derive("credential", salt).ok()?.open(0, &[], &mut text).ok()?;
            String::from_utf8(text).ok()
        };
        open().ok_or_else(|| Error::io("decrypt a stored credential", "it is damaged"))
    }

    /// The key for one thing, such as one file. With a new salt for each, counters are safe as nonces.
    pub(super) fn derive(&self, purpose: &str, salt: &[u8]) -> io::Result<DerivedKey> {
        let (extracted, info) = (hkdf::Salt::new(hkdf::HKDF_SHA256, salt).extract(&self.0), [purpose.as_bytes()]);
        let expanded = extracted.expand(&info, &AES_256_GCM).map_err(|_| io::Error::other("no key can be derived"))?;
        Ok(DerivedKey(LessSafeKey::new(UnboundKey::from(expanded))))
    }

    fn parse(text: &str) -> Option<Self> {
        hex::decode(text.trim()).ok()?.try_into().ok().map(Self)
    }

    fn fingerprint(&self) -> String {
        hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0), b"fingerprint"))
    }
}

impl Debug for MasterKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MasterKey")
    }
}

/// AES-256-GCM over numbered messages.
pub(super) struct DerivedKey(LessSafeKey);

impl DerivedKey {
    pub const TAG_BYTES: usize = 16;

    /// Encrypts in place and appends the tag, which also vouches for `context`.
    pub fn seal(&self, number: u64, context: &[u8], message: &mut Vec<u8>) -> io::Result<()> {
        let sealed = self.0.seal_in_place_append_tag(nonce(number), Aad::from(context), message);
        sealed.map_err(|_| io::Error::other("encryption failed"))
    }

    pub fn open(&self, number: u64, context: &[u8], message: &mut Vec<u8>) -> io::Result<()> {
        let length = self.0.open_in_place(nonce(number), Aad::from(context), message).map_err(|_| damaged())?.len();
        message.truncate(length);
        Ok(())
    }
}

fn nonce(number: u64) -> Nonce {
    let mut bytes = [0; NONCE_LEN];
    bytes[..size_of::<u64>()].copy_from_slice(&number.to_le_bytes());
    Nonce::assume_unique_for_key(bytes)
}

pub(super) fn damaged() -> io::Error {
    io::Error::other(Error::io("read the file", "the encrypted file is damaged"))
}

pub(super) fn random<const BYTES: usize>() -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    SystemRandom::new().fill(&mut bytes).map_err(|_| io::Error::other("the system gave no random bytes"))?;
    Ok(bytes)
}

/// Writes a new file whole and durably. Like every temporary file, only its owner can read it.
fn write_private(path: &Path, line: &str) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    let mut file = NamedTempFile::new_in(folder)?;
    writeln!(file, "{line}")?;
    file.as_file().sync_all()?;
    file.persist_noclobber(&path)?;
    sync_folder(folder)
}
