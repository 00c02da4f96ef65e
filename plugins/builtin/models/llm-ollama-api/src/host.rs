//! Reads `OLLAMA_HOST`, which need not be a URL, as Ollama's own command does.

use std::net::{IpAddr, Ipv4Addr};

const PORT: u16 = 11434;

pub fn base_url(named: &str) -> String {
    let named = named.trim().trim_matches(['"', '\'']).trim_end_matches('/');
    // Other programs' settings name the server with one of these.
    let named = named.trim_end_matches("/v1").trim_end_matches("/api");
    if let Some((scheme, rest)) = named.split_once("://") {
        return format!("{scheme}://{}", connectable(rest, None));
    }
    match named {
        "ollama.com" => "https://ollama.com".into(),
        _ => format!("http://{}", connectable(named, Some(PORT))),
    }
}

/// The same variable tells the server where to listen, so it may name all addresses or none.
fn connectable(place: &str, default_port: Option<u16>) -> String {
    let (authority, path) = place.split_at(place.find('/').unwrap_or(place.len()));
    let (host, port) = match (authority.parse::<IpAddr>(), authority.rsplit_once(':')) {
        (Err(_), Some((host, port))) if port.parse::<u16>().is_ok() => (host, port.parse().ok()),
        _ => (authority, default_port),
    };
    let host = match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) if address.is_unspecified() => Ipv4Addr::LOCALHOST.to_string(),
        Ok(IpAddr::V6(address)) => format!("[{address}]"),
        _ if host.is_empty() => Ipv4Addr::LOCALHOST.to_string(),
        _ => host.into(),
    };
    match port {
        Some(port) => format!("{host}:{port}{path}"),
        None => format!("{host}{path}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_form_of_the_variable_gives_a_url() {
        for (named, url) in [
            ("", "http://127.0.0.1:11434"),
            ("0.0.0.0", "http://127.0.0.1:11434"),
            (":8000", "http://127.0.0.1:8000"),
            ("[::]:8000", "http://127.0.0.1:8000"),
            ("::1", "http://[::1]:11434"),
            (" \"box\" ", "http://box:11434"),
            ("box:8000/ollama/", "http://box:8000/ollama"),
            ("http://0.0.0.0:11434/v1/", "http://127.0.0.1:11434"),
            ("https://ada:secret@box", "https://ada:secret@box"),
        ] {
            assert_eq!(super::base_url(named), url);
        }
    }
}
