//! AWS_CSE: the client-side envelope of Amazon's S3 encryption client, in its first version.
//!
//! An object is encrypted with AES-CBC under a key of its own. Its metadata holds the initial vector, and that key
//! encrypted with AES-ECB under the master key. Any range can be decrypted from the block before it.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use aes::cipher::block_padding::{NoPadding, Padding, Pkcs7};
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyInit, KeyIvInit};
use aes::{Aes128, Aes256};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use object_store::{Attribute, Attributes};

use crate::stage::key::random;
use crate::stage::source::{Source, Stream, pieces, read_range};

const BLOCK_BYTES: usize = 16;
const BLOCK: u64 = BLOCK_BYTES as u64;
/// Bytes that are encrypted or decrypted at once.
const STRIDE_BYTES: usize = 4096 * BLOCK_BYTES;
const KEY: &str = "x-amz-key";
const IV: &str = "x-amz-iv";

/// Runs `$work` with `$aes` as the cipher for the key's length. AES-256 refuses a key that suits neither.
macro_rules! with_aes {
    ($key:expr, |$aes:ident| $work:expr) => {
        if $key.len() == 16 {
            type $aes = Aes128;
            $work
        } else {
            type $aes = Aes256;
            $work
        }
    };
}

/// Where a run of CBC blocks has got to.
#[derive(Clone)]
struct Chain {
    key: Vec<u8>,
    /// The last encrypted block, or at the start the initial vector.
    previous: Vec<u8>,
}

impl Chain {
    fn encrypt(&mut self, blocks: &mut [u8]) -> Option<()> {
        let length = blocks.len();
        with_aes!(self.key, |Aes| {
            let mode = cbc::Encryptor::<Aes>::new_from_slices(&self.key, &self.previous).ok()?;
            mode.encrypt_padded::<NoPadding>(blocks, length).ok()?;
        });
        self.previous = blocks.last_chunk::<BLOCK_BYTES>()?.to_vec();
        Some(())
    }

    fn decrypt(&mut self, blocks: &mut [u8]) -> Option<()> {
        let previous = std::mem::replace(&mut self.previous, blocks.last_chunk::<BLOCK_BYTES>()?.to_vec());
        with_aes!(self.key, |Aes| {
            let mode = cbc::Decryptor::<Aes>::new_from_slices(&self.key, &previous).ok()?;
            mode.decrypt_padded::<NoPadding>(blocks).ok().map(drop)
        })
    }
}

fn wrap_key(master: &[u8], key: &[u8]) -> Option<Vec<u8>> {
    let mut buffer = key.to_vec();
    buffer.resize(key.len() + BLOCK_BYTES, 0);
    with_aes!(master, |Aes| {
        let mode = ecb::Encryptor::<Aes>::new_from_slice(master).ok()?;
        mode.encrypt_padded::<Pkcs7>(&mut buffer, key.len()).ok().map(<[u8]>::to_vec)
    })
}

fn unwrap_key(master: &[u8], mut wrapped: Vec<u8>) -> Option<Vec<u8>> {
    with_aes!(master, |Aes| {
        let mode = ecb::Decryptor::<Aes>::new_from_slice(master).ok()?;
        mode.decrypt_padded::<Pkcs7>(&mut wrapped).ok().map(<[u8]>::to_vec)
    })
}

fn metadata<'a>(attributes: &'a Attributes, name: &'static str) -> Option<&'a str> {
    attributes.get(&Attribute::Metadata(name.into())).map(AsRef::as_ref)
}

fn wrong_key() -> io::Error {
    io::Error::other("the MASTER_KEY does not decrypt it")
}

fn cannot_encrypt() -> io::Error {
    io::Error::other("encryption failed")
}

pub struct EnvelopeWriter<W> {
    output: W,
    chain: Chain,
    pending: Vec<u8>,
    attributes: Attributes,
}

impl<W: Write> EnvelopeWriter<W> {
    pub fn new(output: W, master: &[u8]) -> io::Result<Self> {
        let chain =
            Chain { key: random::<32>()?[..master.len()].to_vec(), previous: random::<BLOCK_BYTES>()?.to_vec() };
        let wrapped = wrap_key(master, &chain.key).ok_or_else(cannot_encrypt)?;
        let entries = [
            (KEY, BASE64_STANDARD.encode(wrapped)),
            (IV, BASE64_STANDARD.encode(&chain.previous)),
            ("x-amz-matdesc", "{}".to_owned()),
        ];
        let attributes = entries.into_iter().map(|(name, value)| (Attribute::Metadata(name.into()), value)).collect();
        Ok(Self { output, chain, pending: Vec::new(), attributes })
    }

    pub fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.pending.extend_from_slice(bytes);
        if self.pending.len() >= STRIDE_BYTES { self.write_whole_blocks() } else { Ok(()) }
    }

    /// Also returns the metadata that the object must be stored with.
    pub fn finish(mut self) -> io::Result<(W, Attributes)> {
        let filled = self.pending.len() % BLOCK_BYTES;
        let last_block = self.pending.len() - filled;
        self.pending.resize(last_block + BLOCK_BYTES, 0);
        Pkcs7::raw_pad(&mut self.pending[last_block..], filled);
        self.write_whole_blocks().map(|()| (self.output, self.attributes))
    }

    fn write_whole_blocks(&mut self) -> io::Result<()> {
        let whole = self.pending.len() - self.pending.len() % BLOCK_BYTES;
        self.chain.encrypt(&mut self.pending[..whole]).ok_or_else(cannot_encrypt)?;
        self.output.write_all(&self.pending[..whole])?;
        self.pending.drain(..whole);
        Ok(())
    }
}

struct Opened {
    stored: Arc<dyn Source>,
    start: Chain,
    size: u64,
}

/// The content of an object: what is stored, unless its metadata says that that is encrypted.
pub(super) fn open(
    stored: Arc<dyn Source>,
    attributes: &Attributes,
    master: Option<&[u8]>,
) -> io::Result<Arc<dyn Source>> {
    if ["x-amz-key-v2", "x-amz-3", "encryptiondata"].into_iter().any(|name| metadata(attributes, name).is_some()) {
        return Err(io::Error::other("it has a kind of client-side encryption that is not supported"));
    }
    let Some(wrapped) = metadata(attributes, KEY) else { return Ok(stored) };
    let master = master.ok_or_else(|| io::Error::other("it is encrypted, and no MASTER_KEY was given"))?;
    let key = BASE64_STANDARD.decode(wrapped).ok().and_then(|wrapped| unwrap_key(master, wrapped));
    let iv = metadata(attributes, IV).and_then(|iv| BASE64_STANDARD.decode(iv).ok());
    let start = key.zip(iv).map(|(key, previous)| Chain { key, previous }).ok_or_else(wrong_key)?;
    let padded_size =
        Some(stored.size()).filter(|size| *size > 0 && size.is_multiple_of(BLOCK)).ok_or_else(wrong_key)?;
    let padded = Opened { stored, start, size: padded_size };
    let last_block = read_range(&padded, padded_size - BLOCK..padded_size)?;
    let size = padded_size - BLOCK + Pkcs7::raw_unpad(&last_block).map_err(|_| wrong_key())?.len() as u64;
    Ok(Arc::new(Opened { size, ..padded }))
}

impl Source for Opened {
    fn size(&self) -> u64 {
        self.size
    }

    fn stream(&self, range: Range<u64>) -> io::Result<Stream> {
        let (start, end) = (range.start - range.start % BLOCK, range.end.next_multiple_of(BLOCK));
        let (mut stored, mut chain) = (self.stored.stream(start.saturating_sub(BLOCK)..end)?, self.start.clone());
        if start > 0 {
            stored.read_exact(&mut chain.previous)?;
        }
        let stride = move |offset: u64| {
            let mut blocks = vec![0; (end - offset).min(STRIDE_BYTES as u64) as usize];
            stored.read_exact(&mut blocks)?;
            chain.decrypt(&mut blocks).map(|()| blocks.into()).ok_or_else(wrong_key)
        };
        Ok(pieces((start..end).step_by(STRIDE_BYTES).map(stride), range.start - start, range.end - range.start))
    }
}
