//! AWS Signature Version 4: signing a request, and verifying one.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HOST, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use ring::digest::{SHA256, digest};
use ring::hmac;
use statordb_model::{Error, ErrorKind, Result};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
/// Streams are signed under this service's name too.
const SCOPE_END: &str = "dynamodb/aws4_request";
const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";
const DAY_CHARACTERS: usize = 8;
const SKEW_MAX: SignedDuration = SignedDuration::from_mins(15);

const DATE: HeaderName = HeaderName::from_static("x-amz-date");
const TOKEN: HeaderName = HeaderName::from_static("x-amz-security-token");
/// Left unsigned, these would let a captured request be sent elsewhere or mean something else.
const SIGNED_IF_PRESENT: [&str; 3] = ["host", "x-amz-date", "x-amz-target"];

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const ESCAPED_IN_PATH: &AsciiSet = &ESCAPED.remove(b'/');

#[derive(Clone)]
pub struct Credentials {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub session_token: Option<String>,
}

impl Credentials {
    /// Signs every header that the request has so far. Without a Host, it gets its URI's.
    pub fn sign(&self, head: &mut Parts, body: &[u8], region: &str, now: Timestamp) -> Result<()> {
        let header = |text: &str| {
            HeaderValue::from_str(text)
                .map_err(|_| incomplete("The credentials or the region hold a control character"))
        };
        let time = now.strftime(TIME_FORMAT).to_string();
        head.headers.insert(DATE, header(&time)?);
        if let Some(authority) = head.uri.authority() {
            head.headers.entry(HOST).or_insert(header(authority.as_str())?);
        }
        if let Some(token) = &self.session_token {
            head.headers.insert(TOKEN, header(token)?);
        }
        let mut names = Vec::from_iter(head.headers.keys().map(HeaderName::as_str));
        names.sort_unstable();
        let (key_id, names) = (&self.access_key_id, names.join(";"));
        let scope = format!("{}/{region}/{SCOPE_END}", &time[..DAY_CHARACTERS]);
        let terms = Terms { time: &time, scope: &scope, header_names: &names };
        let tag =
            hmac::sign(&terms.key(&self.secret_access_key), terms.text(head, body).as_bytes());
        let authorization = format!(
            "{ALGORITHM} Credential={key_id}/{scope}, SignedHeaders={names}, Signature={}",
            hex::encode(tag)
        );
        head.headers.insert(AUTHORIZATION, header(&authorization)?);
        Ok(())
    }
}

/// A secret access key that signatures are checked against.
pub(crate) struct Secret {
    pub text: String,
    /// The scope of the last good signature, and its key, which takes four HMACs to derive.
    latest: ArcSwapOption<(String, hmac::Key)>,
}

impl Secret {
    pub fn new(text: String) -> Self {
        Self { text, latest: ArcSwapOption::empty() }
    }
}

/// What a request's headers say of its signature.
pub(crate) struct Signature<'a> {
    pub key_id: &'a str,
    terms: Terms<'a>,
    tag: &'a str,
}

impl<'a> Signature<'a> {
    /// Succeeds if the signature is well formed and recent. Any region is accepted.
    pub fn parse(headers: &'a HeaderMap, now: Timestamp) -> Result<Self> {
        let authorization = headers.get(AUTHORIZATION).ok_or_else(|| {
            Error::new(
                ErrorKind::MissingAuthenticationToken,
                "Request is missing Authentication Token",
            )
        })?;
        let parameters =
            (authorization.to_str().ok().and_then(|text| text.strip_prefix(ALGORITHM)))
                .ok_or_else(|| incomplete(format!("Authorization header requires {ALGORITHM}.")))?;
        let parameter = |name: &str| {
            let mut pairs = parameters.split([',', ' ']).filter_map(|pair| pair.split_once('='));
            let value = pairs.find(|pair| pair.0 == name).map(|pair| pair.1);
            value.ok_or_else(|| {
                incomplete(format!("Authorization header requires '{name}' parameter."))
            })
        };
        let (key_id, scope) = parameter("Credential")?.split_once('/').unwrap_or_default();
        let time = headers.get(DATE).and_then(|time| time.to_str().ok()).ok_or_else(|| {
            incomplete("Authorization header requires existence of a 'X-Amz-Date' header.")
        })?;
        let terms = Terms { time, scope, header_names: parameter("SignedHeaders")? };
        let tag = parameter("Signature")?;
        terms.check_time(now)?;
        terms.check_coverage(headers)?;
        Ok(Self { key_id, terms, tag })
    }

    /// Compares in constant time.
    pub fn verify(&self, head: &Parts, body: &[u8], secret: &Secret) -> Result<()> {
        if let Some((scope, key)) = secret.latest.load().as_deref()
            && scope == self.terms.scope
        {
            return self.verify_with(head, body, key);
        }
        let key = self.terms.key(&secret.text);
        self.verify_with(head, body, &key)?;
        secret.latest.store(Some(Arc::new((self.terms.scope.to_owned(), key))));
        Ok(())
    }

    fn verify_with(&self, head: &Parts, body: &[u8], key: &hmac::Key) -> Result<()> {
        let tag = hex::decode(self.tag).unwrap_or_default();
        hmac::verify(key, self.terms.text(head, body).as_bytes(), &tag).map_err(|_| {
            invalid("The request signature we calculated does not match the signature you provided. Check your AWS Secret Access Key and signing method. Consult the service documentation for details.")
        })
    }
}

/// What the signer chose.
struct Terms<'a> {
    time: &'a str,
    /// The day, the region, the service and a terminator.
    scope: &'a str,
    header_names: &'a str,
}

impl Terms<'_> {
    /// SDKs recognise these messages, and correct their clocks.
    fn check_time(&self, now: Timestamp) -> Result<()> {
        let time = self.time;
        let signed = DateTime::strptime(TIME_FORMAT, time)
            .and_then(|civil| Offset::UTC.to_timestamp(civil))
            .map_err(|_| incomplete("Date must be in ISO-8601 'basic format'."))?;
        let (fault, comparison, bound, sign) = match now.duration_since(signed) {
            age if age > SKEW_MAX => ("expired", "now earlier", now - SKEW_MAX, '-'),
            age if age < -SKEW_MAX => ("not yet current", "still later", now + SKEW_MAX, '+'),
            _ => return Ok(()),
        };
        let (bound, now) = (bound.strftime(TIME_FORMAT), now.strftime(TIME_FORMAT));
        Err(invalid(format!(
            "Signature {fault}: {time} is {comparison} than {bound} ({now} {sign} {} min.)",
            SKEW_MAX.as_mins()
        )))
    }

    fn check_coverage(&self, headers: &HeaderMap) -> Result<()> {
        let (day, rest) = self.scope.split_once('/').unwrap_or_default();
        if self.time.get(..DAY_CHARACTERS) != Some(day) {
            return Err(invalid(
                "Date in Credential scope does not match YYYYMMDD from ISO-8601 version of date from HTTP.",
            ));
        }
        if rest.split_once('/').is_none_or(|(_region, end)| end != SCOPE_END) {
            return Err(invalid("Credential should be scoped to correct service: 'dynamodb'."));
        }
        // A repeated name would make the text to sign far longer than the request.
        let names = || self.header_names.split(';');
        if !names().is_sorted_by(|a, b| a < b) || self.header_names.contains(char::is_uppercase) {
            return Err(incomplete("SignedHeaders must be in lower case and in order."));
        }
        let is_unsigned =
            |name: &&str| headers.contains_key(*name) && !names().any(|signed| signed == *name);
        match SIGNED_IF_PRESENT.into_iter().find(is_unsigned) {
            Some(name) => Err(incomplete(format!(
                "'{name}' must be a 'SignedHeader' in the AWS Authorization."
            ))),
            None => Ok(()),
        }
    }

    fn key(&self, secret: &str) -> hmac::Key {
        let first = hmac::Key::new(hmac::HMAC_SHA256, format!("AWS4{secret}").as_bytes());
        self.scope.split('/').fold(first, |key, part| {
            hmac::Key::new(hmac::HMAC_SHA256, hmac::sign(&key, part.as_bytes()).as_ref())
        })
    }

    fn text(&self, head: &Parts, body: &[u8]) -> String {
        let request = sha256(&self.canonical_request(head, body));
        [ALGORITHM, self.time, self.scope, &request].join("\n")
    }

    fn canonical_request(&self, head: &Parts, body: &[u8]) -> Vec<u8> {
        let path = percent_encode(head.uri.path().as_bytes(), ESCAPED_IN_PATH);
        let query = canonical_query(head.uri.query().unwrap_or_default());
        let mut out = format!("{}\n{path}\n{query}\n", head.method).into_bytes();
        out.reserve(512);
        for name in self.header_names.split(';') {
            out.extend_from_slice(name.as_bytes());
            out.push(b':');
            for (position, value) in head.headers.get_all(name).iter().enumerate() {
                out.extend((position > 0).then_some(b','));
                let words = value.as_bytes().split(u8::is_ascii_whitespace);
                for (position, word) in words.filter(|word| !word.is_empty()).enumerate() {
                    out.extend((position > 0).then_some(b' '));
                    out.extend_from_slice(word);
                }
            }
            out.push(b'\n');
        }
        out.extend_from_slice(["", self.header_names, &sha256(body)].join("\n").as_bytes());
        out
    }
}

fn canonical_query(query: &str) -> String {
    let escape =
        |text| percent_encode(&Vec::from_iter(percent_decode_str(text)), ESCAPED).to_string();
    let pairs = query.split('&').filter(|pair| !pair.is_empty());
    let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let mut pairs = Vec::from_iter(pairs.map(|(name, value)| [escape(name), escape(value)]));
    pairs.sort_unstable();
    Vec::from_iter(pairs.iter().map(|pair| pair.join("="))).join("&")
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

fn incomplete(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::IncompleteSignature, message)
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidSignature, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "a secret of some length";
    const SIGNED_AT: Timestamp = Timestamp::constant(1_800_000_000, 0);

    fn signed() -> Parts {
        signed_for("anywhere")
    }

    fn signed_for(region: &str) -> Parts {
        let request = hyper::Request::post("http://localhost:8000/?b=2&a=%2f");
        let (mut head, ()) = request.header("x-amz-target", "A.B").body(()).unwrap().into_parts();
        let credentials = Credentials {
            access_key_id: "ID".to_owned(),
            secret_access_key: SECRET.to_owned(),
            session_token: None,
        };
        credentials.sign(&mut head, b"{}", region, SIGNED_AT).unwrap();
        head
    }

    fn outcome(head: &Parts, body: &[u8], seconds_later: i64) -> Result<(), ErrorKind> {
        let now = SIGNED_AT + SignedDuration::from_secs(seconds_later);
        let signature = Signature::parse(&head.headers, now);
        signature
            .and_then(|signature| signature.verify(head, body, &Secret::new(SECRET.to_owned())))
            .map_err(|error| error.kind())
    }

    #[test]
    fn a_signature_is_good_for_a_quarter_of_an_hour_either_way() {
        for (seconds_later, good) in [(-901, false), (-900, true), (900, true), (901, false)] {
            assert_eq!(outcome(&signed(), b"{}", seconds_later).is_ok(), good, "{seconds_later}");
        }
    }

    #[test]
    fn a_signature_covers_the_body_the_query_and_the_headers() {
        let invalid = Err(ErrorKind::InvalidSignature);
        assert_eq!(outcome(&signed(), b"{ }", 0), invalid);
        let mut head = signed();
        head.uri = "/?a=%2F&b=2".parse().unwrap();
        assert_eq!(outcome(&head, b"{}", 0), Ok(()));
        head.uri = "/?a=%2F&b=3".parse().unwrap();
        assert_eq!(outcome(&head, b"{}", 0), invalid);
        for name in ["host", "x-amz-target"] {
            let mut head = signed();
            head.headers.append(name, HeaderValue::from_static("other"));
            assert_eq!(outcome(&head, b"{}", 0), invalid);
        }
    }

    #[test]
    fn one_secret_serves_several_regions_in_turn() {
        let secret = Secret::new(SECRET.to_owned());
        for head in ["east", "east", "west", "east"].map(signed_for) {
            let signature = Signature::parse(&head.headers, SIGNED_AT).unwrap();
            assert!(signature.verify(&head, b"{}", &secret).is_ok());
            assert!(signature.verify(&head, b"{ }", &secret).is_err());
        }
    }

    #[test]
    fn a_malformed_authorization_is_refused() {
        for (part, replacement, kind) in [
            (";x-amz-target", "", ErrorKind::IncompleteSignature),
            ("host;", "host;host;", ErrorKind::IncompleteSignature),
            ("Signature=", "Other=", ErrorKind::IncompleteSignature),
            ("AWS4-HMAC", "AWS3", ErrorKind::IncompleteSignature),
            ("Signature=", "Signature=, x=", ErrorKind::InvalidSignature),
            ("/dynamodb/", "/s3/", ErrorKind::InvalidSignature),
            ("ID/2027", "ID/2026", ErrorKind::InvalidSignature),
        ] {
            let mut head = signed();
            let changed = head.headers[AUTHORIZATION].to_str().unwrap().replace(part, replacement);
            head.headers.insert(AUTHORIZATION, changed.parse().unwrap());
            assert_eq!(outcome(&head, b"{}", 0), Err(kind), "{changed}");
        }
    }
}
