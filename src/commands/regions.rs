//! The flags of `statordb serve` that make it one region among several.

use std::io::{self, Write};

use statordb::Config;

#[derive(clap::Args)]
#[group(id = "regions")]
#[command(next_help_heading = "Global tables")]
pub struct Flags {
    /// This region's name, as ARNs and the other regions have it
    #[arg(long, env = "STATORDB_REGION", value_name = "NAME")]
    #[arg(default_value_t = Config::default().region)]
    region: String,
    /// Another region, in which tables may have replicas; may be repeated
    #[arg(long, env = "STATORDB_PEER", value_name = "NAME=URL", value_delimiter = ',')]
    #[arg(value_parser = parse_peer)]
    peer: Vec<(String, String)>,
}

impl Flags {
    pub fn apply(self, config: &mut Config) {
        (config.region, config.peers) = (self.region, self.peer);
    }
}

fn parse_peer(text: &str) -> Result<(String, String), &'static str> {
    let peer = text.split_once('=').map(|(name, url)| (name.to_owned(), url.to_owned()));
    peer.ok_or("a peer is a name and a URL, such as eu-west-1=https://db.example.com:8000")
}

pub fn announce(config: &Config, out: &mut impl Write) -> io::Result<()> {
    let peers = Vec::from_iter(config.peers.iter().map(|(name, _)| name.as_str()));
    if !peers.is_empty() {
        writeln!(out, "This is {}, and its peers are {}", config.region, peers.join(", "))?;
    }
    Ok(())
}
