//! Writes VARIANTs.

use super::dictionary::Dictionary;
use super::encoding::{
    ARRAY, EMPTY_METADATA, LARGE_ARRAY, LARGE_OBJECT, OBJECT, XML_ELEMENT, id, tag, width_of, write_unsigned,
};
use super::scalars::{write_number, write_scalar, write_text};
use crate::types::limits::MAX_DOCUMENT_DEPTH;
use crate::types::number::Decimal;
use crate::types::{Error, Result, ShortDecimal, SqlType, Value, Variant, VariantRef, check_value_size};

/// What each member adds to the header of a container that is anywhere near the size limit.
const LARGE_OFFSET_BYTES: usize = 4;

impl<'a> Variant<'a> {
    /// A SQL value as a VARIANT. One that is a VARIANT already passes through, and NULL becomes `undefined`.
    pub fn from_value(value: &Value<'a>, sql: SqlType) -> Result<Self> {
        if let Value::Variant(variant) = value {
            return Ok(variant.clone());
        }
        let mut bytes = Vec::new();
        write_scalar(&mut bytes, value, sql)?;
        Ok(Self { metadata: EMPTY_METADATA.into(), value: bytes.into() })
    }

    pub fn array<'e>(elements: impl IntoIterator<Item = VariantRef<'e>>) -> Result<Self> {
        let (mut builder, mut elements) = (VariantBuilder::default(), elements.into_iter());
        builder.begin_array()?;
        builder.expect_members(elements.size_hint().0)?;
        elements.try_for_each(|element| builder.push_variant(element))?;
        builder.end();
        Ok(builder.finish())
    }

    /// An object of fields in any order. Of those with the same key, the last is kept.
    pub fn object<'e>(fields: impl IntoIterator<Item = (&'e str, VariantRef<'e>)>) -> Result<Self> {
        let mut builder = VariantBuilder::default();
        builder.begin_object()?;
        for (key, value) in fields {
            builder.key(key);
            builder.push_variant(value)?;
        }
        builder.end();
        Ok(builder.finish())
    }
}

/// An array or object that has been begun and not yet ended.
#[derive(Debug, Clone, Copy)]
struct Open {
    first_byte: u8,
    /// Where its members start, in `bytes` and in `members`.
    first_offset: usize,
    first_member: usize,
}

#[derive(Debug, Clone, Copy, Default)]
struct Member {
    offset: usize,
    /// For a field: its key, the first bytes of that, and the field of an enclosing object that had the key before.
    key: usize,
    prefix: u64,
    shadowed: Option<u32>,
}

/// Builds one value after another, each from the top down: begin a container, push its members, end it.
/// In an object, [`key`](Self::key) comes before each member.
///
/// Members are written as they arrive, and `end` inserts the container's header before them.
#[derive(Debug, Default)]
pub struct VariantBuilder {
    bytes: Vec<u8>,
    dictionary: Dictionary,
    open: Vec<Open>,
    /// The members of every open container, outermost first.
    members: Vec<Member>,
    /// For each key, the innermost entry of `members` that has it.
    field_with_key: Vec<Option<u32>>,
    header: Vec<u8>,
}

impl VariantBuilder {
    pub fn begin_array(&mut self) -> Result<()> {
        self.begin(ARRAY)
    }

    pub fn begin_object(&mut self) -> Result<()> {
        self.begin(OBJECT)
    }

    pub fn begin_xml_element(&mut self) -> Result<()> {
        self.begin(OBJECT | XML_ELEMENT)
    }

    fn begin(&mut self, first_byte: u8) -> Result<()> {
        if self.open.len() == MAX_DOCUMENT_DEPTH {
            return Err(Error::bad_data(format!("document is nested too deeply, max depth {MAX_DOCUMENT_DEPTH}")));
        }
        self.start_member(0)?;
        self.open.push(Open { first_byte, first_offset: self.bytes.len(), first_member: self.members.len() });
        Ok(())
    }

    /// Names the next member of the open object. Returns false if that replaces an earlier field.
    pub fn key(&mut self, key: &str) -> bool {
        self.utf8_key(key.as_bytes())
    }

    /// The same for bytes that are known to be UTF-8.
    #[inline(always)]
    pub(super) fn utf8_key(&mut self, key: &[u8]) -> bool {
        let ((key, prefix), offset) = (self.dictionary.intern(key), self.bytes.len());
        if key == self.field_with_key.len() {
            self.field_with_key.push(None);
        }
        let first_member = self.open.last().map_or(0, |open| open.first_member);
        match self.field_with_key[key] {
            Some(earlier) if earlier as usize >= first_member => {
                self.members[earlier as usize].offset = offset;
                false
            }
            shadowed => {
                self.field_with_key[key] = Some(self.members.len() as u32);
                self.members.push(Member { offset, key, prefix, shadowed });
                true
            }
        }
    }

    /// Adds a SQL value. NULL is `undefined` in an array, and in an object drops its field.
    #[inline]
    pub fn push(&mut self, value: &Value, sql: SqlType) -> Result<()> {
        let size = match value {
            Value::Variant(variant) => return self.push_variant(variant.view()),
            Value::Text(text) => text.len(),
            Value::Binary(bytes) => bytes.len(),
            _ => 0,
        };
        self.start_member(size)?;
        write_scalar(&mut self.bytes, value, sql)
    }

    pub fn push_text(&mut self, text: &str) -> Result<()> {
        self.push_utf8(text.as_bytes())
    }

    /// The same for bytes that are known to be UTF-8.
    #[inline(always)]
    pub(super) fn push_utf8(&mut self, text: &[u8]) -> Result<()> {
        self.start_member(text.len())?;
        write_text(&mut self.bytes, text);
        Ok(())
    }

    pub fn push_number(&mut self, number: Decimal) -> Result<()> {
        self.start_member(0)?;
        write_number(&mut self.bytes, number.trimmed());
        Ok(())
    }

    #[inline(always)]
    pub(super) fn push_short_number(&mut self, number: ShortDecimal) -> Result<()> {
        self.start_member(0)?;
        write_number(&mut self.bytes, number.trimmed());
        Ok(())
    }

    /// Adds a copy of another value, with its keys renumbered for this one's dictionary.
    pub fn push_variant(&mut self, variant: VariantRef) -> Result<()> {
        if let Some(array) = variant.as_array() {
            self.begin_array()?;
            for element in array.iter() {
                self.push_variant(element)?;
            }
        } else if let Some(object) = variant.as_object() {
            self.begin(OBJECT | variant.value[0] & XML_ELEMENT)?;
            for (key, value) in object.iter() {
                self.key(key);
                self.push_variant(value)?;
            }
        } else {
            self.start_member(variant.value.len())?;
            self.bytes.extend_from_slice(variant.value);
            return Ok(());
        }
        self.end();
        Ok(())
    }

    #[inline(always)]
    fn start_member(&mut self, size: usize) -> Result<()> {
        check_value_size(self.size_so_far() + size)?;
        if self.is_in_array() {
            self.members.push(Member { offset: self.bytes.len(), ..Member::default() });
        }
        Ok(())
    }

    /// Fails now if `count` more members cannot fit, which spares building most of them first.
    pub fn expect_members(&self, count: usize) -> Result<()> {
        check_value_size(count.saturating_mul(1 + LARGE_OFFSET_BYTES).saturating_add(self.size_so_far()))
    }

    #[inline]
    fn size_so_far(&self) -> usize {
        self.bytes.len() + self.dictionary.text_bytes() + self.members.len() * LARGE_OFFSET_BYTES
    }

    /// How many containers are open.
    #[inline]
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    /// Whether the innermost open container is an array.
    #[inline]
    pub fn is_in_array(&self) -> bool {
        self.open.last().is_some_and(|open| open.first_byte == ARRAY)
    }

    /// Ends the innermost open container.
    pub fn end(&mut self) {
        let Some(Open { first_byte, first_offset, first_member }) = self.open.pop() else { return };
        let is_object = first_byte != ARRAY;
        if is_object {
            self.settle_fields(first_member);
        }
        let (members, size) = (&self.members[first_member..], self.bytes.len() - first_offset);
        let is_large = members.len() > usize::from(u8::MAX);
        let offset_width = width_of(size);
        let id_width = width_of(members.iter().map(|member| member.key).max().unwrap_or(0));
        let layout = match is_object {
            true => (u8::from(is_large) * LARGE_OBJECT) | (id_width as u8 - 1) << 4,
            false => u8::from(is_large) * LARGE_ARRAY,
        };

        self.header.push(first_byte | layout | (offset_width as u8 - 1) << 2);
        write_unsigned(&mut self.header, members.len(), if is_large { 4 } else { 1 });
        if is_object {
            members.iter().for_each(|member| write_unsigned(&mut self.header, member.key, id_width));
        }
        for offset in members.iter().map(|member| member.offset - first_offset).chain([size]) {
            write_unsigned(&mut self.header, offset, offset_width);
        }
        self.bytes.extend_from_slice(&self.header);
        self.bytes.copy_within(first_offset..first_offset + size, first_offset + self.header.len());
        self.bytes[first_offset..][..self.header.len()].copy_from_slice(&self.header);
        self.header.clear();
        self.members.truncate(first_member);
    }

    /// Puts the fields of the object that is ending in the order of their keys, without the undefined ones.
    fn settle_fields(&mut self, first_member: usize) {
        for index in (first_member..self.members.len()).rev() {
            let Member { offset, key, shadowed, .. } = self.members[index];
            self.field_with_key[key] = shadowed;
            if self.bytes[offset] == tag(id::UNDEFINED) {
                self.members.swap_remove(index);
            }
        }
        let key = |member: &Member| self.dictionary.key(member.key);
        self.members[first_member..].sort_unstable_by(|a, b| a.prefix.cmp(&b.prefix).then_with(|| key(a).cmp(key(b))));
    }

    /// Returns the value, whose containers have all been ended, and makes way for the next.
    pub fn finish(&mut self) -> Variant<'static> {
        let metadata =
            if self.dictionary.is_empty() { EMPTY_METADATA.into() } else { self.view().metadata.to_vec().into() };
        let variant = Variant { metadata, value: self.bytes.clone().into() };
        self.clear();
        variant
    }

    /// The same without a copy. [`Self::clear`] must come before the next value.
    pub fn view(&mut self) -> VariantRef<'_> {
        if self.dictionary.is_empty() {
            return VariantRef { metadata: EMPTY_METADATA, value: &self.bytes };
        }
        VariantRef { metadata: self.dictionary.encode(), value: &self.bytes }
    }

    /// Discards the value, finished or not.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.dictionary.clear();
        self.open.clear();
        self.members.clear();
        self.field_with_key.clear();
    }
}
