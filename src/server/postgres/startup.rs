//! The start of a connection, up to an open session: TLS, the password check, and the session's parameters.

use std::collections::BTreeMap;
use std::net::IpAddr;

use pgwire::messages::response::SslResponse;
use pgwire::messages::startup::{Authentication, NegotiateProtocolVersion, Startup};
use tokio::sync::SemaphorePermit;

use super::Port;
use super::driver_settings::DriverSettings;
use super::report::Failure;
use super::wire::{Opening, Wire, malformed};
use crate::engine::{Admission, Engine, Identity, Login, Scram, Session};
use crate::server::errors::TOO_MANY_SESSIONS;
use crate::types::{Code, Error, Result};

const LOGIN_REFUSED: Code = Code::new(390_100, "28000");
/// Parameters with this prefix ask for extensions of the protocol, and we have none.
const EXTENSION_PREFIX: &str = "_pq_.";

/// `None` if the client came only to cancel a statement. The permit is the session's place among the connections.
pub async fn open<'a>(
    wire: &mut Wire,
    peer: IpAddr,
    port: &'a Port,
) -> Result<Option<(Session, DriverSettings, SemaphorePermit<'a>)>, Failure> {
    let Some(startup) = negotiate(wire, peer, port).await? else { return Ok(None) };
    let place = port.sessions.try_acquire().map_err(|_| {
        Error::new(TOO_MANY_SESSIONS, "The server has too many connections already.")
            .with_hint("Close some, or start the server with a larger --max-connections.")
    })?;
    let mut parameters = startup.parameters;
    let is_extension = |name: &&String| name.starts_with(EXTENSION_PREFIX);
    let extensions: Vec<_> = parameters.keys().filter(is_extension).cloned().collect();
    parameters.retain(|name, _| !extensions.contains(name));
    if startup.protocol_number_minor > 0 || !extensions.is_empty() {
        wire.send(NegotiateProtocolVersion::new(Startup::PROTOCOL_VERSION_3_0, extensions))?;
    }
    let user = parameters.remove("user").filter(|name| !name.is_empty());
    let user = user.ok_or_else(|| Error::new(LOGIN_REFUSED, "No user name was specified."))?;
    let identity = authenticate(wire, &port.engine, &user, peer).await?;
    let login = Login { user, identity, client_address: Some(peer.to_string()), ..Login::default() };
    let (login, driver) = read_parameters(&port.engine, login, parameters)?;
    let session = port.engine.connect(login)?;
    wire.send(Authentication::Ok)?;
    Ok(Some((session, driver, place)))
}

/// Settles on encryption. A server that has a certificate requires it of all but its own machine.
async fn negotiate(wire: &mut Wire, peer: IpAddr, port: &Port) -> Result<Option<Startup>, Failure> {
    let mut unused_tls = port.transport.tls.as_ref();
    loop {
        match wire.receive_opening().await? {
            Opening::Startup(_) if unused_tls.is_some() && !peer.is_loopback() => {
                let error = Error::new(LOGIN_REFUSED, "This server requires TLS.");
                return Err(error.with_hint("Connect with sslmode=verify-full or sslmode=require.").into());
            }
            Opening::Startup(startup) => return Ok(Some(startup)),
            Opening::Cancel(request) => {
                port.keys.cancel(&request);
                return Ok(None);
            }
            Opening::Tls if let Some(tls) = unused_tls.take() => {
                wire.send(SslResponse::Accept)?;
                wire.flush().await?;
                wire.start_tls(tls).await?;
            }
            Opening::Tls | Opening::Gssapi => {
                wire.send(SslResponse::Refuse)?;
                wire.flush().await?;
            }
        }
    }
}

async fn authenticate(wire: &mut Wire, engine: &Engine, user: &str, peer: IpAddr) -> Result<Identity, Failure> {
    let mut scram = match engine.admit(user) {
        Admission::Granted(identity) => return Ok(identity),
        Admission::NeedsPassword(scram) => scram,
    };
    let invalid = || malformed("invalid SCRAM-SHA-256 message");
    wire.send(Authentication::SASL(vec![Scram::MECHANISM.to_owned()]))?;
    wire.flush().await?;
    // The first message follows the mechanism's name, a zero, and four bytes of length.
    let initial = wire.receive_authentication().await?;
    let first = initial.strip_prefix(Scram::MECHANISM.as_bytes()).and_then(|rest| rest.strip_prefix(&[0])?.get(4..));
    let challenge = first.and_then(|first| scram.challenge(str::from_utf8(first).ok()?)).ok_or_else(invalid)?;
    wire.send(Authentication::SASLContinue(challenge.into()))?;
    wire.flush().await?;
    let last = wire.receive_authentication().await?;
    let signature = str::from_utf8(&last).ok().and_then(|last| scram.verify(last)).ok_or_else(invalid)?;
    let identity = engine.conclude(user, peer, &scram).await?;
    wire.send(Authentication::SASLFinal(signature.into()))?;
    Ok(identity)
}

/// What is not the role, the warehouse or one of PostgreSQL's settings is a session parameter, as TimeZone is.
fn read_parameters(
    engine: &Engine,
    mut login: Login,
    mut parameters: BTreeMap<String, String>,
) -> Result<(Login, DriverSettings)> {
    login.database = parameters.remove("database").filter(|name| !name.is_empty());
    let options = parameters.remove("options").unwrap_or_default();
    let (mut driver, mut settings) = (DriverSettings::default(), engine.default_settings(&login.identity)?);
    for (name, value) in read_options(&options)?.into_iter().chain(parameters) {
        match name.to_uppercase().as_str() {
            "ROLE" => login.role = Some(value),
            "WAREHOUSE" => login.warehouse = Some(value),
            _ if DriverSettings::has(&name) => driver.set(&name, &value)?,
            name => settings.set(name, Some(&value))?,
        }
    }
    Ok((Login { client: driver.application_name().to_owned(), settings: settings.into(), ..login }, driver))
}

/// The settings in `-c name=value --name=value`, where a backslash keeps a space within its word.
fn read_options(options: &str) -> Result<Vec<(String, String)>> {
    let mut is_escaped = false;
    let ends_word = |character: char| {
        let was_escaped = is_escaped;
        is_escaped = !was_escaped && character == '\\';
        !was_escaped && character.is_whitespace()
    };
    let words = options.split(ends_word).filter(|word| !["", "-c"].contains(word));
    words
        .map(|word| {
            let setting = word.strip_prefix("--").or(word.strip_prefix("-c")).unwrap_or(word);
            let (name, value) = setting.split_once('=').ok_or_else(|| Error::unsupported(format!("option {word}")))?;
            let pieces: Vec<_> = value.split(r"\\").map(|piece| piece.replace('\\', "")).collect();
            Ok((name.replace('-', "_"), pieces.join("\\")))
        })
        .collect()
}
