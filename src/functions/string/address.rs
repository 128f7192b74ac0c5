//! PARSE_URL and PARSE_IP. With the last argument, `permissive`, a failure is returned as an object and not raised.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;
use itertools::Itertools;

use crate::functions::{Call, Function, Typed, document};
use crate::types::{Code, Error, Result, SqlType, Value, VariantRef};

pub(super) const FUNCTIONS: &[Function] =
    &[Function::scalar(&["PARSE_IP"], 2..=3, parse_ip), Function::scalar(&["PARSE_URL"], 1..=2, parse_url)];

const INVALID_URL: Code = Code::new(100_139, "22000");

fn parse_url(call: &Call) -> Result<Typed> {
    call.kernel(SqlType::Object, [call.text(0)?, call.boolean_or(1, false)?]).map(|row| {
        const REASON: &str = "scheme not specified";
        let is_scheme = |scheme: &str| {
            scheme.starts_with(|first: char| first.is_ascii_alphabetic())
                && scheme.chars().all(|letter| letter.is_ascii_alphanumeric() || "+-.".contains(letter))
        };
        match row.text(0).split_once(':').filter(|(scheme, _)| is_scheme(scheme)) {
            Some((scheme, rest)) => describe_url(scheme, rest),
            None if row.boolean(1) => document::object([("error", REASON.into())]),
            None => Err(Error::new(INVALID_URL, format!("Error parsing URL: {REASON}"))),
        }
    })
}

/// The text before the first `separator`, and the text after it if there is one.
fn cut(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(before, after)| (before, Some(after)))
}

fn or_json_null<'a>(value: Option<impl Into<Value<'a>>>) -> Value<'a> {
    value.map_or(VariantRef::JSON_NULL.into(), Into::into)
}

/// Nothing is decoded, and the host keeps any user name and password.
fn describe_url(scheme: &str, rest: &str) -> Result<Value<'static>> {
    let (rest, fragment) = cut(rest, '#');
    let (rest, query) = cut(rest, '?');
    let (authority, path) = match rest.strip_prefix("//").map(|rest| cut(rest, '/')) {
        Some((authority, path)) => (Some(authority), path),
        None => (None, Some(rest)),
    };
    let with_port = authority.and_then(|authority| authority.rsplit_once(':'));
    let (host, port) = with_port.filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit())).unzip();
    let parameters = query.map(|query| {
        let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| cut(pair, '='));
        document::object(pairs.map(|(name, value)| (name, or_json_null(value))))
    });
    document::object([
        ("fragment", or_json_null(fragment)),
        ("host", or_json_null(host.or(authority))),
        ("parameters", or_json_null(parameters.transpose()?)),
        ("path", or_json_null(path)),
        ("port", or_json_null(port)),
        ("query", or_json_null(query)),
        ("scheme", scheme.into()),
    ])
}

/// An IPv6 address, or an IPv4 one whose parts may have leading zeros.
pub(super) fn ip_address(text: &str) -> Option<IpAddr> {
    if text.contains(':') {
        return text.parse().ok();
    }
    let is_part = |part: &str| part.len() <= 3 && part.bytes().all(|byte| byte.is_ascii_digit());
    let [a, b, c, d] = text.split('.').collect_array()?.map(|part| part.parse().ok().filter(|_| is_part(part)));
    Some(Ipv4Addr::new(a?, b?, c?, d?).into())
}

/// An address with or without a prefix length. One without is a network by itself.
pub(super) fn ip_network(text: &str) -> Option<IpNet> {
    match cut(text, '/') {
        (host, Some(prefix)) => IpNet::new(ip_address(host)?, prefix.parse().ok()?).ok(),
        (host, None) => ip_address(host).map(IpNet::from),
    }
}

fn parse_ip(call: &Call) -> Result<Typed> {
    call.kernel(SqlType::Object, [call.text(0)?, call.text(1)?, call.boolean_or(2, false)?]).map(|row| {
        let (text, kind) = (row.text(0), row.text(1).to_ascii_lowercase());
        if kind != "inet" && kind != "cidr" {
            return Err(Error::bad_data(format!(
                "Error parsing IP: invalid type '{}', expected INET or CIDR",
                row.text(1)
            )));
        }
        let reason = match ip_network(text) {
            Some(network) if kind == "cidr" && network.addr() != network.network() => {
                "value has bits set to right of mask"
            }
            Some(network) => return describe_ip(text, &kind, network),
            None => "invalid IP address",
        };
        if row.boolean(2) {
            return document::object([("error", reason.into())]);
        }
        Err(Error::bad_data(format!("Error parsing IP: {reason}: '{text}'")))
    })
}

fn describe_ip(text: &str, kind: &str, network: IpNet) -> Result<Value<'static>> {
    let (host, prefix) = cut(text, '/');
    let (family, words, [own, start, end]) = match network.addr() {
        IpAddr::V4(address) => (4, [address.to_bits(), 0, 0, 0], ["ipv4", "ipv4_range_start", "ipv4_range_end"]),
        IpAddr::V6(address) => {
            let words = [96, 64, 32, 0].map(|shift| (address.to_bits() >> shift) as u32);
            (6, words, ["hex_ipv6", "hex_ipv6_range_start", "hex_ipv6_range_end"])
        }
    };
    let number = |address| match address {
        IpAddr::V4(address) => Value::from(address.to_bits()),
        IpAddr::V6(address) => hex::encode_upper(address.octets()).into(),
    };
    document::object([
        ("family", family.into()),
        ("host", host.into()),
        ("ip_fields", document::array(words)?),
        ("ip_type", kind.into()),
        (own, number(network.addr())),
        (start, prefix.map(|_| number(network.network())).into()),
        (end, prefix.map(|_| number(network.broadcast())).into()),
        ("netmask_prefix_length", prefix.map(|_| u32::from(network.prefix_len())).into()),
        ("snowflake$type", "ip_address".into()),
    ])
}
