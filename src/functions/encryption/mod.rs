//! Encryption functions.
//!
//! The `_RAW` functions are plain AES and agree with Snowflake byte for byte. The others derive a key from a
//! passphrase with a salt that Snowflake keeps secret, so neither system can decrypt the other's output.

mod cipher;

use sha2::Sha256;

use super::string::sequence;
use super::{Call, Function, Row, Typed, document};
use crate::types::{Result, SqlType, Value};
use cipher::{Cipher, Method, decryption_failed};

pub(super) const FUNCTIONS: &[&[Function]] = &[&[
    Function::scalar(&["DECRYPT", "TRY_DECRYPT"], 2..=4, decrypt),
    Function::scalar(&["DECRYPT_RAW", "TRY_DECRYPT_RAW"], 3..=6, decrypt_raw),
    Function::scalar(&["ENCRYPT"], 2..=4, encrypt),
    Function::scalar(&["ENCRYPT_RAW"], 3..=5, encrypt_raw),
]];

/// Stored ciphertexts depend on these two.
const KEY_SALT: &[u8] = b"thawdb passphrase";
const KEY_ROUNDS: u32 = 4096;

/// The key of the latest passphrase. Deriving one is slow by design, and rows mostly share theirs.
#[derive(Default)]
struct DerivedKey(Option<(String, [u8; 32])>);

impl DerivedKey {
    fn of(&mut self, passphrase: &str) -> &[u8] {
        self.0.take_if(|(latest, _)| latest != passphrase);
        let derive = || pbkdf2::pbkdf2_hmac_array::<Sha256, 32>(passphrase.as_bytes(), KEY_SALT, KEY_ROUNDS);
        &self.0.get_or_insert_with(|| (passphrase.into(), derive())).1
    }
}

fn binary_or_null(call: &Call, index: usize) -> Result<Typed> {
    if call.has(index) { call.coerced(index, SqlType::BYTES) } else { Typed::null(SqlType::BYTES) }
}

/// The message, the passphrase, the associated data and the method.
fn passphrase_arguments(call: &Call, message: Typed) -> Result<Vec<Typed>> {
    let associated = if call.has(2) { sequence::argument(call, 2)? } else { Typed::null(SqlType::BYTES)? };
    Ok(vec![message, call.text(1)?, associated, call.text_or(3, "AES")?])
}

/// The message, the key, the associated data, the method, the initialization vector and the tag.
fn raw_arguments(call: &Call) -> Result<Vec<Typed>> {
    let binary = |index| binary_or_null(call, index);
    Ok(vec![binary(0)?, binary(1)?, binary(3)?, call.text_or(4, "AES")?, binary(2)?, binary(5)?])
}

/// The method of a row; `None` if it, the message or the secret is NULL, as the result then is.
fn method_of(row: Row) -> Result<Option<Method>> {
    [0, 1, 3].iter().all(|argument| !row.is_null(*argument)).then(|| Method::parse(row.text(3))).transpose()
}

fn bytes_or_empty<'a>(row: Row<'a>, argument: usize) -> &'a [u8] {
    if row.is_null(argument) { &[] } else { row.bytes(argument) }
}

fn random_iv(method: Method) -> Vec<u8> {
    rand::random_iter().take(method.iv_bytes()).collect()
}

/// The result is the initialization vector, the ciphertext and the tag, end to end.
fn encrypt(call: &Call) -> Result<Typed> {
    let kernel = call.kernel(SqlType::BYTES, passphrase_arguments(call, sequence::argument(call, 0)?)?);
    kernel.with_nulls().volatile().map_with(|key: &mut DerivedKey, row| {
        let Some(method) = method_of(row)? else { return Ok(Value::Null) };
        let iv = random_iv(method);
        let cipher = Cipher { method, key: key.of(row.text(1)), iv: &iv, associated: bytes_or_empty(row, 2) };
        let (ciphertext, tag) = cipher.encrypt(row.bytes(0))?;
        Ok([iv, ciphertext, tag].concat().into())
    })
}

fn decrypt(call: &Call) -> Result<Typed> {
    let kernel = call.kernel(SqlType::BYTES, passphrase_arguments(call, binary_or_null(call, 0)?)?);
    let is_try = call.is_try();
    let open = |key: &mut DerivedKey, row: Row| {
        let Some(method) = method_of(row)? else { return Ok(Value::Null) };
        let (iv, rest) = row.bytes(0).split_at_checked(method.iv_bytes()).ok_or_else(decryption_failed)?;
        let (ciphertext, tag) = rest.split_at(rest.len().saturating_sub(method.tag_bytes()));
        let cipher = Cipher { method, key: key.of(row.text(1)), iv, associated: bytes_or_empty(row, 2) };
        cipher.decrypt(ciphertext, tag).map(Value::from)
    };
    kernel
        .with_nulls()
        .map_with(move |key, row| open(key, row).or_else(|error| if is_try { Ok(Value::Null) } else { Err(error) }))
}

fn encrypt_raw(call: &Call) -> Result<Typed> {
    call.kernel(SqlType::Variant, raw_arguments(call)?).with_nulls().volatile().map(|row| {
        let Some(method) = method_of(row)? else { return Ok(Value::Null) };
        let iv = if row.is_null(4) { random_iv(method) } else { row.bytes(4).to_vec() };
        let cipher = Cipher { method, key: row.bytes(1), iv: &iv, associated: bytes_or_empty(row, 2) };
        let (ciphertext, tag) = cipher.encrypt(row.bytes(0))?;
        let if_used = |bytes: Vec<u8>| Some(bytes).filter(|bytes| !bytes.is_empty()).into();
        document::object([("ciphertext", ciphertext.into()), ("iv", if_used(iv)), ("tag", if_used(tag))])
    })
}

fn decrypt_raw(call: &Call) -> Result<Typed> {
    let is_try = call.is_try();
    let open = |row: Row| {
        let Some(method) = method_of(row)? else { return Ok(Value::Null) };
        let cipher =
            Cipher { method, key: row.bytes(1), iv: bytes_or_empty(row, 4), associated: bytes_or_empty(row, 2) };
        cipher.decrypt(row.bytes(0), bytes_or_empty(row, 5)).map(Value::from)
    };
    call.kernel(SqlType::BYTES, raw_arguments(call)?)
        .with_nulls()
        .map(move |row| open(row).or_else(|error| if is_try { Ok(Value::Null) } else { Err(error) }))
}
