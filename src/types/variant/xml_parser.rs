//! Parses XML into the objects that Snowflake represents it by.
//!
//! ```text
//! <a id="7">x<b>1</b></a>     {"@": "a", "@id": 7, "$": ["x", {"@": "b", "$": 1}], "b": 1}
//! ```
//!
//! `@` is an element's name and `@name` an attribute. `$` is its content: `""`, one item, or an array of them.
//! Each child's name leads to its position in the content, or to an array of positions. A document type
//! declaration is skipped, so only the predefined entities exist and nothing outside the text is ever read.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::{JsonParser, VariantBuilder};
use crate::types::{Code, Error, Result, SqlType, Variant};

const INVALID_XML: Code = Code::new(100_100, "22P02");

/// Why text is not XML. It displays as CHECK_XML reports it.
#[derive(Debug, Clone)]
pub struct XmlError {
    reason: String,
    /// How many characters had been read.
    position: usize,
}

impl Display for XmlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, pos {}", self.reason, self.position)
    }
}

impl From<XmlError> for Error {
    fn from(error: XmlError) -> Self {
        Self::new(INVALID_XML, format!("Error parsing XML: {error}"))
    }
}

/// Parses one document; `None` if it has no element. With `converts`, numbers and booleans do not stay text.
pub fn parse_xml(text: &str, converts: bool) -> Result<Option<Variant<'static>>, XmlError> {
    parse_xml_with(text, XmlOptions { converts, preserves_space: false })
}

#[derive(Debug, Clone, Copy)]
pub struct XmlOptions {
    pub converts: bool,
    /// Whether text keeps the white space around it.
    pub preserves_space: bool,
}

pub fn parse_xml_with(text: &str, options: XmlOptions) -> Result<Option<Variant<'static>>, XmlError> {
    let XmlOptions { converts, preserves_space } = options;
    let mut reader = Reader::from_str(text);
    let config = reader.config_mut();
    (config.expand_empty_elements, config.check_end_names, config.allow_unmatched_ends) = (true, false, true);
    Document { converts, preserves_space, ..Document::default() }.read(&mut reader).map_err(|error| {
        let read = text.char_indices().take_while(|(offset, _)| (*offset as u64) < reader.buffer_position());
        XmlError { reason: error.to_string(), position: read.count() }
    })
}

/// An element whose closing tag is still to come.
#[derive(Default)]
struct Open {
    name: String,
    attributes: Vec<(String, Variant<'static>)>,
    content: Vec<Variant<'static>>,
    children: BTreeMap<String, Vec<usize>>,
}

#[derive(Default)]
struct Document {
    converts: bool,
    preserves_space: bool,
    open: Vec<Open>,
    /// The text since the last tag.
    text: String,
    root: Option<Variant<'static>>,
    numbers: JsonParser,
}

impl Document {
    fn read(mut self, reader: &mut Reader<&[u8]>) -> Result<Option<Variant<'static>>> {
        loop {
            match reader.read_event().map_err(|_| Error::bad_data("malformed or unterminated markup"))? {
                Event::Start(tag) | Event::Empty(tag) => self.start(&tag)?,
                Event::End(tag) => self.end(tag.name().0)?,
                Event::Text(text) => self.text.push_str(&text.xml10_content()),
                Event::CData(text) => self.text.push_str(&text.xml10_content()),
                Event::GeneralRef(reference) => self.reference(&reference)?,
                Event::Eof => break,
                _ => {}
            }
        }
        self.end_text()?;
        match self.open.last() {
            Some(open) => Err(Error::bad_data(format!("missing closing tags: </{}>", open.name))),
            None => Ok(self.root),
        }
    }

    fn reference(&mut self, reference: &BytesRef) -> Result<()> {
        match (reference.resolve_char_ref(), resolve_predefined_entity(reference)) {
            (Ok(Some(character)), _) => self.text.push(character),
            (_, Some(text)) => self.text.push_str(text),
            _ => return Err(Error::bad_data(format!("unknown entity &{};", &**reference))),
        }
        Ok(())
    }

    fn start(&mut self, tag: &BytesStart) -> Result<()> {
        self.end_text()?;
        let name = tag.name().0;
        if self.root.is_some() {
            return Err(Error::bad_data("more than one document in the input"));
        }
        if !name.starts_with(|first: char| first.is_alphabetic() || first == '_' || first == ':') {
            return Err(Error::bad_data(format!("bad character in XML tag name: <{name}>")));
        }
        let mut element = Open { name: name.into(), ..Open::default() };
        for attribute in tag.attributes() {
            let malformed = || Error::bad_data(format!("malformed attribute in <{name}>"));
            let attribute = attribute.map_err(|_| malformed())?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|_| malformed())?;
            element.attributes.push((format!("@{}", attribute.key.0), self.scalar(&value)?));
        }
        self.open.push(element);
        Ok(())
    }

    fn end(&mut self, name: &str) -> Result<()> {
        self.end_text()?;
        let unopened = || Error::bad_data(format!("no opening tag for </{name}>"));
        let element = self.open.pop_if(|open| open.name == name).ok_or_else(unopened)?.encode()?;
        match self.open.last_mut() {
            Some(parent) => {
                parent.children.entry(name.into()).or_default().push(parent.content.len());
                parent.content.push(element);
            }
            None => self.root = Some(element),
        }
        Ok(())
    }

    /// Adds the text before a tag to the open element, unless it is only white space.
    fn end_text(&mut self) -> Result<()> {
        let text = std::mem::take(&mut self.text);
        if !text.trim_ascii().is_empty() {
            let item = self.scalar(if self.preserves_space { &text } else { text.trim_ascii() })?;
            self.open.last_mut().ok_or_else(|| Error::bad_data("not an XML element"))?.content.push(item);
        }
        Ok(())
    }

    /// Converts only what would print back as it was written, so `007` and `+1` stay text.
    fn scalar(&mut self, text: &str) -> Result<Variant<'static>> {
        let is_convertible = match text.strip_prefix('-').unwrap_or(text).as_bytes() {
            [b'0', b'0'..=b'9', ..] => false,
            [b'0'..=b'9', .., b'0'..=b'9'] | [b'0'..=b'9'] => true,
            _ => matches!(text, "true" | "false"),
        };
        if self.converts
            && is_convertible
            && let Ok(Some(converted)) = self.numbers.parse(text)
        {
            return Ok(converted);
        }
        Variant::from_value(&text.into(), SqlType::TEXT).map(Variant::into_owned)
    }
}

impl Open {
    fn encode(self) -> Result<Variant<'static>> {
        let mut builder = VariantBuilder::default();
        builder.begin_xml_element()?;
        builder.key("@");
        builder.push_text(&self.name)?;
        for (key, value) in &self.attributes {
            builder.key(key);
            builder.push_variant(value.view())?;
        }
        builder.key("$");
        one_or_many(&mut builder, &self.content, |builder, item| builder.push_variant(item.view()))?;
        for (name, positions) in &self.children {
            builder.key(name);
            one_or_many(&mut builder, positions, |builder, at| builder.push(&(*at).into(), SqlType::INTEGER))?;
        }
        builder.end();
        Ok(builder.finish())
    }
}

fn one_or_many<T>(
    builder: &mut VariantBuilder,
    items: &[T],
    push: fn(&mut VariantBuilder, &T) -> Result<()>,
) -> Result<()> {
    match items {
        [] => builder.push_text(""),
        [only] => push(builder, only),
        _ => {
            builder.begin_array()?;
            items.iter().try_for_each(|item| push(builder, item))?;
            builder.end();
            Ok(())
        }
    }
}
